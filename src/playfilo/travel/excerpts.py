"""The lines of files that a jump takes along in its note."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.sandbox.environment import Environment
from playfilo.text import count, one_line

MAX_EXCERPTS = 20
MAX_CHARACTERS = 40_000

_MAX_COLONS = 8
_RANGE = re.compile(r"L?(?P<first>\d{1,9})(\s*[-–]\s*L?(?P<last>\d{1,9}))?")
# At the indent of a block's first line, these still belong to it.
_CONTINUATION = re.compile(r"[)\]{}]|end\b")

_Numbered = Iterator[tuple[int, str]]


def excerpts(wanted: Sequence[str], environment: Environment) -> list[str]:
    """Each is `PATH`, `PATH:LINE`, `PATH:FIRST-LAST` or `PATH:TEXT`, which is the block that starts with that text."""
    found, room = [], MAX_CHARACTERS
    for name, part in (_split(each.strip(), environment.cwd) for each in wanted):
        lines = _lines(environment.to_read(environment.cwd / name), name, part, room)
        room -= sum(map(len, lines.values()))
        text = "".join(lines.values()).removesuffix("\n")
        found.append(f'<file path="{name}" lines="{min(lines)}-{max(lines)}">\n{text}\n</file>')
    return found


def _split(wanted: str, cwd: Path) -> tuple[str, str]:
    """A path and a text may both hold colons, so the path is the longest start that is a file."""
    if not wanted:
        raise PlayfiloError('`keep` takes a path with its lines, as in "src/a.py:10-80".')
    ends = [*(colon.start() for colon in islice(re.finditer(":", wanted), _MAX_COLONS)), len(wanted)]
    # Unlike `Path.is_file`, this takes a text that is too long for a name.
    end = next((end for end in reversed(ends) if os.path.isfile(cwd / wanted[:end])), ends[0])  # noqa: PTH113
    return wanted[:end], wanted[end + 1 :].strip()


def _lines(file: Path, name: str, part: str, room: int) -> dict[int, str]:
    lines = {}
    try:
        if not file.is_file():
            raise PlayfiloError(f"`keep` names {name}, which is not a file.")
        with file.open(encoding="utf-8-sig", errors="replace", newline="\n") as stream:
            for number, line in _chosen(enumerate(stream, 1), part):
                lines[number] = line.replace("\r\n", "\n")
                if (room := room - len(line)) < 0:
                    raise PlayfiloError(f"`keep` is limited to {count(MAX_CHARACTERS, 'character')}. Name fewer lines.")
    except (OSError, ValueError) as error:
        raise PlayfiloError(f"`keep` cannot read {name}: {error}.") from None
    if not lines:
        raise PlayfiloError(
            f"`keep` names lines of {name} that it does not have: {one_line(part, 80) or 'it is empty'}."
        )
    if any("\0" in line for line in lines.values()):
        raise PlayfiloError(f"`keep` names {name}, which is not text.")
    return lines


def _chosen(lines: _Numbered, part: str) -> _Numbered:
    if match := _RANGE.fullmatch(part):
        return islice(lines, max(int(match["first"]) - 1, 0), int(match["last"] or match["first"]))
    return _block(lines, part) if part else lines


def _block(lines: _Numbered, start: str) -> _Numbered:
    """The first line with that text, and those indented under it. `read` shows no numbers to count by."""
    # So that "def read" passes over "def read_all".
    pattern = re.compile(re.escape(start) + r"\b" * (start[-1].isalnum() or start[-1] == "_"))
    if not (first := next((numbered for numbered in lines if pattern.search(numbered[1])), None)):
        return
    yield first
    depth, blanks = _indent(first[1]), []
    for number, line in lines:
        if not line.strip():
            blanks.append((number, line))
        elif _indent(line) > depth or (_indent(line) == depth and _CONTINUATION.match(line, depth)):
            yield from [*blanks, (number, line)]
            blanks = []
        else:
            return


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
