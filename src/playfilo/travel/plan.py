"""Deciding what a restore may touch. Pure: `evidence.py` gathers the facts, and `workspace/restore.py` writes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from playfilo.travel.authorship import Step, Trail, last_copies, moved_work, trails
from playfilo.workspace.copies import Copy
from playfilo.workspace.diff import Change
from playfilo.workspace.snapshot import Snapshot
from playfilo.workspace.survey import Survey

Why = Literal["not covered", "repository", "last copy", "database", "blocked"]

_SIDE_FILES = ("-wal", "-shm", "-journal", ".wal")
"""SQLite's and DuckDB's. Beside another state of their database they corrupt it, or roll it back."""


@dataclass(frozen=True)
class Overwritten:
    """A file that snapshots leave out, and that `write` or `edit` has changed since the target."""

    now: Copy
    then: Copy
    steps: Sequence[Step]

    @property
    def is_withheld(self) -> bool:
        return self.now.is_withheld or self.then.is_withheld

    @property
    def change(self) -> Change:
        return Change(self.now.path, self.now.version, self.then.version)


@dataclass(frozen=True)
class Evidence:
    present: Snapshot
    target: Snapshot
    differences: Sequence[Change]
    """From the present to the target, including files that only one of them covers."""
    disk: Survey = field(default_factory=Survey)
    steps: Sequence[Step] = ()
    """From the target to the present."""
    overwritten: Sequence[Overwritten] = ()
    commits: Sequence[str] = ()
    """Those that the user's repository has gained since the target, newest first, each as its id and subject."""


@dataclass(frozen=True)
class Plan:
    evidence: Evidence
    changes: tuple[Change, ...]
    left_alone: Mapping[str, Why]
    theirs: tuple[str, ...]
    """The changed paths that lose work done outside this session."""
    overwritten: tuple[Overwritten, ...]
    """The private copies that some of the changes come from."""

    @property
    def snapshots(self) -> tuple[str, ...]:
        copies = (copy.id for each in self.overwritten for copy in (each.now, each.then))
        return (self.evidence.present.id, self.evidence.target.id, *copies)


def plan_restore(evidence: Evidence, *, own_only: bool = False) -> Plan:
    """`own_only` spares the files that only others changed."""
    wanted = authored_changes(evidence)
    changes = list(wanted)
    if own_only:
        ours = {_database(change.path) for change, trail in wanted.items() if trail.ours}
        changes = [change for change in changes if _database(change.path) in ours]

    left_alone: dict[str, Why] = dict.fromkeys(not_covered(evidence), "not covered")
    for why, rule in _RULES:
        spared = rule(evidence, changes)
        left_alone |= dict.fromkeys(sorted(spared), why)
        changes = [change for change in changes if change.path not in spared]

    theirs = tuple(change.path for change in changes if wanted[change].theirs)
    paths = {change.path for change in changes}
    overwritten = tuple(each for each in evidence.overwritten if each.now.path in paths)
    return Plan(evidence, tuple(changes), left_alone, theirs, overwritten)


def authored_changes(evidence: Evidence) -> dict[Change, Trail]:
    """All that would make the present like the target, each with whose work it would revert."""
    covered = [change for change in evidence.differences if change.is_known(evidence.present, evidence.target)]
    found = trails(evidence.steps, covered)
    for path in moved_work(evidence.steps) & found.keys():
        found[path].theirs = True
    authored = {change: found[change.path] for change in covered}
    for each in evidence.overwritten:
        if not each.is_withheld and each.now.version != each.then.version:
            authored[each.change] = trails(each.steps, [each.change])[each.now.path]
    return authored


def not_covered(evidence: Evidence) -> list[str]:
    """What is known to differ, or may, though one end does not hold it."""
    present, target = evidence.present, evidence.target
    paths = [change.path for change in evidence.differences if not change.is_known(present, target)]
    paths += [each.now.path for each in evidence.overwritten if each.is_withheld]
    paths += evidence.disk.touched
    copied = {each.now.path for each in evidence.overwritten if not each.is_withheld}
    return sorted({evidence.disk.in_repository.get(path, path) for path in paths if path not in copied})


def _in_repositories(evidence: Evidence, changes: Sequence[Change]) -> Collection[str]:
    """Snapshots of format 1 may hold a repository's own data."""
    return {change.path for change in changes if change.path in evidence.disk.in_repository}


def _last_copies(evidence: Evidence, changes: Sequence[Change]) -> Collection[str]:
    """Files that came from one that the restore cannot bring back: ignored, too large, or outside the project."""
    coming_back = {change.new.blob for change in changes if change.new}
    going = {change.old.blob for change in changes if change.old}
    suspects = last_copies(evidence.steps)
    # A file that comes back with no twin going may have been moved and then edited, which explains an old inode.
    if not any(change.new and not change.old and change.new.blob not in going for change in changes):
        suspects.update(evidence.disk.moved_in)
    return {each.path for each in changes if each.path in suspects and each.old and each.old.blob not in coming_back}


def _split_databases(evidence: Evidence, changes: Sequence[Change]) -> Collection[str]:
    """A database and its side files move together or not at all."""
    moving = {change.path for change in changes}
    stuck = {change.path for change in evidence.differences if change.path not in moving}
    stuck.update(_blocked(evidence, changes))

    def stays(path: str) -> bool:
        left_out = path in evidence.present.left_out or path in evidence.target.left_out
        return path in stuck or (left_out and path not in moving)

    families = defaultdict(list)
    for path in moving:
        families[_database(path)].append(path)
    return {
        path
        for database, paths in families.items()
        for path in paths
        if any(stays(member) for ending in ("", *_SIDE_FILES) if (member := database + ending) != path)
    }


def _blocked(evidence: Evidence, changes: Sequence[Change]) -> Collection[str]:
    going = {change.path for change in changes if change.new is None}
    return {each.path for each in changes if not going.issuperset(evidence.disk.in_the_way.get(each.path, ()))}


def _database(path: str) -> str:
    """The database of a side file, and any other file itself."""
    return next((path.removesuffix(ending) for ending in _SIDE_FILES if path.endswith(ending)), path)


# Each sees the changes that those before it have left.
_RULES: Sequence[tuple[Why, Callable[[Evidence, Sequence[Change]], Collection[str]]]] = (
    ("repository", _in_repositories),
    ("last copy", _last_copies),
    ("database", _split_databases),
    ("blocked", _blocked),
)
