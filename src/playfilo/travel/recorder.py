"""Taking snapshots off the event loop, in the order asked for, and tying them to nodes."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from playfilo.redaction.masks import MIN_KEY_LENGTH
from playfilo.session.services import SessionServices
from playfilo.session.session import Session
from playfilo.store import snapshots
from playfilo.store.base import StoreError
from playfilo.store.snapshots import BY_TOOLS, Mark, Moment
from playfilo.workspace.project import work_tree_of
from playfilo.workspace.snapshot import HoldsSecret, Snapshot, SnapshotError
from playfilo.workspace.workspace import Workspace

Label = tuple[str | None, Moment]
"""The node that gets a snapshot, if any, and when it was taken."""

_BESIDE_A_STORE = ("", "-wal", "-shm", "-journal", "-backups")


class SnapshotRecorder:
    def __init__(self, services: SessionServices) -> None:
        self.workspace = Workspace(services.config, work_tree_of(services.cwd), services.cwd, services.store.location)
        self.enabled = services.persistent and self.workspace.settings.enabled
        self._services = services
        self._last: asyncio.Task[str | SnapshotError] | None = None
        self._outbox: list[Mark] = []
        self._failing = False

    def take(self, session: Session, *labels: Label) -> asyncio.Future[str | SnapshotError]:
        """Begin a snapshot, to be marked once for each label. It goes on even if the wait for it is cancelled."""
        self._last = asyncio.create_task(self._take(self._last, session.info.id, session.info.file, labels))
        return asyncio.shield(self._last)

    def take_snapshot(self, session_file: str | None) -> Callable[[], Snapshot]:
        """A function that takes a snapshot, and that any thread may call."""
        ours = [Path(self._services.store.location + ending) for ending in _BESIDE_A_STORE]
        ours += [Path(session_file)] if session_file else []
        return partial(self.workspace.snapshot, self._secret_test(), ours)

    def mark(self, *marks: Mark) -> None:
        """What a failing store misses is written with the next mark. The session has warned of the failure."""
        self._outbox += marks
        with suppress(StoreError):
            if self._outbox:
                snapshots.add(self._services.store, self._outbox)
                self._outbox = []

    async def settled(self) -> None:
        if self._last:
            await asyncio.shield(self._last)
        self.mark()

    async def _take(
        self,
        previous: asyncio.Task[str | SnapshotError] | None,
        session_id: str,
        session_file: str | None,
        labels: Sequence[Label],
    ) -> str | SnapshotError:
        if previous:
            await asyncio.wait([previous])
        try:
            snapshot = await asyncio.to_thread(self.take_snapshot(session_file))
        except SnapshotError as error:
            if not self._failing:
                self._services.warn(f"Changes to files cannot be restored. {error}")
            self._failing = True
            self.mark(*(Mark(session_id, node, None, moment) for node, moment in labels))
            return error
        if self._failing and labels[0][1] in BY_TOOLS:  # With no snapshot from before, the changes may be anyone's.
            self.mark(Mark(session_id, None, snapshot.id, "idle"))
        self._failing = False
        self.mark(*(Mark(session_id, node, snapshot.id, moment) for node, moment in labels))
        for gap in self.workspace.new_gaps(snapshot):
            self._services.warn(gap)
        return snapshot.id

    def _secret_test(self) -> HoldsSecret | None:
        keys = [key.encode(errors="surrogateescape") for key in self._services.keys if len(key) >= MIN_KEY_LENGTH]
        forgotten = self._services.forgotten.refresh(self._services.store)
        if not self._services.forgotten.was_read:
            self._failing = True  # The session has warned of the store.
            raise SnapshotError("Snapshots wait for the store, which knows what secrets they must leave out.")
        if not (keys or forgotten):
            return None
        return lambda content: any(key in content for key in keys) or forgotten.holds(content)
