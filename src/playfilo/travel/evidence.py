"""Gathering from snapshots and from the disk all that the plan of a restore needs. It blocks, so run it in a thread."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from playfilo.store.snapshots import Moment, StoredMark
from playfilo.travel.authorship import Step
from playfilo.travel.plan import Evidence, Overwritten
from playfilo.travel.timeline import Span, Timeline
from playfilo.workspace.copies import Copy
from playfilo.workspace.diff import Change
from playfilo.workspace.snapshot import Snapshot, is_veiled, lineage
from playfilo.workspace.workspace import Workspace

_WORTH_KEEPING = ("ignored", "large", "crowded", "unreadable", "secret")
_DISPOSABLE = re.compile(
    r"(^|/)(__pycache__|\.\w+_cache|\.coverage|\.tox|\.venv|node_modules|\.DS_Store)$"
    r"|(\.pyc|\.egg-info|\.swp|\.o|-wal|-shm|-journal)$"
)
"""Programs change and delete these all the time, and nobody moves them to keep them."""


def gather(
    workspace: Workspace,
    present_id: str,
    target_id: str,
    *,
    target_time: float,
    timeline: Timeline,
    ours: Collection[Moment],
    copy_now: Callable[[str], Copy],
) -> Evidence:
    """`ours` are the moments that end the session's own steps."""
    reader = _Reader(workspace)
    present, target = reader.load(present_id), reader.load(target_id)
    differences = reader.changes(present_id, target_id)
    overwritten = list(_overwritten(workspace, present, target, timeline.copies, copy_now, timeline.session))
    steps = [reader.step(span, timeline.others, ours) for span in timeline.own] if differences else []
    start = timeline.own[0].first.snapshot if timeline.own else present_id
    if differences and start != target_id:  # The session never saw the target, so others did all that came between.
        steps.insert(0, reader.between(target_id, start))
    disk = workspace.survey([*differences, *(each.change for each in overwritten)], target_time, _skipped(target))
    return Evidence(present, target, differences, disk, steps, overwritten, workspace.commits_between(target, present))


def _overwritten(
    workspace: Workspace,
    present: Snapshot,
    target: Snapshot,
    marks: Sequence[StoredMark],
    copy_now: Callable[[str], Copy],
    session_id: str,
) -> Iterator[Overwritten]:
    """A file was at the target as the first write after it found it."""
    for path, history in copies_by_path(workspace.load_copy, marks).items():
        if present.leaves_out(path) or target.leaves_out(path):
            now = copy_now(path)
            own = [mark.moment == "after write" and mark.session == session_id for mark, _ in history[1:]]
            versions = [*(copy.version for _, copy in history), now.version]
            steps = [
                Step([Change(path, old, new)], [path] * is_own)
                for (old, new), is_own in zip(pairwise(versions), [*own, False], strict=True)
                if old != new
            ]
            yield Overwritten(now, history[0][1], steps)


def copies_by_path(
    load_copy: Callable[[str], Copy], marks: Sequence[StoredMark]
) -> dict[str, list[tuple[StoredMark, Copy]]]:
    found = defaultdict(list)
    load = cache(load_copy)
    for mark in marks:
        if not is_veiled((copy := load(mark.snapshot)).path):
            found[copy.path].append((mark, copy))
    return found


def _skipped(snapshot: Snapshot) -> list[str]:
    """What it left out, and someone might miss."""
    paths = (path for path, reason in snapshot.left_out.items() if reason in _WORTH_KEEPING)
    return [path for path in paths if not (is_veiled(path) or _DISPOSABLE.search(path))]


class _Reader:
    """Asks git once for each snapshot and each pair."""

    def __init__(self, workspace: Workspace) -> None:
        self.load = cache(workspace.load)
        self.changes = cache(self._changes)
        self._workspace = workspace

    def _changes(self, old_id: str, new_id: str) -> list[Change]:
        return self._workspace.differences(self.load(old_id), self.load(new_id)) if old_id != new_id else []

    def between(self, old_id: str, new_id: str) -> Step:
        """With no change counted as ours."""
        if old_id == new_id:
            return Step(())
        old, new, changes = self.load(old_id), self.load(new_id), self.changes(old_id, new_id)
        appeared = new.left_out.keys() - old.left_out.keys()
        arrivals = [*appeared, *(change.path for change in changes if change.new)]
        there = {name for path in arrivals for name in lineage(path)}
        vanished = [path for path in _skipped(old) if not (path in there or new.leaves_out(path))]
        return Step(changes, vanished=vanished)

    def step(self, span: Span, others: Sequence[Span], ours: Collection[Moment]) -> Step:
        assert span.last
        step = self.between(span.first.snapshot, span.last.snapshot)
        step = replace(step, is_restore=span.last.moment in ("after jump", "after rewind"))
        if not (step.changes and span.last.moment in ours):
            return step
        old, new = self.load(span.first.snapshot), self.load(span.last.snapshot)
        # While a file was left out, anyone may have edited it.
        digests = {
            change.path: self._workspace.digest(change.path) for change in step.changes if change.is_known(old, new)
        }
        named, rivals = span.named, [other for other in others if other.overlaps(span)]
        named_by_rivals = {file for rival in rivals for file in rival.named}
        seen_by_rivals = {
            change.path
            for rival in rivals
            if rival.last and rival.may_change_any_file
            for change in self.changes(rival.first.snapshot, rival.last.snapshot)
        }
        written = {path for path, digest in digests.items() if digest in named}
        disputed = {path for path, digest in digests.items() if digest in named_by_rivals} | (seen_by_rivals - written)
        return replace(step, ours=digests.keys() - disputed, written=written)
