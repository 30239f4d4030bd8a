"""Running to the end without the terminal app."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Coroutine, Sequence
from typing import Any

import click

from playfilo import Agent
from playfilo.cli.main import INTERRUPTED
from playfilo.cli.output import show, show_json, tell
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Image

_PATIENCE = 3
"""Seconds: enough to end a tool's processes."""


def run_until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Ctrl-C, SIGTERM and a hang-up all cancel the work, which ends its tools and closes its session."""

    async def guarded() -> None:
        task, first_signal = asyncio.create_task(work), None

        def on_signal() -> None:
            nonlocal first_signal
            if first_signal is None:
                first_signal = time.monotonic()
                task.cancel()
            elif time.monotonic() - first_signal > _PATIENCE:  # An extension is stuck. All else is committed.
                os._exit(INTERRUPTED)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # As under nohup.
                asyncio.get_running_loop().add_signal_handler(number, on_signal)
        await task

    try:
        asyncio.run(guarded())
    except asyncio.CancelledError:
        raise click.Abort from None


async def print_answer(
    agent: Agent, text: str, images: Sequence[Image], schema: JsonObject | None = None, *, resumable: bool = True
) -> None:
    try:
        if schema is not None:
            show_json(await agent.prompt(text, images, output=schema))
            return
        reply = await agent.prompt(text, images)
    except asyncio.CancelledError:
        if agent.session_file and resumable:
            tell("Interrupted. `playfilo -c` goes on from here.")
        raise
    if reply.stop_reason == "aborted":
        raise click.Abort
    if reply.text:
        show(reply.text)


async def ask_on_terminal(question: str, choices: Sequence[str]) -> str | None:
    tell(f"{question} [{'/'.join(choices)}]" if choices else question, bold=True)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    answer = sys.stdin.readline().strip()
    if not (answer and choices):
        return answer or None
    return next((choice for choice in choices if choice.lower().startswith(answer.lower())), None)
