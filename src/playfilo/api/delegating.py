"""The part of `Agent` that runs work on branches of its own."""

import asyncio
import typing
from collections.abc import Sequence

from playfilo.agent.batch import CURRENT_CALL
from playfilo.agent.events import TaskInfo
from playfilo.agent.limits import LimitReached, time_limit
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.api.state import AgentState
from playfilo.api.turns import Turns
from playfilo.errors import UsageError
from playfilo.extensions.commands import expand
from playfilo.history.messages import Image, Text, UserMessage
from playfilo.tasks import wording
from playfilo.tasks.adoption import adopt_by_hand
from playfilo.tasks.assignment import Assignment, TaskContext, TaskFiles
from playfilo.tasks.attempts import start_attempts
from playfilo.tasks.runner import Runner
from playfilo.tasks.task import Task
from playfilo.travel.files import FileMove


class AgentTasks(AgentState):
    def __init__(self, runtime: Runtime, runner: Runner) -> None:
        super().__init__(runtime)
        self._turns = Turns(runtime)
        self._runner = runner
        self._beside: set[asyncio.Task[None]] = set()

    async def delegate(
        self,
        tasks: str | Sequence[str],
        *,
        files: TaskFiles = "read",
        context: TaskContext = "inherit",
        agent: str | None = None,
    ) -> list[TaskInfo]:
        """Run tasks as the tool `delegate` does, also while the agent works. Nothing enters this conversation."""
        for name, value, kind in (("files", files, TaskFiles), ("context", context, TaskContext)):
            if value not in typing.get_args(kind):
                raise UsageError(f"{name} must be {' or '.join(typing.get_args(kind))}, not {value!r}.")
        texts = [tasks] if isinstance(tasks, str) else tasks
        return await self._run_beside(self._runner.assignments(texts, files, context, agent), at_once=False)

    async def btw(self, question: str, images: Sequence[Image] = ()) -> TaskInfo | None:
        """Ask on a side branch, also while the agent works. `None` if it was aborted before it began."""
        message = self._message(question, images)
        asking = Assignment("side question", message, wording.SIDE_QUESTION, self._runtime.model)
        return next(iter(await self._run_beside([asking], at_once=True)), None)

    async def attempt(
        self,
        text: str,
        images: Sequence[Image] = (),
        *,
        n: int | None = None,
        models: Sequence[str] = (),
        check: str | None = None,
    ) -> list[TaskInfo]:
        """Try a prompt `n` times, each with its own files, and run `check` in each. `adopt` takes one.

        By default `n` is 3, or with several models their number.
        """
        message, started = self._message(text, images), list[Task]()

        async def work() -> None:
            names = [models] if isinstance(models, str) else models
            started.extend(await start_attempts(self._runner, message, n, names, check))
            try:
                async with time_limit(self._runtime.limits.seconds, self._runtime.timed_from):
                    await self._runner.finish(started)
            except LimitReached:  # Those that have ended can still be adopted.
                self._runtime.dispatcher.warn("The attempts that had not ended were stopped at the time limit.")

        await self._turns.occupy(work())
        return [task.info for task in started]

    async def adopt(self, node: str, *, conversation: bool = False) -> FileMove:
        """Merge what a task changed into the project, and with `conversation` go on from the task's node.

        It stops the run first. On a conflict it raises `MergeConflict`, and nothing has changed.
        """
        async with self._turns.stopped():
            return await adopt_by_hand(self._runtime, node, conversation=conversation)

    def _message(self, text: str, images: Sequence[Image]) -> UserMessage:
        if not (text.strip() or images):
            raise UsageError("The message is empty.")
        return UserMessage((Text(expand(self._runtime.resources, text)), *images))

    async def _run_beside(self, assignments: Sequence[Assignment], *, at_once: bool) -> list[TaskInfo]:
        if self._turns.is_closed:
            raise UsageError("The agent is closed.")
        # From inside a tool, they count against the limits of that tool's run.
        run, call = CURRENT_CALL.get((None, None))
        if not (run and run.runtime is self._runtime and self._turns.is_running):
            run, call = Run.of(self._runtime), None
        started: list[Task] = []

        async def work() -> None:
            started.extend(await self._runner.start(run, assignments, call.id if call else None))
            await self._runner.finish(started, at_once=at_once)

        self._beside.add(working := asyncio.create_task(work()))
        try:
            await asyncio.wait([working])
        finally:
            await _stop([working])
            self._beside.discard(working)
        if not working.cancelled():
            working.result()
        return [task.info for task in started]

    async def _stop_tasks(self) -> None:
        await _stop([*self._beside])


async def _stop(tasks: Sequence[asyncio.Task[None]]) -> None:
    if running := [task for task in tasks if not task.done()]:
        for task in running:
            if not task.cancelling():  # A second cancel would cut short the ending of its processes.
                task.cancel()
        await asyncio.wait(running)
