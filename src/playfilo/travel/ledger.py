"""What changed in the project's files while a session ran, at which node, and whose work it was."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from playfilo.config import Config
from playfilo.store import folders, review, snapshots
from playfilo.store.base import Store
from playfilo.store.snapshots import BY_TOOLS, StoredMark
from playfilo.travel.timeline import Span, spans_of_marks
from playfilo.workspace.blame import commits_of
from playfilo.workspace.diff import Change, tree_changes_of
from playfilo.workspace.layout import key_of
from playfilo.workspace.snapshot import veiled
from playfilo.workspace.snapshot_store import SnapshotStore, same_work_tree, work_tree_key

Cause = Literal["tools", "jump", "rewind", "others"]
"""A `jump` or `rewind` is its restore. `others` are the user, other sessions and other programs."""

_Ends = tuple[str, str]


class Interval(NamedTuple):
    """A span in which files changed, and the node that shows it."""

    node: str
    cause: Cause
    span: Span


@dataclass(frozen=True)
class Work:
    """The changes of one interval that have one cause."""

    node: str
    cause: Cause
    ends: _Ends
    """Snapshots."""
    changes: Sequence[Change]


def intervals_of(store: Store, session_id: str) -> list[Interval]:
    """Oldest first, on all its branches."""
    found, node = [], None
    for span in reversed(_spans_of(store, session_id)):
        node = (span.last and span.last.node) or node
        if node and _may_differ(span.ends):
            found.append(Interval(node, _cause(span), span))
    return found[::-1]


def on_this_machine(config: Config, intervals: Sequence[Interval]) -> list[Interval]:
    """Snapshots stay where they were taken, and may have been freed."""
    ids = {snapshot for each in intervals for snapshot in each.span.ends}
    here = commits_of(SnapshotStore.of_snapshot(config, min(ids)), ids) if ids else {}
    return [each for each in intervals if all(snapshot in here for snapshot in each.span.ends)]


def read_work(config: Config, store: Store, intervals: Sequence[Interval]) -> list[Work]:
    """What changed while a session's tools ran is its work, unless another session may have done it."""
    if not intervals:
        return []
    busy = _busy_spans(store, [each.span for each in intervals if each.cause == "tools"])
    rivals = [_rivals(each, busy) for each in intervals]
    others = [Interval("", "others", other) for its_rivals in rivals for other in its_rivals]
    seen = on_this_machine(config, [other for other in others if _may_differ(other.span.ends)])
    changes = _changes(config, {each.span.ends for each in (*intervals, *seen)})
    roots = {key_of(config.home, Path(each.path)): each.path for each in folders.everywhere(store)} if others else {}
    found = []
    for (node, cause, span), its_rivals in zip(intervals, rivals, strict=True):
        is_theirs = _theirs(span, its_rivals, changes, roots.get(work_tree_key(span.ends[0])))
        found.append(Work(node, "others", span.ends, [each for each in changes[span.ends] if is_theirs(each.path)]))
        found.append(Work(node, cause, span.ends, [each for each in changes[span.ends] if not is_theirs(each.path)]))
    return [work for work in found if work.changes]


def gaps(own: Iterable[Span], starts: Iterable[StoredMark]) -> Iterator[Span]:
    """All that lies between these spans, which are in the order of time, or since their work tree's `starts`."""
    last = {work_tree_key(mark.snapshot): mark for mark in sorted(starts, reverse=True)}
    for span in own:
        first, tree = span.first, work_tree_key(span.first.snapshot)
        if (before := last.get(tree, first)).snapshot != first.snapshot:
            yield Span(before, first, ())
        last[tree] = span.last or first


def tool_spans(store: Store, session_id: str, marks: Sequence[StoredMark]) -> Iterator[Span]:
    """Those in which a session's tools ran. If they still do, or it was killed, the next of `marks` ends the last."""
    for span in filter(_opens_tools, _spans_of(store, session_id)):
        first = span.first
        later = (mark for mark in marks if mark.seq > first.seq and same_work_tree(mark.snapshot, first.snapshot))
        if _may_differ((ended := replace(span, last=span.last or next(later, None))).ends):
            yield ended


def _spans_of(store: Store, session_id: str) -> list[Span]:
    return spans_of_marks(store, list(snapshots.timeline(store, session_id)))


def _may_differ(ends: _Ends) -> bool:
    return ends[0] != ends[1] and same_work_tree(*ends)


def _cause(span: Span) -> Cause:
    ending = span.last and span.last.moment
    if ending in ("after jump", "after rewind"):
        return "jump" if ending == "after jump" else "rewind"
    return "tools" if ending in BY_TOOLS and _opens_tools(span) else "others"


def _opens_tools(span: Span) -> bool:
    return span.first.moment in ("before tools", "after wait")


def _busy_spans(store: Store, spans: Sequence[Span]) -> dict[str, list[Span]]:
    """The spans in which the sessions of that time ran tools or restored files."""
    if not spans:
        return {}
    start, end = min(span.first.seq for span in spans), max((span.last or span.first).seq for span in spans)
    sessions = snapshots.active_since(store, start) & review.begun_by(store, end)
    return {each: list(filter(_is_busy, _spans_of(store, each))) for each in sessions}


def _is_busy(span: Span) -> bool:
    return _opens_tools(span) or _cause(span) in ("jump", "rewind")


def _rivals(interval: Interval, busy: dict[str, list[Span]]) -> list[Span]:
    others = (spans for session, spans in busy.items() if session != interval.span.first.session)
    return [span for spans in others for span in spans if interval.cause == "tools" and span.overlaps(interval.span)]


def _theirs(
    span: Span, rivals: Sequence[Span], changes: dict[_Ends, list[Change]], root: str | None
) -> Callable[[str], bool]:
    named, named_by_rivals = span.named, {file for rival in rivals for file in rival.named}
    seen_by_rivals = {change.path for rival in rivals for change in changes.get(rival.ends, ())}

    def is_theirs(path: str) -> bool:
        file = veiled(f"{root}/{path}")[1:33]  # As `Workspace.digest` has it.
        return file in named_by_rivals or (path in seen_by_rivals and file not in named)

    return is_theirs


def _changes(config: Config, pairs: set[_Ends]) -> dict[_Ends, list[Change]]:
    ids = sorted({snapshot for pair in pairs for snapshot in pair})
    snapshot_store = SnapshotStore.of_snapshot(config, ids[0])
    loaded = dict(zip(ids, snapshot_store.load_all(ids), strict=True))
    found = tree_changes_of(snapshot_store, [(loaded[old].commit, loaded[new].commit) for old, new in pairs])
    return {
        (old, new): [change for change in changes if change.is_known(loaded[old], loaded[new])]
        for (old, new), changes in zip(pairs, found, strict=True)
    }
