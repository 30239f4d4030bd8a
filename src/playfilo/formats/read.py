"""Opening a session file, whichever program wrote it."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from playfilo.formats.parsing import database
from playfilo.formats.parsing.lines import read_lines
from playfilo.formats.parsing.records import EPOCH, Record, read_document, read_records
from playfilo.formats.readers import pi
from playfilo.formats.source import NoConversation, NotASession, Report, Source

# Claude Code writes no header, and bookkeeping may come before the first message.
MAX_LINES_BEFORE_START = 1000


def read_source(path: Path, report: Report) -> Source:
    """The file's session, or the newest if it holds several."""
    if newest := deque(read_sources(path, report), 1):
        return newest[0]
    raise NoConversation(f"{path} holds no conversation.")


def read_sources(path: Path, report: Report) -> Iterable[Source]:
    """The entries are read as they are asked for, so a source that is never iterated holds nothing open."""
    damage: list[str] = []
    record = None
    for record in _first_records(path, damage.append):
        if "playfilo" in record.data and pi.recognises(path, record):
            return pi.read(path, record, report)
        from playfilo.formats.programs import PROGRAMS  # Resuming a session of ours loads no other reader.

        for program in PROGRAMS:
            if program.reader.recognises(path, record):
                return program.reader.read(path, record, report)
    problem = f"{path} holds no session of a program that `playfilo import` reads"
    if damage:
        raise NotASession(f"{problem}, or its start is damaged ({damage[0]}).")
    raise NoConversation(f"{problem}." if record else f"{path} is empty.")


def _first_records(path: Path, report: Report) -> Iterator[Record]:
    """A database stands as `{"tables": names}`, Markdown as `{"heading": its first}`, and a JSON document as itself."""
    start = next((line for line in islice(read_lines(path), MAX_LINES_BEFORE_START) if line and line.strip()), b"")
    if start.startswith(database.MAGIC):
        yield Record({"tables": database.tables(path)}, 0, EPOCH)
        return
    if start.startswith(b"# "):
        yield Record({"heading": start.decode(errors="replace").strip()}, 0, EPOCH)
    if start.strip() == b"{":
        yield Record(read_document(path), 0, EPOCH)
    else:
        yield from read_records(path, report, limit=MAX_LINES_BEFORE_START)
