"""Private copies: one file that snapshots leave out, as it was before or after a tool wrote it.

A copy is a snapshot of its own with `is_copy` set, so no snapshot of the project ever holds an ignored file.
"""

from pathlib import Path
from typing import NamedTuple

from playfilo.workspace import disk
from playfilo.workspace.diff import tree_changes
from playfilo.workspace.settings import MEGABYTE
from playfilo.workspace.snapshot import HoldsSecret, Reason, Version, veil_secrets
from playfilo.workspace.snapshot_store import SnapshotStore

_MAX_BYTES = 64 * MEGABYTE  # Above what `write` and `edit` accept.


class Copy(NamedTuple):
    id: str
    path: str
    version: Version | None
    """None where there was no file, or it is withheld."""
    is_withheld: bool
    """The file held a secret, or could not be read."""


def take_copy(snapshot_store: SnapshotStore, root: Path, path: str, holds_secret: HoldsSecret | None) -> Copy:
    reason: Reason | None = None
    try:
        file = disk.read(root, path, _MAX_BYTES + 1)
    except OSError:
        file, reason = None, "unreadable"
    if file and len(file[1]) > _MAX_BYTES:
        file, reason = None, "large"
    if file and holds_secret and (holds_secret(file[1]) or holds_secret(path.encode(errors="surrogateescape"))):
        file, reason = None, "secret"
    left_out: dict[str, Reason] = {} if file else {path: reason or "absent"}
    left_out = veil_secrets(left_out, holds_secret) if holds_secret else left_out
    commit = snapshot_store.commit(None, [(path, file)] if file else [], lambda: left_out, is_copy=True)
    return Copy(snapshot_store.keep(commit), path, file and Version.of(*file), reason is not None)


def load_copy(snapshot_store: SnapshotStore, copy_id: str) -> Copy:
    snapshot = snapshot_store.load(copy_id)
    for path, reason in snapshot.left_out.items():
        return Copy(copy_id, path, None, reason != "absent")
    (change,) = tree_changes(snapshot_store, None, snapshot.commit)
    return Copy(copy_id, change.path, change.new, False)
