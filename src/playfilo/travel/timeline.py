"""Reading from the store what the sessions of a work tree did between a restore's target and the present."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from playfilo.store import graph, snapshots
from playfilo.store.base import Store
from playfilo.store.snapshots import ANY_FILE, BY_TOOLS, StoredMark, Write
from playfilo.workspace.snapshot_store import same_work_tree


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
        return self.first.seq < other._end and other.first.seq < self._end

    @property
    def _end(self) -> float:
        return self.last.seq if self.last else max((write.mark + 0.5 for write in self.writes), default=-math.inf)


@dataclass(frozen=True)
class Timeline:
    session: str
    own: Sequence[Span]
    """Oldest first, from when the session last saw the target's files, or else from its start in this work tree."""
    others: Sequence[Span]
    """Those of other sessions in that time."""
    copies: Sequence[StoredMark]
    """The private copies that any session has taken since the target."""


def read_timeline(store: Store, session_id: str, target: StoredMark) -> Timeline:
    marks = _marks_back_to(store, session_id, target, lambda mark: mark.snapshot == target.snapshot)
    start = marks[-1].seq if marks else target.seq
    others = []
    for session in snapshots.active_since(store, start) - {session_id}:
        others += _spans(store, _marks_back_to(store, session, target, lambda mark: mark.seq < start))
    return Timeline(session_id, _spans(store, marks)[:-1], others, copies_since(store, target))


def time_of(store: Store, mark: StoredMark) -> float:
    """Shortly before a node's snapshot was taken, in seconds since 1970."""
    node = graph.node(store, mark.node or "")
    if mark.moment == "idle" and node.kind == "toolResult" and node.parent_id:  # A jump's, written after its restore.
        node = graph.node(store, node.parent_id)
    return node.timestamp / 1000


def copies_since(store: Store, target: StoredMark) -> list[StoredMark]:
    marks = snapshots.copies_since(store, target.seq)
    return [mark for mark in marks if same_work_tree(mark.snapshot, target.snapshot)]


def _marks_back_to(
    store: Store, session_id: str, target: StoredMark, is_far_enough: Callable[[StoredMark], bool]
) -> list[StoredMark]:
    """Newest first, and only for as long as the session was in the target's work tree."""
    marks = []
    for mark in snapshots.timeline(store, session_id):
        if not same_work_tree(mark.snapshot, target.snapshot):
            break
        marks.append(mark)
        if is_far_enough(mark):
            break
    return marks


def _spans(store: Store, newest_first: Sequence[StoredMark]) -> list[Span]:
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
