"""Gathering from snapshots and from the disk all that the plan of a restore needs. It blocks, so run it in a thread."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise

from playfilo.store.snapshots import Moment, StoredMark
from playfilo.travel.authorship import Step
from playfilo.travel.plan import Evidence, Overwritten
from playfilo.travel.timeline import Span, Timeline
from playfilo.workspace.copies import Copy
from playfilo.workspace.diff import Change, Difference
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
    present, target, differences = workspace.compare([(present_id, target_id)])[present_id, target_id]
    steps = _steps(workspace, target_id, present_id, timeline, ours) if differences else []
    overwritten = list(_overwritten(workspace, present, target, timeline.copies, copy_now, timeline.session))
    disk = workspace.survey([*differences, *(each.change for each in overwritten)], target_time, _skipped(target))
    if not workspace.was_taken_here(target):  # Then a file that differs may well be older than the target.
        disk = replace(disk, moved_in=())
    return Evidence(present, target, differences, disk, steps, overwritten, workspace.commits_between(target, present))


def _steps(
    workspace: Workspace, target_id: str, present_id: str, timeline: Timeline, ours: Collection[Moment]
) -> list[Step]:
    spans = [span for span in timeline.own if len(set(span.ends)) == 2]
    rivals = [[other for other in timeline.others if other.overlaps(span)] for span in spans]
    # If the session never saw the target, others did all that lies between it and the session's start.
    unseen = target_id, timeline.own[0].first.snapshot if timeline.own else present_id
    found = workspace.compare({unseen, *(span.ends for span in chain(spans, *rivals))})

    steps = [_step(workspace, found[unseen])]
    for span, its_rivals in zip(spans, rivals, strict=True):
        assert span.last
        step = replace(
            _step(workspace, found[span.ends]), is_restore=span.last.moment in ("after jump", "after rewind")
        )
        if span.last.moment in ours:
            step = _with_our_share(step, span, its_rivals, found, workspace.digest)
        steps.append(step)
    return steps


def _step(workspace: Workspace, difference: Difference) -> Step:
    """With no change counted as ours."""
    old, new, changes = difference
    if workspace.was_taken_here(old) != workspace.was_taken_here(new):  # What one tree ignores, the other never had.
        return Step(changes)
    arrivals = [*new.left_out.keys() - old.left_out.keys(), *(change.path for change in changes if change.new)]
    there = {name for path in arrivals for name in lineage(path)}
    return Step(changes, vanished=[path for path in _skipped(old) if not (path in there or new.leaves_out(path))])


def _with_our_share(
    step: Step,
    span: Span,
    rivals: Sequence[Span],
    found: Mapping[tuple[str, str], Difference],
    digest: Callable[[str], str],
) -> Step:
    """What changed while our tools ran is ours, unless another session's tools may have done it."""
    old, new, changes = found[span.ends]
    # While a file was left out, anyone may have edited it.
    digests = {change.path: digest(change.path) for change in changes if change.is_known(old, new)}
    named, named_by_rivals = span.named, {file for rival in rivals for file in rival.named}
    written = {path for path, file in digests.items() if file in named}
    written_by_rivals = {path for path, file in digests.items() if file in named_by_rivals}
    seen_by_rivals = {each.path for rival in rivals if rival.may_change_any_file for each in found[rival.ends].changes}
    return replace(step, ours=digests.keys() - written_by_rivals - (seen_by_rivals - written), written=written)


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
