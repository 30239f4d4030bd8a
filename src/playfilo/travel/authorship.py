"""Whose work a restore would revert, told from the steps that led from its target to the present. Pure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from playfilo.workspace.diff import Change
from playfilo.workspace.snapshot import Version

_EMPTY = Version.of("", b"").blob
_BACKUPS = (".7z", ".bak", ".backup", ".bz2", ".gz", ".old", ".orig", ".tar", ".tgz", ".xz", ".zip", ".zst")


@dataclass(frozen=True)
class Step:
    """From one snapshot of a session to its next."""

    changes: Sequence[Change]
    ours: Collection[str] = ()
    """The paths among them that this session changed."""
    written: Collection[str] = ()
    """Those that `write` or `edit` made, and that are therefore no other file, moved."""
    vanished: Collection[str] = ()
    """Paths that the first snapshot left out, and that were gone at the second."""
    is_restore: bool = False

    @property
    def deleted(self) -> set[str]:
        return {change.path for change in self.changes if change.new is None}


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


def trails(steps: Sequence[Step], restore: Iterable[Change]) -> dict[str, Trail]:
    """`steps` are oldest first, here and below."""
    found = {change.path: Trail(change.new) for change in restore}
    for step in reversed(steps):
        for change in step.changes:
            if (trail := found.get(change.path)) and not trail.arrived:
                trail.step_back(change, ours=change.path in step.ours)
    for trail in found.values():
        trail.theirs |= not trail.arrived  # The session never saw that version, so someone else replaced it.
    return found


def moved_work(steps: Sequence[Step]) -> set[str]:
    """The files that may hold what someone else wrote, and under another name."""
    theirs: set[str] = set()
    moved = _Contents()
    seen: set[tuple[str, Version | None]] = set()
    for step in steps:
        moved.advance(step)
        for change in step.changes if not step.is_restore else ():
            if change.path in step.ours and (change.path in theirs or change.path in moved.holders):
                moved.add(_heirs(change, step, moved.latest))
            elif change.path not in step.ours and change.new and (change.path, change.new) not in seen:
                theirs.add(change.path)
        seen.update((change.path, version) for change in step.changes for version in (change.old, change.new))
        theirs -= step.deleted
        moved.holders -= step.deleted
    return moved.holders


def last_copies(steps: Sequence[Step]) -> set[str]:
    """The files that may be all that is left of one that snapshots left out."""
    copies = _Contents()
    for step in steps:
        copies.advance(step)
        for change in step.changes if not step.is_restore else ():
            if change.path in copies.holders:
                copies.add(_heirs(change, step, copies.latest))
        copies.holders -= step.deleted
        for path in step.vanished:
            namesakes = [each for each, version in copies.latest.items() if version and _name(path) in _name(each)]
            copies.add(namesakes or _unexplained(step))
            # One call packs it up, and a later one deletes it.
            copies.add(each for each, version in copies.latest.items() if version and each.endswith(_BACKUPS))
    return copies.holders


@dataclass
class _Contents:
    """Some contents, followed forward in time from file to file."""

    holders: set[str] = field(default_factory=set)
    latest: dict[str, Version | None] = field(default_factory=dict)
    """Of every file that has changed so far."""
    _blobs: set[str] = field(default_factory=set)

    def advance(self, step: Step) -> None:
        self.latest.update((change.path, change.new) for change in step.changes)
        for change in step.changes if step.is_restore else ():  # It may put them back under an earlier name.
            if change.new and change.new.blob in self._blobs:
                self.holders.add(change.path)
        self.add(change.path for change in step.changes if change.path in self.holders)

    def add(self, paths: Iterable[str]) -> None:
        for path in list(paths):
            self.holders.add(path)
            if (version := self.latest[path]) and version.blob != _EMPTY:
                self._blobs.add(version.blob)


def _heirs(change: Change, step: Step, latest: Mapping[str, Version | None]) -> set[str]:
    """Where a file's old content went: to its exact copies, or else, if it was deleted, into any file of the step."""
    blob = change.old.blob if change.old else None
    among = latest if blob != _EMPTY else {each.path: each.new for each in step.changes}
    copies = {path for path, version in among.items() if version and version.blob == blob} - {change.path}
    if copies or change.new:
        return copies
    return set(_unexplained(step)) or {each.path for each in step.changes if each.old and each.new} - set(step.written)


def _unexplained(step: Step) -> list[str]:
    """The step's new files, but for those that `write` made or that are a known file, moved."""
    known = {change.old.blob for change in step.changes if change.old}
    added = {change.path: change.new.blob for change in step.changes if change.new and not change.old}
    return [path for path, blob in added.items() if blob not in known and path not in step.written]


def _name(path: str) -> str:
    return path.rpartition("/")[2]
