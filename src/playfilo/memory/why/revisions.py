"""Every change to some files that a project's snapshots show, in the order of time, and what was going on meanwhile.

All sessions of a work tree share one row of snapshots. So a change that one of them finds when it wakes up has already
been seen in the step of the session that made it.
"""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple

from playfilo.config import Config
from playfilo.store.snapshots import BY_TOOLS, StoredMark
from playfilo.workspace import blame
from playfilo.workspace.blame import Hunk, Pair, Patch
from playfilo.workspace.diff import tree_changes, tree_changes_of
from playfilo.workspace.snapshot import FILE, Version
from playfilo.workspace.snapshot_store import SnapshotStore, work_tree_key

Cause = Literal["tools", "restore", "outside", "unfinished", "found", "skipped"]
"""`unfinished`: in a step with no snapshot at its end. `found`: in a work tree's first snapshot. `skipped`: while
snapshots left the file out."""

_OPENINGS = ("before tools", "after wait")
_MOST_RENAME_CANDIDATES = 200


@dataclass(eq=False)
class Step:
    """The calls of one reply."""

    session: str
    reply: str
    end: str | None = None
    """Its last result."""


@dataclass(eq=False)
class Revision:
    """One change to one file."""

    path: str
    tree: str
    cause: Cause
    mark: StoredMark | None
    """The first snapshot that has it, or `None` if none has yet."""
    blob: str | None
    hunks: Sequence[Hunk]
    steps: Sequence[Step] = ()
    """Those that were running, the one that ended first at the front."""
    whole: Sequence[bytes] | None = None
    """The file's lines, in place of `hunks`, where there is no earlier snapshot of it to compare with."""
    renamed_from: str | None = None


class _Interval(NamedTuple):
    before: StoredMark | None
    after: StoredMark
    pair: Pair
    cause: Cause
    steps: Sequence[Step]


@dataclass
class _Tree:
    """The snapshots of one work tree."""

    snapshot_store: SnapshotStore
    intervals: list[_Interval] = field(default_factory=list)
    """Only those in which something changed."""
    last: StoredMark | None = None
    is_unfinished: bool = False


class Record:
    """The snapshots of all work trees of a project that are on this machine."""

    def __init__(self, config: Config, marks: Sequence[StoredMark], times: Mapping[str, int]) -> None:
        """`times` are those of the marks' nodes."""
        self._config, marks = config, list(_without_repeats(marks))
        self._order = _in_order_of_time(marks, times)
        self._trees: dict[str, _Tree] = {}
        self._revisions: dict[str, list[Revision]] = {}
        self.replies: set[str] = set()
        """Those whose calls have a snapshot at both ends."""
        by_tree = defaultdict(list)
        for mark in marks:
            by_tree[work_tree_key(mark.snapshot)].append(mark)
        for key, own in by_tree.items():
            snapshot_store = SnapshotStore.of_snapshot(config, own[0].snapshot)
            if commits := blame.commits_of(snapshot_store, {mark.snapshot for mark in own}):
                self._trees[key] = _Tree(snapshot_store)
                self._divide(self._trees[key], [mark for mark in own if mark.snapshot in commits], commits)

    def read(self, paths: Collection[str]) -> None:
        """Many files at once cost little more than one."""
        while paths := {path for path in paths if path not in self._revisions}:
            found = [revision for key in self._trees for revision in self._read_tree(key, paths)]
            self._revisions |= {path: [] for path in paths}
            for revision in found:
                self._revisions[revision.path].append(revision)
            paths = {revision.renamed_from for revision in found if revision.renamed_from}

    def revisions(self, *paths: str) -> list[Revision]:
        """Of a file under these names and all that it had before, oldest first."""
        self.read(paths)
        names = list(dict.fromkeys(paths))
        for name in names:
            names += {each.renamed_from for each in self._revisions[name] if each.renamed_from}.difference(names)
        found = [revision for name in names for revision in self._revisions[name]]
        # A rename comes before the deletion that is its other half.
        return sorted(found, key=lambda each: (self._order[each.mark.seq] if each.mark else (), not each.renamed_from))

    def present(self, root: Path, path: str, content: bytes) -> Revision:
        """What has happened to a file since the last snapshot of its work tree."""
        key, lines = blame.work_tree_here(self._config, root), blame.lines_of(content)
        revision = Revision(path, key, "found", None, Version.of(FILE, content).blob, (), whole=lines)
        if (tree := self._trees.get(key)) and tree.last:
            revision.cause = "unfinished" if tree.is_unfinished else "outside"
            held = [each.blob for each in self.revisions(path) if (each.tree, each.path) == (key, path)]
            if not (held and held[-1]):
                snapshot = tree.snapshot_store.load(tree.last.snapshot)
                if snapshot.leaves_out(path):
                    revision.cause = "skipped"
                files = ((each.path, each.new) for each in tree_changes(tree.snapshot_store, None, snapshot.commit))
                gone = {name: file.blob for name, file in files if file and not os.path.lexists(f"{root}/{name}")}
                revision.renamed_from = _likeliest(tree.snapshot_store, revision, lines, gone)
        return revision

    def _divide(self, tree: _Tree, marks: Sequence[StoredMark], commits: Mapping[str, str]) -> None:
        spans = dict(_spans(marks))
        running: list[tuple[int, Step]] = []
        for mark in marks:
            pair = commits[tree.last.snapshot] if tree.last else None, commits[mark.snapshot]
            if pair[0] != pair[1]:
                steps = [step for _, step in running]
                tree.intervals.append(_Interval(tree.last, mark, pair, _cause(tree, mark, steps), steps))
            running = [span for span in running if span[0] > mark.seq]
            if span := spans.get(mark.seq):
                running = sorted([*running, span], key=lambda each: each[0])
                self.replies.add(span[1].reply)
            tree.last, tree.is_unfinished = mark, mark.moment in _OPENINGS and not span

    def _read_tree(self, key: str, paths: Collection[str]) -> Iterator[Revision]:
        tree, lengths = self._trees[key], dict.fromkeys(paths, 0)
        snapshot_store, load, mostly_new = tree.snapshot_store, cache(tree.snapshot_store.load), defaultdict(list)
        all_patches = blame.patches(snapshot_store, [interval.pair for interval in tree.intervals], paths)
        for interval, patches in zip(tree.intervals, all_patches, strict=True):
            for patch in patches:
                revision = Revision(patch.path, key, interval.cause, interval.after, patch.new, patch.hunks)
                revision.steps = interval.steps
                added = sum(len(hunk.added) for hunk in patch.hunks)
                lengths[patch.path] += added - sum(hunk.removed for hunk in patch.hunks)
                if not patch.old:
                    if interval.before and load(interval.before.snapshot).leaves_out(patch.path):
                        revision.cause, revision.steps = "skipped", ()
                    revision.whole = [line for hunk in patch.hunks for line in hunk.added]
                if (old := interval.pair[0]) and added * 2 > lengths[patch.path]:
                    mostly_new[old, interval.pair[1]].append((patch, revision))
                yield revision
        all_changes = tree_changes_of(snapshot_store, list(mostly_new)) if mostly_new else []
        for suspects, changes in zip(mostly_new.values(), all_changes, strict=True):
            gone = {change.path: change.old.blob for change in changes if change.old and not change.new}
            for patch, revision in suspects if gone else ():
                _follow_rename(snapshot_store, patch, revision, gone)


def _without_repeats(marks: Iterable[StoredMark]) -> Iterator[StoredMark]:
    """A session that became two, or a fork that was pulled alone, repeats the marks of the start that it shares."""
    firsts: dict[tuple[object, ...], StoredMark] = {}
    previous: dict[str, int] = {}
    for mark in marks:
        # One that has no node is known by the mark before it.
        place = mark.node or previous.get(mark.session, mark.seq)
        first = firsts.setdefault((place, mark.moment, mark.snapshot), mark)
        previous[mark.session] = first.seq
        if first.session == mark.session:
            yield mark


def _in_order_of_time(marks: Sequence[StoredMark], times: Mapping[str, int]) -> dict[int, tuple[float, int]]:
    """A key to sort by, for each `seq`. That is the order already, but for marks that were pulled long after.

    Only a step's last result tells when its mark was made, and no mark is later than its work tree's next step.
    """
    clocks = list(accumulate((times.get(mark.node or "", 0) for mark in marks), max))
    next_step: dict[str, float] = defaultdict(lambda: math.inf)
    order = {}
    for mark, clock in zip(reversed(marks), reversed(clocks), strict=True):
        tree = work_tree_key(mark.snapshot)
        if mark.moment == "after tools":
            next_step[tree] = min(next_step[tree], times.get(mark.node or "", math.inf))
        order[mark.seq] = min(clock, next_step[tree]), mark.seq
    return order


def _spans(marks: Iterable[StoredMark]) -> Iterator[tuple[int, tuple[int, Step]]]:
    """For each time in which tools could write, the `seq` of its start, then that of its end and its step."""
    steps: dict[str, Step] = {}
    previous: dict[str, StoredMark] = {}
    for mark in marks:
        before, step = previous.get(mark.session), steps.get(mark.session)
        if step and before and before.moment in _OPENINGS and mark.moment in BY_TOOLS:
            yield before.seq, (mark.seq, step)
        if mark.moment == "before tools" and mark.node:
            steps[mark.session] = Step(mark.session, mark.node)
        elif mark.moment == "after tools" and step:
            steps.pop(mark.session).end = mark.node
        previous[mark.session] = mark


def _cause(tree: _Tree, mark: StoredMark, steps: Sequence[Step]) -> Cause:
    if not tree.last:
        return "found"
    if mark.moment in ("after jump", "after rewind"):
        return "restore"
    return "tools" if steps else "unfinished" if tree.is_unfinished else "outside"


def _follow_rename(snapshot_store: SnapshotStore, patch: Patch, revision: Revision, gone: dict[str, str]) -> None:
    assert patch.new
    lines = dict(blame.read_lines(snapshot_store, {patch.path: patch.new}))[patch.path]
    own = {patch.path: patch.old} if patch.old else {}
    if (source := _likeliest(snapshot_store, revision, lines, own | gone)) not in (None, patch.path):
        revision.renamed_from, revision.whole = source, lines


def _likeliest(
    snapshot_store: SnapshotStore, revision: Revision, lines: Sequence[bytes], blobs: Mapping[str, str]
) -> str | None:
    """Of the files in `blobs`, the one that has most of these lines, if that is half of them."""
    name, wanted = revision.path.rpartition("/")[2], set(lines) - {b""}
    order = sorted(blobs, key=lambda path: (blobs[path] != revision.blob, path.rpartition("/")[2] != name))
    if not (candidates := {path: blobs[path] for path in order[:_MOST_RENAME_CANDIDATES]}):
        return None
    shared = {path: len(wanted.intersection(own)) for path, own in blame.read_lines(snapshot_store, candidates)}
    best = max(shared, key=shared.__getitem__)
    return best if shared[best] * 2 >= len(wanted) > 0 else None
