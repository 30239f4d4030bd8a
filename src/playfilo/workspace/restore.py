"""Making the changes of a restore on disk, and taking them back if that is cut short."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from playfilo.workspace import disk
from playfilo.workspace.diff import Change
from playfilo.workspace.snapshot import SnapshotError, lineage
from playfilo.workspace.snapshot_store import SnapshotStore
from playfilo.workspace.survey import obstacles


def in_order(changes: Sequence[Change]) -> list[Change]:
    """Deletions come first, since a file may take the place of a folder."""
    return sorted(changes, key=lambda change: change.new is not None)


def check_intact(snapshot_store: SnapshotStore, changes: Sequence[Change]) -> None:
    """Read all that the restore will write, and all that it will destroy, before it touches a file."""
    for _ in snapshot_store.contents(
        [version for change in changes for version in (change.old, change.new) if version]
    ):
        pass


def apply(
    snapshot_store: SnapshotStore, root: Path, changes: Sequence[Change], cwd: str, count_one: Callable[[], object]
) -> None:
    """`count_one` is called before each change."""
    for change, content in _with_contents(snapshot_store, changes):
        with _naming(change.path):
            if disk.version(root, change.path) != change.old:
                raise SnapshotError(f"{change.path} changed during the restore, so nothing was restored. Try again.")
            count_one()
            _put(root, change, content)
    _remove_emptied_folders(root, changes, cwd)


def take_back(snapshot_store: SnapshotStore, root: Path, begun: Sequence[Change], cwd: str) -> list[str]:
    """Returns the paths that someone has changed since, which stay."""
    changes, kept = [change.reversed() for change in begun], []
    remove_drafts(root, changes)
    for change, content in _with_contents(snapshot_store, changes):
        try:
            found = disk.version(root, change.path)
        except OSError:
            continue  # No restore can have written what cannot be read.
        if found == change.old and (found or not obstacles(root, change.path)):
            with _naming(change.path):
                _put(root, change, content)
        elif found != change.new:
            kept.append(change.path)
    _remove_emptied_folders(root, changes, cwd)
    return kept


def is_made(root: Path, change: Change) -> bool:
    with suppress(OSError):
        return disk.version(root, change.path) == change.new
    return False


def remove_drafts(root: Path, changes: Sequence[Change]) -> None:
    for folder in {change.path.rpartition("/")[0] for change in changes}:
        with suppress(OSError):
            disk.remove(root, f"{folder}/{disk.PARTIAL}".lstrip("/"))


def _with_contents(snapshot_store: SnapshotStore, changes: Sequence[Change]) -> Iterator[tuple[Change, bytes]]:
    yield from ((change, b"") for change in changes if change.new is None)
    writes = [change for change in changes if change.new]
    yield from zip(writes, snapshot_store.contents([change.new for change in writes if change.new]), strict=True)


def _put(root: Path, change: Change, content: bytes) -> None:
    if change.new:
        disk.write(root, change.path, change.new.mode, content)
    else:
        disk.remove(root, change.path)


def _remove_emptied_folders(root: Path, changes: Sequence[Change], cwd: str) -> None:
    folders = {folder for change in changes if change.new is None for folder in lineage(change.path.rpartition("/")[0])}
    for folder in sorted(folders.difference(lineage(cwd)), reverse=True):
        disk.remove_if_empty(root, folder)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SnapshotError(f"Cannot restore {path}: {error.strerror}.") from None
