"""Taking snapshots and private copies off the event loop, in the order asked for, and tying them to nodes."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from playfilo.session.services import SessionServices
from playfilo.session.session import Session
from playfilo.store import forgotten, snapshots
from playfilo.store.base import StoreError
from playfilo.store.snapshots import BY_TOOLS, Mark, Moment
from playfilo.workspace.copies import Copy
from playfilo.workspace.project import work_tree_of
from playfilo.workspace.snapshot import HoldsSecret, Snapshot, SnapshotError
from playfilo.workspace.workspace import Workspace

Label = tuple[str | None, Moment]
"""The node that gets a snapshot, if any, and when it was taken."""

_BESIDE_A_STORE = ("", "-wal", "-shm", "-journal", "-backups")


@dataclass(frozen=True)
class DiskReader:
    """Knows what to leave out without asking the store, so any thread may use it."""

    workspace: Workspace
    holds_secret: HoldsSecret | None
    ours: Collection[Path]

    def snapshot(self) -> Snapshot:
        return self.workspace.snapshot(self.holds_secret, self.ours)

    def copy(self, path: str) -> Copy:
        return self.workspace.copy(path, self.holds_secret)


class SnapshotRecorder:
    def __init__(self, services: SessionServices, workspace: Workspace | None = None) -> None:
        root = work_tree_of(services.cwd)
        self.workspace = workspace or Workspace(services.config, root, services.cwd, services.store.location)
        self.enabled = services.persistent and self.workspace.settings.enabled
        self._services = services
        self._last: asyncio.Task[Snapshot | SnapshotError] | None = None
        self._outbox: list[Mark] = []
        self._failing = False

    def take(self, session: Session, *labels: Label) -> asyncio.Future[Snapshot | SnapshotError]:
        """Begin a snapshot, to be marked once for each label. It goes on even if the wait for it is cancelled."""
        self._last = asyncio.create_task(self._take(self._last, session.info.id, session.info.file, labels))
        return asyncio.shield(self._last)

    async def copy(self, session: Session, path: str, moment: Moment) -> None:
        try:
            copy = await asyncio.to_thread(self.disk_reader(session.info.file).copy, path)
        except SnapshotError as error:
            self._services.warn(f"The change to {self.workspace.from_cwd(path)} cannot be restored. {error}")
        else:
            self.mark(Mark(session.info.id, None, copy.id, moment))

    def disk_reader(self, session_file: str | None) -> DiskReader:
        store = self._services.store
        if forgotten.refresh(store) is None:
            self._failing = True  # The session has warned of the store.
            raise SnapshotError("Snapshots wait for the store, which knows what secrets they must leave out.")
        ours = [Path(store.location + ending) for ending in _BESIDE_A_STORE]
        ours += [Path(session_file)] if session_file else []
        return DiskReader(self.workspace, store.redactor.holds if store.redactor.has_secrets else None, ours)

    def mark(self, *marks: Mark) -> None:
        """What a failing store misses is written with the next mark. The session has warned of the failure."""
        self._outbox += marks
        with suppress(StoreError):
            if self._outbox:
                snapshots.add(self._services.store, self._outbox)
                self._outbox = []

    def note_writes(self, session: Session, files: Collection[str]) -> None:
        with suppress(StoreError):
            snapshots.add_writes(self._services.store, session.info.id, files)

    async def settled(self) -> None:
        if self._last:
            await asyncio.shield(self._last)
        self.mark()

    async def _take(
        self,
        previous: asyncio.Task[Snapshot | SnapshotError] | None,
        session_id: str,
        session_file: str | None,
        labels: Sequence[Label],
    ) -> Snapshot | SnapshotError:
        if previous:
            await asyncio.wait([previous])
        try:
            snapshot = await asyncio.to_thread(self.disk_reader(session_file).snapshot)
        except SnapshotError as error:
            if not self._failing:
                self._services.warn(f"Changes to files cannot be restored. {error}")
            self._failing = True
            self.mark(*(Mark(session_id, node, None, moment) for node, moment in labels))
            return error
        if labels:
            if self._failing and labels[0][1] in BY_TOOLS:  # With no snapshot from before, the changes may be anyone's.
                self.mark(Mark(session_id, None, snapshot.id, "idle"))
            self._failing = False
            self.mark(*(Mark(session_id, node, snapshot.id, moment) for node, moment in labels))
        for gap in self.workspace.new_gaps(snapshot):
            self._services.warn(gap)
        return snapshot
