"""A shell command that the user runs, and that the model then sees."""

import asyncio
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from playfilo.agent.runtime import Runtime
from playfilo.history.jsontext import JsonObject
from playfilo.session import opening
from playfilo.session.services import now
from playfilo.session.session import Session
from playfilo.tools.bash import ShellOutcome, run_shell

_CANCELLED_TAIL = 20_000


@dataclass(frozen=True)
class ShellResult:
    output: str
    """The end of stdout and stderr together, with secrets masked."""
    exit_code: int | None
    truncated: bool
    full_output_path: Path | None


def shell_message(command: str, done: ShellOutcome, *, cancelled: bool = False, in_context: bool = True) -> JsonObject:
    fields = {
        "role": "bashExecution",
        "command": command,
        "output": done.output,
        "exitCode": done.exit_code,
        "cancelled": cancelled,
        "truncated": done.truncated,
        "fullOutputPath": done.full_output_path and str(done.full_output_path),
        "excludeFromContext": not in_context or None,
        "timestamp": now(),
    }
    return {key: value for key, value in fields.items() if value is not None}


class UserShell:
    """A command's result goes to the session that started it, even if the agent has since left that."""

    def __init__(self, runtime: Runtime, is_busy: Callable[[], bool]) -> None:
        self._runtime = runtime
        self._is_busy = is_busy
        self._running: set[asyncio.Task[ShellResult]] = set()

    async def run(self, command: str, on_output: Callable[[str], object] | None, *, in_context: bool) -> ShellResult:
        """Cancelling ends the command, which is recorded all the same."""
        task = asyncio.create_task(self._run(self._runtime.session, command, on_output, in_context))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await task

    async def close(self) -> None:
        for task in self._running:
            if not task.cancelling():  # A second cancel would cut short the ending of its processes.
                task.cancel()
        if self._running:
            await asyncio.wait(self._running)

    async def _run(
        self, session: Session, command: str, on_output: Callable[[str], object] | None, in_context: bool
    ) -> ShellResult:
        seen = ""

        def progress(text: str) -> None:
            nonlocal seen
            seen = (seen + text)[-_CANCELLED_TAIL:]
            if on_output:
                on_output(text)

        try:
            done = await run_shell(command, self._runtime.tool_context(progress), may_become_job=in_context)
        except asyncio.CancelledError:
            cut_short = ShellOutcome(seen, None, truncated=len(seen) == _CANCELLED_TAIL)
            self._record(session, shell_message(command, cut_short, cancelled=True, in_context=in_context))
            raise
        self._record(session, shell_message(command, done, in_context=in_context))
        return ShellResult(done.output, done.exit_code, done.truncated, done.full_output_path)

    def _record(self, began_in: Session, message: JsonObject) -> None:
        runtime, services = self._runtime, self._runtime.services
        if began_in.info.id == runtime.session.info.id:
            runtime.asides.append(message)
            if not self._is_busy():
                runtime.record_asides()
            return
        # Leaving a session gave up its lock and its file. One that is only in memory had neither.
        reopened = closing(opening.resume(services, began_in.info)) if services.persistent else nullcontext(began_in)
        with reopened as session:
            update = session.begin_update()
            update.append("message", message=message)
            session.apply(update)
