"""What every reader makes of a session file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.history.jsontext import JsonObject

Report = Callable[[str], None]
"""Told of each line that was passed over, by file and number."""


REVISION = 2
"""Of the readers. Raise it when one is mended, and files that have not changed are read again."""

MENDED = ("codex", "qwen-code")
"""The origins whose sessions an earlier revision may have stored wrongly."""


class NotASession(PlayfiloError):
    pass


class NoConversation(NotASession):
    """The file is sound, but is empty or holds only other records."""


@dataclass(frozen=True)
class Source:
    path: Path
    origin: str
    """`playfilo`, or the `ORIGIN` of the reader."""
    header: JsonObject
    """Pi's version 3 header, with a text `id`. Ours has the key `playfilo`."""
    entries: Iterator[JsonObject]
    """Pi's version 3 entries, parents first and the leaf last. Each has a text `type`, `id` and `timestamp`."""
