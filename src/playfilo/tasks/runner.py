"""Running several tasks at once, from the present point of one agent."""

import asyncio
from collections.abc import Callable, Sequence

from playfilo.agent.events import TaskInfo
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.agent.tool import Tool
from playfilo.errors import UsageError
from playfilo.history.messages import Text, UserMessage
from playfilo.tasks import wording
from playfilo.tasks.assignment import Assignment, TaskContext, TaskFiles, agent_named, model_for
from playfilo.tasks.folders import Folders
from playfilo.tasks.settings import TaskSettings
from playfilo.tasks.task import Origin, Task
from playfilo.text import count
from playfilo.workspace.snapshot import SnapshotError

ToolMaker = Callable[["Runner"], Sequence[Tool]]


class Runner:
    def __init__(self, runtime: Runtime, settings: TaskSettings, make_tools: ToolMaker, depth: int = 0) -> None:
        """`make_tools` gives the built-in tools of a runner's agent. `depth` is 1 in a task."""
        self.runtime, self.settings, self.depth = runtime, settings, depth
        self.folders = Folders(runtime.services)
        self._make_tools = make_tools
        self._slots = asyncio.Semaphore(settings.at_once)

    def assignments(
        self, texts: Sequence[str], files: TaskFiles, context: TaskContext, agent_name: str | None
    ) -> list[Assignment]:
        if self.depth >= self.settings.depth:
            raise UsageError("You are a task, and cannot start others (tasks.depth). Do the work yourself.")
        if self.depth and files == "own":
            raise UsageError("The tasks of a task can only read.")
        if not all(text.strip() for text in texts):
            raise UsageError("A task is empty. Say what each is to do.")
        self.check_number(len(texts), "task")
        agent = agent_named(self.runtime, agent_name) if agent_name else None
        model = model_for(self.runtime, agent)
        return [
            Assignment(
                f"task {number}",
                UserMessage((Text(text),)),
                wording.task_role(number, len(texts), files, agent),
                model,
                files,
                context,
                agent,
            )
            for number, text in enumerate(texts, 1)
        ]

    def check_number(self, number: int, noun: str) -> None:
        if number not in range(1, (limit := self.settings.per_call) + 1):
            raise UsageError(f"Give from 1 to {count(limit, noun)} at a time (tasks.per_call), not {number:,}.")

    async def start(self, run: Run, assignments: Sequence[Assignment], call_id: str | None = None) -> list[Task]:
        """Each gets its branch, and waits for `finish`."""
        runtime = self.runtime
        runtime.services.redactor.keys.update(key for each in assignments for key in each.model.secrets)
        snapshot = await self._present(needed=any(each.files == "own" for each in assignments))
        if not runtime.session.head:
            runtime.record_settings()
        runtime.session.require_store()
        origin = Origin(
            run,
            runtime.session.path,
            runtime.session.info.id,
            call_id,
            snapshot,
            self.folders,
            lambda inner: self._tools_in(inner, run),
            self.settings.check_seconds,
        )
        return [Task(origin, assignment) for assignment in assignments]

    async def finish(self, tasks: Sequence[Task], *, at_once: bool = False) -> list[TaskInfo]:
        """With `at_once`, they wait for no others. Cancelling stops each, with its processes."""

        async def in_turn(task: Task) -> None:
            async with self._slots:
                await task.run()

        try:
            async with asyncio.TaskGroup() as group:
                for task in tasks:
                    self.runtime.inner_tasks.add(group.create_task(task.run() if at_once else in_turn(task)))
        finally:
            for task in tasks:
                task.stop_unless_ended()
        return [task.info for task in tasks]

    async def _present(self, *, needed: bool) -> str | None:
        try:
            return await self.runtime.files.snapshot(self.runtime.session)
        except SnapshotError as error:
            if needed:
                raise SnapshotError(f"A task's own files are made from a snapshot. {error}") from None
            return None

    def _tools_in(self, inner: Runtime, run: Run) -> dict[str, Tool]:
        """The parent's very list, for the provider's cache. Ours are made anew, so that HEAD is the task's."""
        tools = dict(run.tools)
        for tool in self._make_tools(Runner(inner, self.settings, self._make_tools, self.depth + 1)):
            if tool.name in tools and _is_built_in(tools[tool.name], tool):
                tools[tool.name] = tool
        return tools


def _is_built_in(tool: Tool, ours: Tool) -> bool:
    """A user's tool may have the same name and schema, and wrap ours."""
    return tool.spec == ours.spec and getattr(tool.run, "__code__", 0) is getattr(ours.run, "__code__", 1)
