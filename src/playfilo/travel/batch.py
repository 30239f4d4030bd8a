"""The snapshots around the calls of one reply.

A *span* is the time between two snapshots. What changes in one where tools may write is the model's. Such a span opens
when the first writing call starts, and closes for a wait for the user and after the last result.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from playfilo.session.session import Session
from playfilo.store.snapshots import ANY_FILE
from playfilo.travel.recorder import Label, SnapshotRecorder
from playfilo.workspace.snapshot import Snapshot, SnapshotError


class Batch:
    def __init__(self, recorder: SnapshotRecorder, session: Session) -> None:
        self._recorder = recorder
        self._session = session
        self._reply = session.info.head
        self._opening: Snapshot | SnapshotError | None = None
        """The snapshot at the start of the latest span."""
        self._is_open = False
        self._writers = 0
        self._written: set[str] = set()
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def writing(self, file: Path | None) -> AsyncIterator[bool]:
        await self._open_span()
        workspace = self._recorder.workspace
        path = file and workspace.inside(file)
        copied = path if path and await self._is_left_out(path) else None
        if copied:
            await self._recorder.copy(self._session, copied, "before write")
        self._writers += 1
        try:
            yield copied is not None
        finally:
            self._writers -= 1
            self._note_write(workspace.digest(path) if path else ANY_FILE)
            if copied:
                await self._recorder.copy(self._session, copied, "after write")

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        async with self._turn:  # Calls that only read wait side by side, and each must wait for the snapshot.
            if self._is_open:
                self._is_open = False
                await self._recorder.take(self._session, (None, "before wait"))
        try:
            yield
        finally:
            if self._writers:  # The tool itself has asked.
                await self._open_span()

    async def end(self) -> None:
        """The last result is the head, and gets the files."""
        head = self._session.info.head
        if self._is_open:
            await self._recorder.take(self._session, (head, "after tools"))
        elif self._opening:
            await self._recorder.take(self._session, (None, "after wait"), (head, "after tools"))

    async def _open_span(self) -> None:
        async with self._turn:
            if self._is_open:
                return
            label: Label = (None, "after wait") if self._opening else (self._reply, "before tools")
            try:
                self._opening = await self._recorder.take(self._session, label)
            except asyncio.CancelledError:
                if not self._opening:  # No tool has run, so there is nothing to wait for.
                    self._recorder.take(self._session, (None, "after wait"), (None, "after tools"))
                raise
            self._is_open, self._written = True, set()

    async def _is_left_out(self, path: str) -> bool:
        opening = self._opening
        return isinstance(opening, Snapshot) and await asyncio.to_thread(
            self._recorder.workspace.needs_copy, opening, path
        )

    def _note_write(self, file: str) -> None:
        """A span with no row may have changed any file, so one that only ran commands needs none."""
        if file not in self._written:
            unsaid = {file} | ({ANY_FILE} if self._written == {ANY_FILE} else set())
            self._written.add(file)
            if self._written != {ANY_FILE}:
                self._recorder.note_writes(self._session, unsaid)
