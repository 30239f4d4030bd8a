"""What could finish the word at the cursor: a command, or the name of a file."""

import heapq
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

MAX_FILES = 100_000
_MAX_SUGGESTIONS = 50
_NEVER_WANTED = ("node_modules", "__pycache__")


@dataclass(frozen=True)
class Suggestion:
    text: str
    """Takes the place of the word."""
    label: str
    about: str = ""


def command_suggestions(word: str, commands: Mapping[str, str]) -> list[Suggestion]:
    typed = word[1:].lower()
    names = [name for name in commands if typed in name.lower()]
    names.sort(key=lambda name: (name.lower() != typed, not name.lower().startswith(typed)))
    return [Suggestion(f"/{name} ", f"/{name}", commands[name]) for name in names]


def file_suggestions(typed: str, files: Sequence[str]) -> list[Suggestion]:
    """Files with these letters in this order. Those that have them together, and in their own name, come first."""
    typed = typed.lower()
    letters = re.compile("".join(f"[^{re.escape(letter)}]*+{re.escape(letter)}" for letter in typed))

    def rank(path: str) -> tuple[bool, bool, bool, int, int]:
        name = (lowered := path.lower()).rpartition("/")[2]
        return not name.startswith(typed), typed not in name, typed not in lowered, path.count("/"), len(path)

    found = heapq.nsmallest(_MAX_SUGGESTIONS, (path for path in files if letters.match(path.lower())), key=rank)
    return [Suggestion(f'@"{path}" ' if " " in path else f"@{path} ", path) for path in found]


def path_suggestions(typed: str, cwd: Path, prefix: str = "") -> list[Suggestion]:
    """As a shell completes."""
    folder, slash, start = typed.rpartition("/")
    names = []
    with suppress(OSError, RuntimeError, ValueError), os.scandir(cwd / Path(folder + slash).expanduser()) as entries:
        wanted = (entry for entry in entries if entry.name.startswith(start) and (start or entry.name[0] != "."))
        names = sorted(entry.name + "/" * entry.is_dir() for entry in wanted)[:_MAX_SUGGESTIONS]
    return [Suggestion(f"{prefix}{folder}{slash}{name}{' ' * (name[-1] != '/')}", name) for name in names]


def project_files(cwd: Path, ask_git: Callable[[], list[str]]) -> list[str]:
    """It blocks."""
    return ask_git()[:MAX_FILES] or list(islice(_walk(cwd), MAX_FILES))


def _walk(top: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NEVER_WANTED]
        inside = Path(folder).relative_to(top)
        yield from (str(inside / name) for name in files)
