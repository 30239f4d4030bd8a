"""Reading from the store what sessions did between a restore's target and the present."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from playfilo.store import graph, snapshots
from playfilo.store.base import Store
from playfilo.store.snapshots import ANY_FILE, BY_TOOLS, StoredMark, Write
from playfilo.workspace.snapshot_store import same_work_tree, work_tree_key


@dataclass(frozen=True)
class Span:
    """The time between two snapshots of one session."""

    first: StoredMark
    last: StoredMark | None
    """None while it lasts, and for ever if the session was killed in it."""
    writes: Sequence[Write]

    @property
    def ends(self) -> tuple[str, str]:
        """Its snapshots. One that still lasts shows no change yet."""
        return self.first.snapshot, (self.last or self.first).snapshot

    @property
    def named(self) -> set[str]:
        """The files that `write` and `edit` changed in it, as `Workspace.digest` gives them."""
        return {write.file for write in self.writes} - {ANY_FILE}

    @property
    def may_change_any_file(self) -> bool:
        if not self.last or self.last.moment not in (*BY_TOOLS, "after jump", "after rewind"):
            return False
        return not self.writes or any(write.file == ANY_FILE for write in self.writes)

    def overlaps(self, other: "Span") -> bool:
        at_once = self.first.seq < other._end and other.first.seq < self._end
        return at_once and same_work_tree(self.first.snapshot, other.first.snapshot)

    @property
    def _end(self) -> float:
        return self.last.seq if self.last else max((write.mark + 0.5 for write in self.writes), default=-math.inf)


@dataclass(frozen=True)
class Timeline:
    session: str
    own: Sequence[Span]
    """Oldest first, from when the session last saw the target's files, in any tree, or else from its start here."""
    others: Sequence[Span]
    """Those of other sessions in that time."""
    copies: Sequence[StoredMark]
    """The private copies that any session has taken here since the target."""


def read_timeline(store: Store, session_id: str, target: StoredMark, present: str) -> Timeline:
    marks = _until(snapshots.timeline(store, session_id), lambda mark: mark.snapshot == target.snapshot)
    if marks and marks[-1].snapshot != target.snapshot:
        marks = list(takewhile(lambda mark: same_work_tree(mark.snapshot, present), marks))
    start = marks[-1].seq if marks else target.seq
    visited = {work_tree_key(present), *(work_tree_key(mark.snapshot) for mark in marks)}
    others = []
    for session in snapshots.active_since(store, start) - {session_id}:
        nearby = takewhile(lambda mark: work_tree_key(mark.snapshot) in visited, snapshots.timeline(store, session))
        others += spans_of_marks(store, _until(nearby, lambda mark: mark.seq < start))
    return Timeline(session_id, spans_of_marks(store, marks)[:-1], others, copies_since(store, target, present))


def time_of(store: Store, mark: StoredMark) -> float:
    """Shortly before a node's snapshot was taken, in seconds since 1970."""
    node = graph.node(store, mark.node or "")
    if mark.moment == "idle" and node.kind == "toolResult" and node.parent_id:  # A jump's, written after its restore.
        node = graph.node(store, node.parent_id)
    return node.timestamp / 1000


def copies_since(store: Store, target: StoredMark, present: str) -> list[StoredMark]:
    """Those of the present's work tree. An ignored file belongs to its own tree, and is never brought to another."""
    return [mark for mark in snapshots.copies_since(store, target.seq) if same_work_tree(mark.snapshot, present)]


def _until(newest_first: Iterable[StoredMark], is_far_enough: Callable[[StoredMark], bool]) -> list[StoredMark]:
    marks = []
    for mark in newest_first:
        marks.append(mark)
        if is_far_enough(mark):
            break
    return marks


def spans_of_marks(store: Store, newest_first: Sequence[StoredMark]) -> list[Span]:
    """Oldest first. The last one has no end."""
    spans = []
    waiting = snapshots.writes_since(store, newest_first[-1].session, newest_first[-1].seq) if newest_first else []
    for last, first in pairwise([None, *newest_first]):
        assert first
        inside = []
        while waiting and waiting[-1].mark >= first.seq:
            inside.append(waiting.pop())
        spans.append(Span(first, last, inside))
    return spans[::-1]
