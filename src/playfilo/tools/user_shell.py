"""A shell command that the user runs, and that the model then sees."""

import asyncio
from collections.abc import Callable

from playfilo.api.agent import Agent
from playfilo.history.jsontext import JsonObject
from playfilo.session.services import now
from playfilo.tools.bash import run_shell

_CANCELLED_TAIL = 20_000


async def run_user_shell(
    agent: Agent, command: str, on_output: Callable[[str], object], *, in_context: bool = True
) -> JsonObject:
    """Returns Pi's `bashExecution` message. Cancelling ends the command, which is recorded all the same."""
    runtime, seen = agent._runtime, ""

    def progress(text: str) -> None:
        nonlocal seen
        seen = (seen + text)[-_CANCELLED_TAIL:]
        on_output(text)

    def record(**outcome: object) -> JsonObject:
        fields = {"role": "bashExecution", "command": command, **outcome, "excludeFromContext": not in_context or None}
        message = {key: value for key, value in fields.items() if value is not None} | {"timestamp": now()}
        runtime.asides.append(message)
        if not agent.is_running:
            runtime.record_asides()
        return message

    try:
        done = await run_shell(command, runtime.tool_context(progress))
    except asyncio.CancelledError:
        record(output=seen, cancelled=True, truncated=len(seen) == _CANCELLED_TAIL)
        raise
    kept = str(done.full_output_path) if done.full_output_path else None
    return record(
        output=done.output, exitCode=done.exit_code, cancelled=False, truncated=done.truncated, fullOutputPath=kept
    )
