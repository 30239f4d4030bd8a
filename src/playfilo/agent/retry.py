"""Asking again when a request fails for a reason that may pass."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from playfilo.agent.events import RetryEnd, RetryStart
from playfilo.agent.run import Run
from playfilo.agent.runtime import RetrySettings
from playfilo.history.messages import AssistantMessage, Usage, total_usage
from playfilo.llm.model import ModelError
from playfilo.text import count

_LONGEST_BACKOFF = 60


async def with_retries(run: Run, attempt: Callable[[], Awaitable[AssistantMessage]]) -> AssistantMessage:
    """The run is charged for each attempt."""
    runtime = run.runtime
    emit, provider, retries = runtime.dispatcher.emit, runtime.model.info.provider, 0
    outcome: str | None = "aborted"
    wasted: Usage | None = None
    try:
        while True:
            while (pause := runtime.paused_until.get(provider, 0) - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            try:
                reply, outcome = await attempt(), None
                run.charge(reply.usage)
                return _with_cost_of(wasted, reply)
            except ModelError as error:
                if error.usage:
                    run.charge(error.usage)
                error.usage = wasted = total_usage([wasted, error.usage])
                outcome = str(error)
                seconds = _wait_after(error, retries, runtime.retry)
                if error.rate_limited:
                    until = max(runtime.paused_until.get(provider, 0), time.monotonic() + seconds)
                    runtime.paused_until[provider] = until
            retries += 1
            emit(RetryStart(retries, runtime.retry.attempts, seconds, outcome))
            outcome = "aborted"
            await asyncio.sleep(seconds)
    finally:
        if retries:
            emit(RetryEnd(retries, outcome))


def _with_cost_of(wasted: Usage | None, reply: AssistantMessage) -> AssistantMessage:
    """Only the cost: a reply's tokens also tell how full the context is."""
    if wasted and reply.usage and (both := total_usage([wasted, reply.usage])):
        return replace(reply, usage=replace(reply.usage, cost=both.cost))
    return reply


def _wait_after(error: ModelError, retries: int, settings: RetrySettings) -> float:
    """Raises if there is to be no other attempt."""
    if error.kind != "transient" or not (settings.enabled and settings.attempts):
        raise error
    if retries >= settings.attempts:
        raise ModelError(f"{error} (gave up after {count(retries, 'retry', 'retries')})", usage=error.usage)
    if error.retry_after is None:
        # The jitter keeps a fleet of agents from all coming back at once.
        return float(min(settings.first_wait * 2**retries, _LONGEST_BACKOFF) * random.uniform(0.75, 1))
    if error.retry_after > settings.longest_wait:
        wait = f"it asks for a wait of {error.retry_after:.0f} s, past retry.longest_wait"
        raise ModelError(f"{error} ({wait})", usage=error.usage)
    return error.retry_after
