"""`rewind`."""

import asyncio
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click

from playfilo.api.opening import open_agent
from playfilo.cli.options import open_view, store_option
from playfilo.cli.output import show
from playfilo.cli.running.progress import report_notices
from playfilo.history.describe import preview, speaker
from playfilo.history.nodes import short
from playfilo.memory.view import resolve, resolve_target

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@click.command("rewind")
@click.argument("node")
@click.option("--files", is_flag=True, help="Also put the project's files back as they were there.")
@click.option("--files-only", is_flag=True, help="Put the files back, and leave the conversation where it is.")
@click.option("--session", metavar="SESSION", help="A file or an id. Default: this work tree's latest.")
@store_option
def rewind_command(node: str, files: bool, files_only: bool, session: str | None, store: str | None) -> None:
    """Move a session's head to NODE. Nothing is lost: what came after stays in the graph."""

    async def rewind(until_told: ExitStack) -> None:
        async with open_agent(
            session=session, continue_latest=not session, store=store, discover=False, on_event=report_notices
        ) as agent:
            left, target = agent.head, agent.history.node(node)
            until_told.enter_context(_signals_put_off())
            moved = await agent.rewind(target.id, files=files or files_only, conversation=not files_only)
        if not files_only:
            back = f"playfilo rewind {short(moved.way_back or left)}{' --files' * bool(moved.restored)}"
            does = "brings back both the conversation and the files" if moved.restored else "goes back"
            show(f"HEAD is at [{short(target.id)}] {speaker(target)}: {preview(target, 60)}")
            show("`playfilo -c` goes on from there" + (f", and `{back}` {does}." if left else "."))
        if moved.summary:
            show(moved.summary)

    if not session:  # Opening a session leaves a trace, which a mistyped node should not.
        with open_view(store) as view:
            (resolve if files_only else resolve_target)(view, node)
    with asyncio.Runner() as runner, ExitStack() as until_told:
        runner.run(rewind(until_told))


@contextmanager
def _signals_put_off() -> Iterator[None]:
    """Once begun, a rewind ends and prints the way back. Then the exit code tells of the first signal."""
    received: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in _ENDING}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        sys.exit(128 + received[0])
