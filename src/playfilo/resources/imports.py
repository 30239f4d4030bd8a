"""`@docs/style.md` in a file of instructions brings that file in."""

import os
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

from playfilo.resources.files import MAX_FILE_BYTES, Unusable, read_text
from playfilo.resources.model import Instructions
from playfilo.sandbox.environment import real

MAX_DEPTH = 5
MAX_FILES = 100
MAX_BYTES = MAX_FILE_BYTES

_MENTION = re.compile(r"""(?<![^\s(\[*"'>])@((?:\\ |[^\s#<>\[\]()*"'`])+)""")
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)


class Importer:
    """Each file comes once, which also ends a cycle. The limits are on all imports together."""

    def __init__(self, user: Path, loaded: list[Instructions], problems: list[str]) -> None:
        self._user, self._problems = user, problems
        self._seen = {real(item.path) for item in loaded}
        self._files = self._bytes = 0

    def imported_by(self, first: Instructions, check: Callable[[Path], None]) -> list[Instructions]:
        """Nearest first. `check` raises `Unusable` for a file that may not be read."""
        found, waiting = [], deque([(first, 1)])
        while waiting:
            importing, depth = waiting.popleft()
            for name in _mentions(importing.text):
                try:
                    if item := self._read(name, importing.path, depth, check):
                        found.append(item)
                        waiting.append((item, depth + 1))
                except Unusable as cause:
                    self._problems.append(f"Skipped @{name} in {importing.path}: {cause}.")
        return found

    def _read(self, name: str, importing: Path, depth: int, check: Callable[[Path], None]) -> Instructions | None:
        folders = (importing.parent, real(importing).parent)  # The importing file may be a link into another folder.
        places = [self._user / name[2:]] if name.startswith("~/") else [folder / name for folder in folders]
        if not (path := next(filter(os.path.isfile, places), None)):
            if name.lower().endswith(".md"):
                raise Unusable("there is no such file")
            return None  # A person, a package or a decorator.
        if (target := real(path)) in self._seen:
            return None
        check(path)
        if depth > MAX_DEPTH:
            raise Unusable(f"imports go no more than {MAX_DEPTH} files deep")
        text = read_text(target).strip()
        if "PRIVATE KEY-----" in text:
            raise Unusable("it holds a private key")
        if self._files == MAX_FILES or self._bytes + (size := len(text.encode())) > MAX_BYTES:
            raise Unusable(f"all imports together are limited to {MAX_FILES} files and {MAX_BYTES // 1000} KB")
        self._seen.add(target)
        self._files, self._bytes = self._files + 1, self._bytes + size
        return Instructions(target, text)


def _mentions(text: str) -> list[str]:
    """Those outside code and comments."""
    if not _MENTION.search(text):
        return []
    from markdown_it import MarkdownIt

    # No rule that would change a path, as emphasis does `__init__.py`.
    parser = MarkdownIt("zero").enable(["fence", "code", "list", "blockquote", "heading", "backticks"])
    parts = (part for block in parser.parse(text) for part in block.children or ())
    prose = _COMMENT.sub(" ", "\n".join(part.content for part in parts if part.type == "text"))
    return list(dict.fromkeys(name.rstrip(".,;:!?").replace("\\ ", " ") for name in _MENTION.findall(prose)))
