"""The record of a restore under way, from which the next start can settle it.

The file is one line of JSON, then a dot for each change that was begun.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playfilo.workspace.diff import Change
from playfilo.workspace.snapshot import Version


@dataclass(frozen=True)
class Journal:
    ticket: str
    """The caller's, by which it can tell later whether the head moved."""
    snapshots: tuple[str, ...]
    """Those that hold the files' contents, which `gc` must spare."""
    changes: tuple[Change, ...]
    """In the order in which they are made."""
    git_state: str | None
    """Of the user's repository. None in a journal of format 1, which does not tell how far the restore got."""
    begun: int = 0

    def encode(self) -> bytes:
        changes = [(change.path, change.old, change.new) for change in self.changes]
        fields = {"ticket": self.ticket, "snapshots": self.snapshots, "changes": changes, "git": self.git_state}
        return json.dumps(fields).encode() + b"\n"


def read_journal(file: Path) -> Journal | None:
    """None if there is none, or if the power failed before the restore began."""
    try:
        line, _, dots = file.read_bytes().partition(b"\n")
        return _decode(json.loads(line), begun=len(dots))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _decode(fields: dict[str, Any], begun: int) -> Journal:
    if "changes" not in fields:
        return Journal(fields["ticket"], (fields["present"], fields["target"]), (), None)
    changes = (Change(path, old and Version(*old), new and Version(*new)) for path, old, new in fields["changes"])
    return Journal(fields["ticket"], tuple(fields["snapshots"]), tuple(changes), fields["git"], begun)
