"""Opening a session file, whichever tool wrote it."""

from pathlib import Path

from playfilo.formats import pi
from playfilo.formats.records import read_records
from playfilo.formats.source import NotASession, Report, Source


def read_source(path: Path, report: Report) -> Source:
    """The entries are read as they are asked for, so a source that is never iterated holds nothing open."""
    damage: list[str] = []
    first = next(read_records(path, damage.append), None)
    if first and pi.is_header(first.data):
        return pi.read(path, first, report)
    if not first and not damage:
        raise NotASession(f"{path} is empty.")
    raise NotASession(f"{path} is not a session file of Pi, Claude Code or Codex.")
