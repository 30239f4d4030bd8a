"""One task from start to end: its runtime, the loop, and what it comes to."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from playfilo.agent import events
from playfilo.agent.approval import ASKER
from playfilo.agent.briefing import brief
from playfilo.agent.dispatch import Dispatcher
from playfilo.agent.events import Event, TaskInfo
from playfilo.agent.loop import loop
from playfilo.agent.news import record_news
from playfilo.agent.queues import Queues
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.agent.tool import Tool, within
from playfilo.errors import PlayfiloError, describe_failure
from playfilo.history.describe import call_summary
from playfilo.history.messages import Usage, total_usage
from playfilo.history.nodes import Node
from playfilo.history.totals import usage_of
from playfilo.sandbox.effects import Running
from playfilo.sandbox.environment import Environment
from playfilo.sandbox.jobs import Jobs
from playfilo.store import snapshots
from playfilo.store.base import StoreError
from playfilo.store.snapshots import Mark
from playfilo.tasks import wording
from playfilo.tasks.assignment import Assignment
from playfilo.tasks.branch import last_target, open_branch
from playfilo.tasks.folders import Folders
from playfilo.tasks.permissions import TaskPermissions
from playfilo.tasks.surroundings import Surroundings
from playfilo.tools.bash import run_shell
from playfilo.tools.user_shell import shell_message
from playfilo.travel.files import Files
from playfilo.travel.restoring import to_the_end
from playfilo.workspace import diff
from playfilo.workspace.task_folders.folder import TaskFolder


@dataclass(frozen=True)
class Origin:
    """What the tasks of one call start from."""

    run: Run
    path: list[Node]
    session_id: str
    call_id: str | None
    snapshot: str | None
    folders: Folders
    tools_for: Callable[[Runtime], dict[str, Tool]]
    check_seconds: float


@dataclass
class _TaskRun(Run):
    """Its steps and its cost count against the parent's limits."""

    parent: Run = field(kw_only=True)

    @property
    def is_out_of_time(self) -> bool:
        return self.parent.is_out_of_time

    def take_step(self) -> None:
        self.parent.take_step()
        super().take_step()

    def charge(self, usage: Usage | None) -> None:
        self.parent.charge(usage)


class Task:
    def __init__(self, origin: Origin, assignment: Assignment) -> None:
        self._origin, self._assignment, self._parent = origin, assignment, origin.run.runtime
        self._dispatcher = Dispatcher()
        self._dispatcher.handlers = self._parent.dispatcher.handlers
        self._dispatcher.listeners.append(self._pass_on)
        self._services = replace(self._parent.services, warn=self._dispatcher.warn)
        self._session, mark = open_branch(self._services, origin.session_id, origin.path, assignment, origin.call_id)
        self._began: float | None = None
        self.info = TaskInfo(
            id=self._session.info.id,
            name=assignment.name,
            text=self._services.redactor.mask(assignment.message.text),
            call_id=origin.call_id,
            files=assignment.files,
            model=assignment.model.info.name,
            head=self._head,
        )
        self._give_first_files(mark)
        self._parent.dispatcher.emit(events.TaskStart(self.info))

    async def run(self) -> None:
        """A failure is its result. Only a cancellation is raised."""
        ASKER.set(self._assignment.name)
        self._began = time.monotonic()
        self._update(state="running")
        try:
            async with AsyncExitStack() as stack:
                await self._work(await self._equipped(stack))
        except Exception as error:
            self._update(state="failed", error=describe_failure(error))
        else:
            self._update(state="done")
        self._end()

    def stop_unless_ended(self) -> None:
        if self.info.state in ("waiting", "running"):
            self._update(state="stopped")
            self._end()

    def _end(self) -> None:
        self._session.close()
        self._update(activity="", passed=bool(self.info.passed) if self._assignment.check else None)
        self._parent.dispatcher.emit(events.TaskEnd(self.info))

    async def _work(self, run: Run) -> None:
        runtime, assignment = run.runtime, self._assignment
        assert isinstance(runtime.permissions, TaskPermissions)
        surroundings, caveats = runtime.permissions.surroundings, ""
        if folder := surroundings.folder:
            caveats = wording.folder_caveats(
                folder, is_in_place=not surroundings.elsewhere, has_overlay=surroundings.has_overlay
            )
        runtime.record_settings()
        if assignment.context == "fresh":
            await brief(run)
        self._tell_role(runtime, caveats)
        prompt = run.record(assignment.message)
        if assignment.files == "own":
            runtime.files.prompt_started(self._session)
        else:
            self._give_first_files(prompt)
        try:
            self._update(answer=(await loop(run, [])).text.strip())
        finally:
            if folder and assignment.files == "own":
                await runtime.files.settled()
                await self._note_changes(folder)
        if assignment.check:
            await self._check(runtime, surroundings, assignment.check)

    def _tell_role(self, runtime: Runtime, caveats: str) -> None:
        """Now, and before the request that follows a compaction, whose record says that the user's orders hold."""

        def on_event(event: Event) -> None:
            if isinstance(event, events.CompactionEnd) and event.node:
                runtime.role = wording.role_again(self._assignment, caveats)
                record_news(runtime)

        runtime.role = wording.aside(self._assignment.role, caveats)
        record_news(runtime)
        self._dispatcher.listeners.append(on_event)

    async def _equipped(self, stack: AsyncExitStack) -> Run:
        parent, origin, assignment = self._parent, self._origin, self._assignment
        jobs = Jobs(lambda job: self._dispatcher.emit(events.JobEnded(job)))
        base = Environment(parent.environment.cwd, parent.environment.variables, jobs=jobs)
        surroundings = await self._surroundings(stack, base)
        if assignment.files == "own":
            files = Files(self._services, surroundings.folder)
        else:  # It changes nothing, so it takes no snapshots.
            files = Files(replace(self._services, persistent=False))
        stack.push_async_callback(files.close)
        runtime = replace(
            parent,
            services=self._services,
            session=self._session,
            dispatcher=self._dispatcher,
            queues=Queues(self._dispatcher.emit),
            files=files,
            environment=base,
            permissions=TaskPermissions(self._services, files, parent.permissions, surroundings, assignment),
            limits=replace(parent.limits, steps=None, cost=None),
            chosen_model=assignment.model,
            asides=[],
            parents_cache_key=parent.cache_key,
        )
        runtime.tools = origin.tools_for(runtime)
        return _TaskRun(
            runtime, origin.run.system_prompt, runtime.tools, briefings=origin.run.briefings, parent=origin.run
        )

    async def _surroundings(self, stack: AsyncExitStack, base: Environment) -> Surroundings:
        gate, made = self._parent.permissions, list[Surroundings]()
        network = gate.mode == "full"

        async def close() -> None:
            for surroundings in made:
                await surroundings.close()

        if self._assignment.files == "own" and self._origin.snapshot:
            folder = await stack.enter_async_context(self._origin.folders.filled(self._origin.snapshot))
            stack.push_async_callback(close)  # First, since an abort may come while they are made.
            await to_the_end(
                lambda _: made.append(Surroundings.with_folder(gate.sandbox, base, folder, network=network))
            )
            return made[0]
        stack.push_async_callback(close)
        if isinstance(gate, TaskPermissions):
            made.append(gate.surroundings.for_reading_it(base, network=network))
        else:
            made.append(Surroundings(base, gate.sandbox.for_task(base, network=network)))
        return made[0]

    async def _note_changes(self, folder: TaskFolder) -> None:
        with suppress(PlayfiloError):  # The user has been warned that the store or the snapshots fail.
            first, last = self._origin.snapshot, snapshots.at(self._services.store, self._head)
            if first and last:
                changes = await asyncio.to_thread(diff.diffs, self._services.config, first, last)
                self._update(changes=tuple(changes), unkept=tuple(await asyncio.to_thread(folder.unkept, first, last)))

    async def _check(self, runtime: Runtime, surroundings: Surroundings, command: str) -> None:
        """The user gave the command, so nobody is asked."""
        self._update(activity=f"check: {command}")
        self._pass_on(events.TurnStart())
        context = within(
            surroundings.environment(Running(command), read_only=False), runtime.tool_context(lambda text: None)
        )
        done = await run_shell(command, context, self._origin.check_seconds, may_become_job=False)
        runtime.asides.append(shell_message(command, done))
        runtime.record_asides()
        late = f"\nStopped after {self._origin.check_seconds:g} s (tasks.check_seconds)." * (done.exit_code is None)
        self._update(passed=done.exit_code == 0, check_output=done.output + late)

    def _give_first_files(self, node: Node) -> None:
        if self._origin.snapshot:
            with suppress(StoreError):  # The session has warned of it.
                snapshots.add(
                    self._services.store, [Mark(self._session.info.id, node.id, self._origin.snapshot, "idle")]
                )

    @property
    def _head(self) -> str:
        return last_target(reversed(self._session.path))

    def _update(self, **changes: Any) -> None:
        seconds = time.monotonic() - self._began if self._began else 0
        self.info = replace(self.info, head=self._head, seconds=seconds, **changes)

    def _pass_on(self, event: Event) -> None:
        info, emit = self.info, self._parent.dispatcher.emit
        match event:
            case events.Notice(text):
                return emit(events.Notice(f"{info.name.capitalize()}: {text}"))
            case events.MessageEnd(node) | events.CompactionEnd(node=Node() as node):
                self._update(
                    usage=total_usage([info.usage, usage_of(node)]), steps=info.steps + (node.kind == "assistant")
                )
            case events.TaskEnd(inner):
                self._update(usage=total_usage([info.usage, inner.usage]))
            case events.ToolStart(call):
                self._update(activity=call_summary(call, 200))
            case events.RetryStart(seconds=seconds, error=error):
                self._update(activity=f"retrying in {seconds:.0f} s: {error}")
        return emit(events.TaskUpdate(self.info, event))
