"""The snapshots around the calls of one reply.

A *span* is the time between two snapshots in which the model's tools may write. What changes in it is the model's.
It opens when the first writing call starts, and closes for a wait for the user and after the last result.
"""

import asyncio

from playfilo.session.session import Session
from playfilo.travel.recorder import SnapshotRecorder


class Batch:
    def __init__(self, recorder: SnapshotRecorder, session: Session) -> None:
        self.is_writing = False
        """Whether a call that may write is running."""
        self._recorder = recorder
        self._session = session
        self._reply = session.info.head
        self._has_opened = False
        self._is_open = False
        self._turn = asyncio.Lock()

    async def open_span(self) -> None:
        async with self._turn:
            if self._is_open:
                return
            if self._has_opened:
                await self._recorder.take(self._session, (None, "after wait"))
            else:
                await self._begin()
            self._has_opened = self._is_open = True

    async def close_span(self) -> None:
        async with self._turn:  # Calls that only read wait side by side, and each must wait for the snapshot.
            if self._is_open:
                self._is_open = False
                await self._recorder.take(self._session, (None, "before wait"))

    async def end(self) -> None:
        """The last result is the head, and gets the files."""
        head = self._session.info.head
        if self._is_open:
            await self._recorder.take(self._session, (head, "after tools"))
        elif self._has_opened:
            await self._recorder.take(self._session, (None, "after wait"), (head, "after tools"))

    async def _begin(self) -> None:
        taking = self._recorder.take(self._session, (self._reply, "before tools"))
        try:
            await taking
        except asyncio.CancelledError:  # No tool has run, so there is nothing to wait for.
            self._recorder.take(self._session, (None, "after wait"), (None, "after tools"))
            raise
