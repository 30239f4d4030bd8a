"""`--timeout`. A run keeps its own time. Here is the same limit for what can hang before there is a run."""

import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, NoReturn

import click

from playfilo.errors import PlayfiloError

if TYPE_CHECKING:
    from playfilo.events import Event

_LONGEST = 365 * 24 * 3600


def seconds(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value <= _LONGEST:  # FloatRange lets `nan` pass.
        raise click.BadParameter("Give a number of seconds above 0 and up to a year, or leave it out.")
    return value


@contextmanager
def while_reading(limit: float | None) -> Iterator[None]:
    """A job runner often leaves stdin open, and never writes to it."""

    def give_up(*_: object) -> NoReturn:
        raise PlayfiloError(
            f"Stopped at the time limit of {limit:g} s, waiting for piped input. If there is none, add </dev/null."
        )

    before = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, limit or 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@asynccontextmanager
async def until_the_run_starts(
    limit: float | None, listener: Callable[["Event"], None]
) -> AsyncIterator[Callable[["Event"], None]]:
    """Gives the listener to open the agent with."""
    import asyncio

    from playfilo.events import AgentStart

    def on_event(event: "Event") -> None:
        if isinstance(event, AgentStart) and not clock.expired():
            clock.reschedule(None)
        listener(event)

    try:
        async with asyncio.timeout(limit) as clock:
            yield on_event
    except TimeoutError:
        if not clock.expired():
            raise
        raise PlayfiloError(
            f"Stopped at the time limit of {limit:g} s, before the model was asked. "
            "An extension or an MCP server may be slow."
        ) from None
