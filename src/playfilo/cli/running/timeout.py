"""`--timeout` without the app is one deadline. The run keeps it itself; this is for what can hang before and after."""

import os
import signal
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn

import click

from playfilo.cli.output import complain
from playfilo.errors import PlayfiloError

if TYPE_CHECKING:
    from playfilo.events import Event

_LONGEST = 365 * 24 * 3600
_GRACE = 10
"""Seconds: enough to end a run's commands and to close its session."""


def seconds(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value <= _LONGEST:  # FloatRange lets `nan` pass.
        raise click.BadParameter("Give a number of seconds above 0 and up to a year, or leave it out.")
    return value


@dataclass(frozen=True)
class Deadline:
    limit: float | None
    began: float = field(default_factory=time.monotonic)

    @contextmanager
    def while_reading(self) -> Iterator[None]:
        """A job runner often leaves stdin open, and never writes to it."""

        def give_up(*_: object) -> NoReturn:
            raise PlayfiloError(self._stopped("waiting for piped input. If there is none, add </dev/null"))

        before = signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, self._left() or 0)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)

    @asynccontextmanager
    async def until_the_run_starts(
        self, listener: Callable[["Event"], None]
    ) -> AsyncIterator[Callable[["Event"], None]]:
        """Gives the listener to open the agent with."""
        import asyncio

        from playfilo.events import AgentStart

        def on_event(event: "Event") -> None:
            if isinstance(event, AgentStart) and not clock.expired():
                clock.reschedule(None)
            listener(event)

        try:
            async with asyncio.timeout(self._left()) as clock:
                yield on_event
        except TimeoutError:
            if not clock.expired():
                raise
            raise PlayfiloError(
                self._stopped("before the model was asked. An extension or an MCP server may be slow")
            ) from None

    def exit_if_stuck(self) -> None:
        """The last resort, for code that blocks or that hangs as the agent closes. Each step so far is committed."""

        def give_up() -> None:
            try:
                complain(self._stopped("by force. An extension or an MCP server may be stuck"))
            finally:
                os._exit(1)

        if left := self._left():
            timer = threading.Timer(left + _GRACE, give_up)
            timer.daemon = True
            timer.start()

    def _left(self) -> float | None:
        """Never 0, which a timer takes for no limit."""
        return self.limit and max(self.began + self.limit - time.monotonic(), 0.001)

    def _stopped(self, how: str) -> str:
        return f"Stopped at the time limit of {self.limit:g} s, {how}."
