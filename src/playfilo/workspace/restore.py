"""Turning the files of one snapshot into those of another, and back if that is cut short."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from playfilo.workspace import disk
from playfilo.workspace.diff import Change, tree_changes
from playfilo.workspace.snapshot import Snapshot, SnapshotError, lineage
from playfilo.workspace.snapshot_store import SnapshotStore


@dataclass(frozen=True)
class Plan:
    present: str
    target: str
    changes: tuple[Change, ...]
    left_alone: tuple[str, ...]
    """Paths that may differ, but were left out at one end or have something in their way that no snapshot holds."""


def make_plan(snapshot_store: SnapshotStore, root: Path, present: Snapshot, target: Snapshot) -> Plan:
    every = list(tree_changes(snapshot_store, present.commit, target.commit))
    known = [change for change in every if change.is_known(present, target)]
    going = {change.path for change in known if change.new is None}
    changes = tuple(change for change in known if change.old or not _is_blocked(root, change.path, going))
    moved = {change.path for change in changes}
    return Plan(present.id, target.id, changes, tuple(change.path for change in every if change.path not in moved))


def check_intact(snapshot_store: SnapshotStore, plan: Plan) -> None:
    """Read all that the restore will write, and all that it will destroy, before it touches a file."""
    for _ in snapshot_store.contents(
        [version for change in plan.changes for version in (change.old, change.new) if version]
    ):
        pass


def apply(snapshot_store: SnapshotStore, root: Path, changes: Sequence[Change], cwd: str) -> None:
    for change, content in _steps(snapshot_store, root, changes, cwd):
        with _naming(change.path):
            if disk.version(root, change.path) != change.old:
                raise SnapshotError(f"{change.path} changed during the restore, so nothing was restored. Try again.")
            _put(root, change, content)


def undo(snapshot_store: SnapshotStore, root: Path, present: Snapshot, target: Snapshot, cwd: str) -> list[str]:
    """Take back as much of a restore as was done. Returns the paths that someone has changed since, which stay."""
    every = tree_changes(snapshot_store, present.commit, target.commit)
    changes = [change.reversed() for change in every if change.is_known(present, target)]
    for folder in {change.path.rpartition("/")[0] for change in changes}:
        with suppress(OSError):
            disk.remove(root, f"{folder}/{disk.PARTIAL}".lstrip("/"))
    kept = []
    for change, content in _steps(snapshot_store, root, changes, cwd):
        try:
            found = disk.version(root, change.path)
        except OSError:
            continue  # No restore can have written what cannot be read.
        if found == change.old and (found or not _is_blocked(root, change.path, ())):
            with _naming(change.path):
                _put(root, change, content)
        elif found != change.new:
            kept.append(change.path)
    return kept


def _steps(
    snapshot_store: SnapshotStore, root: Path, changes: Sequence[Change], cwd: str
) -> Iterator[tuple[Change, bytes]]:
    """Deletions, then writes, since a file may take the place of a folder. Then emptied folders go, but not `cwd`."""
    deletions = [change for change in changes if change.new is None]
    writes = [change for change in changes if change.new]
    yield from ((change, b"") for change in deletions)
    yield from zip(writes, snapshot_store.contents([change.new for change in writes if change.new]), strict=True)
    folders = {folder for change in deletions for folder in lineage(change.path.rpartition("/")[0])}
    for folder in sorted(folders.difference(lineage(cwd)), reverse=True):
        disk.remove_if_empty(root, folder)


def _put(root: Path, change: Change, content: bytes) -> None:
    if change.new:
        disk.write(root, change.path, change.new.mode, content)
    else:
        disk.remove(root, change.path)


def _is_blocked(root: Path, path: str, going: Collection[str]) -> bool:
    """Whether something that stays is where the new file, or one of its folders, has to be."""
    for name in reversed(list(lineage(path))):
        place = f"{root}/{name}"
        if name in going or not os.path.lexists(place):
            return False
        if os.path.islink(place) or not os.path.isdir(place):  # noqa: PTH112, PTH114 (these never raise)
            return True
    try:
        entries = [f"{path}/{entry.name}" for entry in (root / path).iterdir()]
    except OSError:
        return True
    return any(entry.endswith("/.git") or _is_blocked(root, entry, going) for entry in entries)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SnapshotError(f"Cannot restore {path}: {error.strerror}.") from None
