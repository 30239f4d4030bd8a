"""The lines of files that a jump takes along in its note."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.sandbox.environment import Environment
from playfilo.text import count

MAX_EXCERPTS = 20
MAX_CHARACTERS = 40_000

_RANGE = re.compile(r"(?P<path>.+?)(:L?(?P<first>\d{1,9})(\s*[-–]\s*L?(?P<last>\d{1,9}))?)?", re.DOTALL)


def excerpts(wanted: Sequence[str], environment: Environment) -> list[str]:
    """Each is `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`."""
    found, room = [], MAX_CHARACTERS
    for name, first, last in map(_parts, wanted):
        lines = _lines(environment.to_read(environment.cwd / name), name, first, last, room)
        room -= sum(map(len, lines))
        text = "".join(lines).removesuffix("\n")
        found.append(f'<file path="{name}" lines="{first}-{first + len(lines) - 1}">\n{text}\n</file>')
    return found


def _parts(wanted: str) -> tuple[str, int, int | None]:
    if not (match := _RANGE.fullmatch(wanted.strip())):
        raise PlayfiloError('`keep` takes a path with its lines, as in "src/a.py:10-80".')
    last = match["last"] or match["first"]
    return match["path"], max(int(match["first"] or 1), 1), int(last) if last else None


def _lines(file: Path, name: str, first: int, last: int | None, room: int) -> list[str]:
    lines = []
    try:
        if not file.is_file():
            raise PlayfiloError(f"`keep` names {name}, which is not a file.")
        with file.open(encoding="utf-8-sig", errors="replace", newline="\n") as stream:
            for line in islice(stream, first - 1, last):
                lines.append(line.replace("\r\n", "\n"))
                if (room := room - len(line)) < 0:
                    raise PlayfiloError(f"`keep` is limited to {count(MAX_CHARACTERS, 'character')}. Name fewer lines.")
    except (OSError, ValueError) as error:
        raise PlayfiloError(f"`keep` cannot read {name}: {error}.") from None
    if not lines:
        raise PlayfiloError(f"`keep` names lines of {name} that it does not have.")
    if any("\0" in line for line in lines):
        raise PlayfiloError(f"`keep` names {name}, which is not text.")
    return lines
