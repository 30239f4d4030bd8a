"""One prompt, tried several ways."""

from collections.abc import Sequence
from dataclasses import replace

from playfilo.agent.hooks import BeforeRun
from playfilo.agent.prompt import set_the_scene
from playfilo.agent.run import Run
from playfilo.errors import UsageError
from playfilo.history.messages import Text, UserMessage
from playfilo.tasks.assignment import Assignment
from playfilo.tasks.runner import Runner
from playfilo.tasks.task import Task

DEFAULT_ATTEMPTS = 3


async def start_attempts(
    runner: Runner, message: UserMessage, number: int | None, names: Sequence[str], check: str | None
) -> list[Task]:
    """The models take turns. An attempt is told nothing of the others, so that it can become the conversation."""
    runtime = runner.runtime
    if number is None:
        number = len(names) if names[1:] else DEFAULT_ATTEMPTS
    runner.check_number(number, "attempt")
    if number < len(names):
        raise UsageError(f"{len(names)} models need at least as many attempts, not {number}.")
    if check is not None and not check.strip():
        raise UsageError("The check is empty. Give a command, or leave it out.")
    models = [runtime.connect(name) for name in names] or [runtime.model]
    wanted = await runtime.dispatcher.hook(BeforeRun(message.text, runtime.system_prompt(runtime.tools)))
    message = replace(message, content=(Text(wanted.text), *message.content[1:]))
    run = Run.of(runtime, wanted.system_prompt)
    runtime.record_settings()
    await set_the_scene(run, [])
    return await runner.start(
        run,
        [
            Assignment(f"attempt {index + 1}", message, "", models[index % len(models)], "own", check=check)
            for index in range(number)
        ],
    )
