"""One thing at a time: a run, a compaction or a move of the head has the agent to itself."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from playfilo.agent.runtime import Runtime
from playfilo.errors import UsageError

T = TypeVar("T")


class Turns:
    def __init__(self, runtime: Runtime) -> None:
        self.is_closed = False
        self._runtime = runtime
        self._task: asyncio.Task[Any] | None = None
        self._lock = asyncio.Lock()
        self._holder: asyncio.Task[Any] | None = None

    @property
    def is_running(self) -> bool:
        return self._task is not None and not self._task.done()

    async def occupy(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Run work that `stop` can end, and then return `None`."""
        if self.is_running or self.is_closed or self._is_inside:
            work.close()
            raise UsageError("The agent is closed." if self.is_closed else "The agent is busy: steer it, or follow up.")

        async def in_turn() -> T:
            async with self._in_turn():
                return await work

        self._task = task = asyncio.create_task(in_turn())
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            await self.stop()
            raise
        finally:
            if task.done():
                work.close()
                if not task.cancelled():
                    task.exception()  # Or asyncio would log a failure that came just as the caller was cancelled.
        return None if task.cancelled() else task.result()

    async def stop(self) -> None:
        await asyncio.sleep(0)  # A prompt that was only just given gets to record its message.
        if task := self._task:
            if not task.cancelling():  # A second cancel would cut short the ending of a tool's processes.
                task.cancel()
            await (asyncio.sleep(0) if task is asyncio.current_task() else asyncio.wait([task]))

    async def wait(self) -> None:
        if self._is_inside:
            raise UsageError("A hook or a tool cannot wait for the run that it is part of.")
        if self._task:
            await asyncio.wait([self._task])

    def require_outside(self) -> None:
        if self._is_inside:
            raise UsageError("A hook cannot move the session in the middle of a run or a move. Use a command.")

    @asynccontextmanager
    async def stopped(self) -> AsyncIterator[None]:
        self.require_outside()
        await self.stop()
        async with self._in_turn():
            self._runtime.record_asides()  # They belong where the head is now.
            yield

    @property
    def _is_inside(self) -> bool:
        """Whether the caller is a hook or a tool inside a run or a move, which would wait for itself."""
        return (task := asyncio.current_task()) is self._holder or task in self._runtime.inner_tasks

    @asynccontextmanager
    async def _in_turn(self) -> AsyncIterator[None]:
        async with self._lock:
            self._holder = asyncio.current_task()
            try:
                yield
            finally:
                self._holder = None
