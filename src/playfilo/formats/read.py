"""Opening a session file, whichever tool wrote it."""

from pathlib import Path

from playfilo.formats.parsing.records import read_records
from playfilo.formats.readers import claude_code, codex, pi
from playfilo.formats.source import NoConversation, NotASession, Report, Source

# Claude Code writes no header, and bookkeeping may come before the first message.
MAX_LINES_BEFORE_START = 1000


def read_source(path: Path, report: Report) -> Source:
    """The entries are read as they are asked for, so a source that is never iterated holds nothing open."""
    damage: list[str] = []
    record = None
    for record in read_records(path, damage.append, limit=MAX_LINES_BEFORE_START):
        if record.position == 0 and pi.is_header(record.data):
            return pi.read(path, record, report)
        if codex.is_header(record.data):
            return codex.read(path, record, report)
        if claude_code.is_message(record.data):
            return claude_code.read(path, record, report)
    problem = f"{path} holds no session of Pi, Claude Code or Codex"
    if damage:
        raise NotASession(f"{problem}, or its start is damaged ({damage[0]}).")
    raise NoConversation(f"{problem}." if record else f"{path} is empty.")
