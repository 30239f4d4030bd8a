"""Questions about a node's files: what they were, what it changed, and who has changed them since."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

from playfilo.config import Config
from playfilo.history.nodes import Node, short
from playfilo.store import snapshots
from playfilo.store.base import Store
from playfilo.store.snapshots import Mark, Moment
from playfilo.workspace import diff
from playfilo.workspace.diff import Change, FileDiff
from playfilo.workspace.snapshot import SnapshotError, Version
from playfilo.workspace.snapshot_store import same_work_tree


def snapshot_of(store: Store, node_id: str | None) -> str:
    if snapshot := snapshots.at(store, node_id):
        return snapshot
    raise SnapshotError(
        f"There is no snapshot of the files at node {short(node_id)}: it was imported, comes before the first prompt, "
        "or was made where snapshots could not be taken."
    )


def changed_by(config: Config, store: Store, node: Node) -> list[Change]:
    """How a node's files differ from its parent's. The last result of a batch has the changes of the whole batch."""
    ends = _ends(store, node)
    return diff.changes(config, *ends) if ends else []


def diffs_of(config: Config, store: Store, node: Node) -> list[FileDiff]:
    """`changed_by`, with the patches."""
    ends = _ends(store, node)
    return diff.diffs(config, *ends) if ends else []


def _ends(store: Store, node: Node) -> tuple[str, str] | None:
    old, new = snapshots.at(store, node.parent_id), snapshots.at(store, node.id)
    return (old, new) if old and new and old != new and same_work_tree(old, new) else None


@dataclass
class Trail:
    """One file, followed back in time to the version that a restore would give it."""

    goal: Version | None
    ours: bool = False
    """Whether the session changed it on the way."""
    theirs: bool = False
    """Whether someone else made a change that still stands."""
    arrived: bool = False
    _their_version: Version | None = None

    def step_back(self, change: Change, *, ours: bool) -> None:
        self.ours |= ours
        if not (ours or self.theirs):
            self.theirs, self._their_version = True, change.new
        # They only put back what had been there before, as /undo does. What matters is who made that.
        if self.theirs and change.old == self._their_version:
            self.theirs = False
        self.arrived = change.old == self.goal


def trails(
    config: Config, timeline: Iterable[Mark], restore: Iterable[Change], ours: Collection[Moment]
) -> dict[str, Trail]:
    """Whose changes a restore would revert. `timeline` begins with the present; `ours` end the session's own steps."""
    found = {change.path: Trail(change.new) for change in restore}
    followed = dict(found)
    for later, earlier in pairwise(mark for mark in timeline if mark.snapshot):
        assert later.snapshot and earlier.snapshot
        if not (followed and same_work_tree(earlier.snapshot, later.snapshot)):
            break
        for change, known in diff.differences(config, earlier.snapshot, later.snapshot):
            if trail := followed.get(change.path):
                # While a file was left out, anyone may have edited it.
                trail.step_back(change, ours=known and later.moment in ours)
                if trail.arrived:
                    del followed[change.path]
    for trail in followed.values():  # The session never saw that version, so someone else replaced it.
        trail.theirs = True
    return found
