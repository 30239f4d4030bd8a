"""Stopping a run at a limit."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from playfilo.agent.events import EndReason
from playfilo.errors import PlayfiloError


class LimitReached(PlayfiloError):
    """The run stopped with all its steps recorded, and the session can go on."""

    def __init__(self, message: str = "", reason: EndReason = "max_steps") -> None:
        super().__init__(message)
        self.reason = reason


@asynccontextmanager
async def time_limit(seconds: float | None, timed_from: float | None) -> AsyncIterator[asyncio.Timeout]:
    """It cancels the work as an abort does, which ends the commands and records what there is. 0 is no limit."""
    used = 0 if timed_from is None else time.monotonic() - timed_from
    try:
        async with asyncio.timeout(seconds - used if seconds else None) as clock:
            yield clock
    except TimeoutError:
        if not clock.expired():
            raise
        raise LimitReached(
            f"Stopped at the time limit of {seconds:g} s. A new prompt goes on from here.", "timeout"
        ) from None
