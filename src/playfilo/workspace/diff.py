"""How two snapshots differ. A path that either one left out is unknown there, and so no difference."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from playfilo.config import Config
from playfilo.history.jsontext import JsonObject
from playfilo.workspace.snapshot import Snapshot, Version
from playfilo.workspace.snapshot_store import SnapshotStore

_DIFF = ("diff-tree", "-r", "--no-renames")
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@dataclass(frozen=True)
class Change:
    path: str
    """Relative to the work tree. Bytes that are not UTF-8 are lone surrogates, as in `os.fsdecode`."""
    old: Version | None
    new: Version | None

    @property
    def kind(self) -> Literal["added", "deleted", "modified"]:
        return "added" if self.old is None else "deleted" if self.new is None else "modified"

    def reversed(self) -> "Change":
        return Change(self.path, self.new, self.old)

    def is_known(self, old: Snapshot, new: Snapshot) -> bool:
        return not (
            (self.old is None and old.leaves_out(self.path)) or (self.new is None and new.leaves_out(self.path))
        )


class Difference(NamedTuple):
    old: Snapshot
    new: Snapshot
    changes: Sequence[Change]
    """Also the files that came or went only by being left out."""


@dataclass(frozen=True)
class FileDiff:
    change: Change
    patch: bytes
    """A unified diff with git's headers. Of a binary file it says only that it differs."""

    @property
    def is_binary(self) -> bool:
        return b"\nBinary files " in self.patch

    @property
    def line_counts(self) -> tuple[int, int]:
        """Lines added and removed."""
        hunks = b"".join(part.partition(b"\n@@")[2] for part in self.patch.split(b"\ndiff --git "))
        return hunks.count(b"\n+"), hunks.count(b"\n-")

    def to_json(self, *, patch: bool = True) -> JsonObject:
        added, removed = self.line_counts
        summary = {"path": self.change.path, "status": self.change.kind, "binary": self.is_binary}
        text = {"patch": self.patch.decode(errors="replace")} if patch else {}
        return summary | {"added": added, "removed": removed} | text


def changes(config: Config, old_id: str, new_id: str) -> list[Change]:
    if old_id == new_id:
        return []
    snapshot_store = SnapshotStore.of_snapshot(config, old_id)
    old, new = snapshot_store.load_all([old_id, new_id])
    return [change for change in tree_changes(snapshot_store, old.commit, new.commit) if change.is_known(old, new)]


def diffs(config: Config, old_id: str, new_id: str) -> list[FileDiff]:
    snapshot_store = SnapshotStore.of_snapshot(config, old_id)
    old, new = snapshot_store.load_all([old_id, new_id])
    parts = re.split(rb"(?<![^\n])(?=diff --git )", snapshot_store.git(*_DIFF, "--patch", old.commit, new.commit))[1:]
    # A file that became a symlink has two parts under the same header.
    patches = [b"".join(same) for _, same in groupby(parts, key=lambda part: part.partition(b"\n")[0])]
    pairs = zip(tree_changes(snapshot_store, old.commit, new.commit), patches, strict=True)
    return [FileDiff(change, patch) for change, patch in pairs if change.is_known(old, new)]


def tree_changes(snapshot_store: SnapshotStore, old_commit: str | None, new_commit: str) -> Iterator[Change]:
    fields = os.fsdecode(snapshot_store.git(*_DIFF, "-z", old_commit or _EMPTY_TREE, new_commit)).split("\0")
    return map(_change, fields[0::2], fields[1::2])


def tree_changes_of(snapshot_store: SnapshotStore, pairs: Sequence[tuple[str, str]]) -> list[list[Change]]:
    """For each old and new commit. One git serves all, since a long session has hundreds of steps."""
    lines = "".join(f"{new} {old}\n" for old, new in pairs).encode()
    fields = iter(os.fsdecode(snapshot_store.git(*_DIFF, "-z", "--stdin", "--always", stdin=lines)).split("\0")[:-1])
    found: list[list[Change]] = []
    for field in fields:
        if field.startswith(":"):
            found[-1].append(_change(field, next(fields)))
        else:
            found.append([])
    return found


def _change(summary: str, path: str) -> Change:
    old_mode, new_mode, old_blob, new_blob, status = summary[1:].split()
    old = None if status == "A" else Version(old_mode, old_blob)
    return Change(path, old, None if status == "D" else Version(new_mode, new_blob))
