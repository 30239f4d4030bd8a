"""Three-way merges of snapshots. Nothing here writes to the project."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from playfilo.config import Config
from playfilo.text import clip_middle, count
from playfilo.workspace.commits import Edit
from playfilo.workspace.diff import Change, tree_changes
from playfilo.workspace.settings import SnapshotSettings
from playfilo.workspace.snapshot import LINK, Snapshot, SnapshotError, Version
from playfilo.workspace.snapshot_store import SnapshotStore
from playfilo.workspace.survey import obstacles

_MOST_CONFLICTS = 127  # git's exit code counts them up to this, and is higher for a binary file.
_CONFLICT = re.compile(rb"^<{7} project\r?$.*?^>{7} task\r?$", re.MULTILINE | re.DOTALL)
_SHOWN, _SHOWN_LENGTH = 10, 2000


@dataclass(frozen=True)
class Merged:
    present: Snapshot
    result: Snapshot
    changes: Sequence[Change]


class MergeConflict(SnapshotError):
    def __init__(self, conflicts: dict[str, str]) -> None:
        self.paths = tuple(conflicts)
        shown = [f"{path}: {clip_middle(why, _SHOWN_LENGTH)}" for path, why in list(conflicts.items())[:_SHOWN]]
        more = [f"And {count(len(conflicts) - _SHOWN, 'other')}."] * (len(conflicts) > _SHOWN)
        opening = f"Nothing was written, because of conflicts in {count(len(conflicts), 'file')}."
        super().__init__("\n".join([opening, *shown, *more]))


class _Clash(Exception):
    """In one file. The message follows its name."""


def merge(config: Config, root: Path, base_id: str, theirs_id: str, present_id: str) -> Merged:
    """The present files of `root`, with what changed from `base` to `theirs`. Raises `MergeConflict`."""
    snapshot_store = SnapshotStore.of_snapshot(config, present_id)
    with snapshot_store.locked(config.section("snapshots", SnapshotSettings).timeout_seconds):
        base, theirs, present = snapshot_store.load_all([base_id, theirs_id, present_id])
        wanted = [
            each for each in tree_changes(snapshot_store, base.commit, theirs.commit) if each.is_known(base, theirs)
        ]
        ours = {change.path: change.new for change in tree_changes(snapshot_store, base.commit, present.commit)}
        deleted = {change.path for change in wanted if change.new is None}
        taken, combined, conflicts = [], [], {}
        for change in wanted:
            path, here = change.path, ours.get(change.path, change.old)
            try:
                if not here:
                    _require_room(root, change, present, deleted)
                if here == change.old:
                    taken.append(change)
                elif here != change.new:
                    combined.append((path, _combined(snapshot_store, change, here)))
            except _Clash as clash:
                conflicts[path] = str(clash)
        if conflicts:
            raise MergeConflict(conflicts)
        edits = (edit for edits in (_edits(snapshot_store, taken), combined) for edit in edits)
        commit = snapshot_store.commit(present.commit, edits, lambda: present.left_out, present.git_head)
        result = snapshot_store.load(snapshot_store.keep(commit))
        return Merged(present, result, list(tree_changes(snapshot_store, present.commit, commit)))


def _require_room(root: Path, change: Change, present: Snapshot, deleted: set[str]) -> None:
    if present.leaves_out(change.path):
        raise _Clash("snapshots of the project now leave it out, so a change to it could not be undone.")
    if change.new and (in_the_way := set(obstacles(root, change.path, deleted)) - deleted):
        raise _Clash(f"{in_the_way.pop()} is in its way.")


def _combined(snapshot_store: SnapshotStore, change: Change, here: Version | None) -> tuple[str, bytes]:
    """The mode and content of a file that both sides changed."""
    old, new = change.old, change.new
    if not (here and new):
        raise _Clash("the task deleted it, and the project changed it." if here else "it is gone from the project.")
    if LINK in (here.mode, new.mode):
        raise _Clash("both changed it, and one has a symbolic link.")
    mode = new.mode if old and here.mode == old.mode else here.mode
    ours, theirs, *base = snapshot_store.contents([here, new, *filter(None, [old])])
    if base == [ours] or ours == theirs:
        return mode, theirs
    return mode, ours if base == [theirs] else _merged_text(snapshot_store, ours, b"".join(base), theirs)


def _merged_text(snapshot_store: SnapshotStore, ours: bytes, base: bytes, theirs: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        words = []
        for name, content in (("project", ours), ("base", base), ("task", theirs)):
            Path(folder, name).write_bytes(content)
            words += ["-L", name, f"{folder}/{name}"]
        done = snapshot_store.run("merge-file", "--stdout", "--diff3", *words, check=False)
    if not 0 <= done.returncode <= _MOST_CONFLICTS:
        raise _Clash("both changed it, and it is not text.")
    if done.returncode:
        hunks = b"\n".join(_CONFLICT.findall(done.stdout)).decode(errors="replace")
        raise _Clash(f"both changed the same lines.\n{hunks}")
    return done.stdout


def _edits(snapshot_store: SnapshotStore, changes: Sequence[Change]) -> Iterator[Edit]:
    yield from ((change.path, None) for change in changes if not change.new)
    written = {change.path: change.new for change in changes if change.new}
    for (path, version), content in zip(written.items(), snapshot_store.contents([*written.values()]), strict=True):
        yield path, (version.mode, content)
