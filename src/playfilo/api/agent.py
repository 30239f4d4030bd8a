"""The agent as front ends, programs and extensions see it. Each method hands its work to the package that has it."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar, overload

from playfilo.agent import moves
from playfilo.agent.compaction import compact
from playfilo.agent.events import Event
from playfilo.agent.hooks import BeforeSwitch, SessionShutdown
from playfilo.agent.output import OutputError, WantedOutput
from playfilo.agent.prompt import run_prompt
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.agent.tool import Tool
from playfilo.api.arguments import Arguments
from playfilo.api.delegating import AgentTasks
from playfilo.api.reloading import Reloaded, Reloader
from playfilo.errors import PlayfiloError, UsageError
from playfilo.extensions.commands import Command, commands_of, parse_command
from playfilo.extensions.loading import Extensions
from playfilo.extensions.registry import Asker, Registry
from playfilo.history.messages import AssistantMessage, Image, Text, UserMessage
from playfilo.history.nodes import Node
from playfilo.memory.view import resolve, resolve_target
from playfilo.session import opening
from playfilo.session.session import Session
from playfilo.store import graph, snapshots
from playfilo.tasks.runner import Runner
from playfilo.text import one_line
from playfilo.tools.user_shell import ShellResult, UserShell
from playfilo.travel.files import FileMove
from playfilo.travel.moves import rewind
from playfilo.travel.undo import Confirm, UndoStack
from playfilo.workspace.diff import FileDiff
from playfilo.workspace.snapshot import SnapshotError

T = TypeVar("T")


class Agent(AgentTasks):
    """Made by `open_agent`. Use it from one event loop."""

    def __init__(self, runtime: Runtime, runner: Runner, ask: Asker | None, given: Arguments) -> None:
        super().__init__(runtime, runner)
        self._registry = Registry(runtime, ask)
        self._extensions = Extensions(
            self._registry, self, given.extensions, given.discover, given.skip_broken_extensions
        )
        self._reloader = Reloader(runtime, runner, given, self._extensions)
        self._shell = UserShell(runtime, lambda: self.is_running)
        self._undo = UndoStack(runtime.files)

    # Working

    @property
    def is_running(self) -> bool:
        return self._turns.is_running

    @overload
    async def prompt(self, text: str, images: Sequence[Image] = (), *, output: None = None) -> AssistantMessage: ...
    @overload
    async def prompt(self, text: str, images: Sequence[Image] = (), *, output: type[T]) -> T: ...
    @overload
    async def prompt(self, text: str, images: Sequence[Image] = (), *, output: Mapping[str, Any]) -> Any: ...
    async def prompt(self, text: str, images: Sequence[Image] = (), *, output: Any = None) -> Any:
        """Work until the model stops, through retries, jumps and follow-ups, and return its last reply.

        After `abort`, the reply's `stop_reason` is `aborted`. A failure raises `PlayfiloError`; the session can go on.
        With `output`, a type or a JSON Schema, it returns the validated answer instead, or raises `OutputError`.
        """
        if (typed := parse_command(text.lstrip())) and typed.name.lower() in self._registry.commands:
            if output is not None:
                raise UsageError(
                    f"/{typed.name} is an extension's command, so no model gives it an answer to validate."
                )
            shown = await self.run_command(*typed)
            return AssistantMessage((Text(shown),) if shown else ())
        wanted = None if output is None else WantedOutput(output)
        reply = await self._turns.occupy(run_prompt(self._runtime, self._message(text, images), wanted))
        if wanted and not reply:
            raise OutputError("The run was aborted before it had an answer.")
        return wanted.value if wanted else reply or AssistantMessage((), "aborted")

    def steer(self, text: str, images: Sequence[Image] = ()) -> None:
        """Queue a message for before the next request."""
        self._runtime.queues.put(self._runtime.queues.steering, self._to_queue(text, images))

    def follow_up(self, text: str, images: Sequence[Image] = ()) -> None:
        """Queue a message for when the run would stop."""
        self._runtime.queues.put(self._runtime.queues.follow_ups, self._to_queue(text, images))

    def take_queued(self, *, only_next: bool = False) -> list[UserMessage]:
        """Take back all queued messages, or only those that a run would send next."""
        return self._runtime.queues.take_next() if only_next else self._runtime.queues.take_all()

    async def abort(self, *, keep_queued: bool = False) -> list[UserMessage]:
        """Stop the run and every task, wait until they have, and hand back the queued messages."""
        await self._turns.stop()
        await self._stop_tasks()
        return [] if keep_queued else self.take_queued()

    async def wait(self) -> None:
        """Until the run or compaction that is under way has ended, however it ends."""
        await self._turns.wait()

    async def compact(self, instructions: str = "") -> Node | None:
        """Fold older messages into a summary now. Returns its node, or `None` if it was aborted."""
        self._turns.require_outside()
        await self._turns.stop()
        return await self._turns.occupy(compact(Run.of(self._runtime), "manual", instructions))

    async def shell(
        self, command: str, on_output: Callable[[str], object] | None = None, *, in_context: bool = True
    ) -> ShellResult:
        """Run a command as the user, and record it in this session. Cancelling ends it."""
        if self._turns.is_closed:
            raise UsageError("The agent is closed.")
        return await self._shell.run(command, on_output, in_context=in_context)

    def send_to_background(self) -> bool:
        """Make a job of the command that is being waited for. Returns whether there was one."""
        return self._runtime.environment.jobs.send_to_background()

    async def stop_job(self, job_id: int) -> None:
        await self._runtime.environment.jobs.get(job_id).stop()

    @property
    def commands(self) -> tuple[Command, ...]:
        """All that can follow a slash. Of two with one name, the first is meant."""
        handled = (each.command for each in self._registry.commands.values())
        return (*handled, *commands_of(self._runtime.resources), *self._registry.server_prompts.values())

    async def run_command(self, name: str, text: str = "") -> str:
        """What to show: all that an extension's handler returns, or the model's reply to a template or a skill."""
        name = name.removeprefix("/").lower()
        if command := self._registry.commands.get(name):
            return await command.run(text)
        if name not in ("init", *(each.name.lower() for each in self.commands)):
            raise UsageError(f"There is no command /{name}.")
        return (await self.prompt(f"/{name} {text}")).text

    # Moving. Each move stops the run first.

    async def new_session(self) -> list[UserMessage]:
        """This, `switch` and `fork` hand back the queued messages. A hook's refusal raises `Blocked`."""
        await self._before_switch(None)
        return await self._enter(lambda: opening.begin(self._runtime.services))

    async def switch(self, session: str | os.PathLike[str]) -> list[UserMessage]:
        """To a session, by its file or id."""
        services, name = self._runtime.services, os.fspath(session)
        await self._before_switch(name)
        if (info := opening.to_resume(services, opening.locate(services, name))).id == self.session_id:
            return await self.abort()
        return await self._enter(lambda: opening.resume(services, info))

    async def fork(self, node: str = "HEAD") -> list[UserMessage]:
        """To a new session that goes on from a node."""
        runtime = self._runtime
        await self._before_switch(None)
        runtime.session.require_store()
        # HEAD is a valid place only once the run has stopped; any other name is checked before stopping it.
        target = None if node.upper() == "HEAD" else resolve_target(runtime.view(), node).id
        return await self._enter(lambda: opening.fork(runtime.services, target or self.head, runtime.session.info))

    async def rewind(
        self, node: str | None, *, files: bool = False, conversation: bool = True, files_from: str | None = None
    ) -> FileMove:
        """Move this session's head to a node, or the project's files, or both. `None` is the empty conversation.

        `files_from` names another node whose files to take.
        """
        runtime = self._runtime
        runtime.session.require_store()
        view = runtime.view()
        target = None if node is None else (resolve_target if conversation else resolve)(view, node).id
        source = resolve(view, files_from).id if files_from else None
        async with self._turns.stopped():
            return await rewind(
                runtime.files,
                runtime.session,
                runtime.settings,
                target,
                restore=files,
                conversation=conversation,
                files_of=source,
            )

    async def undo(self, confirm: Confirm | None = None) -> tuple[Node, FileMove] | None:
        """Take back the last prompt and its changes to files. Returns that prompt, and what became of the files.

        If files would lose edits made outside the session, `confirm` is given their paths. Unless it agrees, nothing
        moves and the result is `None`.
        """
        async with self._turns.stopped():
            return await self._undo.undo(self._runtime.session, self._runtime.settings, confirm or _decline)

    async def redo(self, confirm: Confirm | None = None) -> FileMove | None:
        """Reverse the last `undo`, unless the head has moved since."""
        async with self._turns.stopped():
            return await self._undo.redo(self._runtime.session, self._runtime.settings, confirm or _decline)

    async def diff(self, node: str | None = None, other: str | None = None) -> list[FileDiff]:
        """How the project's files changed from one node, or from the session's first prompt, to another or to now."""
        self._runtime.session.require_store()
        runtime, view = self._runtime, self._runtime.view()
        new = other and resolve(view, other).id
        if node is None and (inherited := self._first_inherited_with_files()):
            with suppress(SnapshotError):  # It may be of another project, or have been collected.
                return await runtime.files.diff(runtime.session, inherited, new)
        old = self._first_with_files() if node is None else resolve(view, node).id
        return await runtime.files.diff(runtime.session, old, new)

    async def differing_files(self) -> tuple[str, ...]:
        """Those that are not as the conversation left them, as after a resume. Empty where snapshots cannot tell."""
        return await self._runtime.files.differing(self._runtime.session)

    def label(self, text: str | None, node: str = "HEAD") -> None:
        """Give a node a name that can be used in place of its id, or with `None` take it away."""
        self._runtime.session.require_store()
        moves.label(self._runtime, resolve(self._runtime.view(), node), text and text.strip())

    # Extending

    def subscribe(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """Returns the function that ends the subscription."""
        self._runtime.dispatcher.listeners.append(listener)
        return lambda: self._runtime.dispatcher.listeners.remove(listener)

    def on(self, hook: str, handler: Callable[[Any], Any]) -> None:
        self._runtime.dispatcher.on(hook, handler)

    def add_tool(self, tool: Tool | Callable[..., Any], *, writes: bool | None = None) -> Tool:
        """A `Tool`, or a function with a docstring and annotations. It is offered from the next prompt on.

        Without `writes`, a `Tool` keeps its own, and a function is taken to write.
        """
        return self._registry.add_tool(tool, writes)

    def add_command(self, name: str, handler: Callable[[str], Any], description: str = "") -> None:
        """`/name text` calls the handler with the text, and shows what it returns."""
        self._registry.add_command(name, handler, description)

    async def ask(self, question: str, choices: Sequence[str] = ()) -> str | None:
        """Ask the user to choose, or to type an answer. `None` if they decline, or nobody is there."""
        return await self._registry.ask(question, choices)

    async def reload(self) -> list[Reloaded]:
        """Read instructions, skills, templates, named agents, extensions and settings again. Returns what changed.

        An extension's new code runs unasked only if it is in the user's own folder, and not in the project.
        """
        if self.is_running or self._beside:
            raise UsageError("The agent is at work. Reload when it has ended, or stop it first.")
        return await self._turns.occupy(self._reloader.reload()) or []

    def _to_queue(self, text: str, images: Sequence[Image]) -> UserMessage:
        message = self._message(text, images)
        if (typed := parse_command(message.text)) and typed.name.lower() in self._registry.server_prompts:
            raise UsageError(f"/{typed.name} is an MCP server's prompt, and cannot be queued. Send it after this run.")
        return message

    def _first_inherited_with_files(self) -> str | None:
        """A fork's first prompt is its parent's."""
        store = self._runtime.services.store
        prompts = [place.id for place in graph.ancestor_places(store, self.session.start) if place.kind == "user"]
        with_files = snapshots.nodes_with_files(store, prompts)
        return next((prompt for prompt in reversed(prompts) if prompt in with_files), None)

    def _first_with_files(self) -> str:
        marks = snapshots.timeline(self._runtime.services.store, self.session_id)
        if not (nodes := [mark.node for mark in marks if mark.snapshot and mark.node]):
            raise PlayfiloError("This session has no snapshot of the files yet. One is taken with each prompt.")
        return nodes[-1]

    async def _before_switch(self, session: str | None) -> None:
        self._turns.require_outside()
        await self._runtime.dispatcher.hook(BeforeSwitch(session))

    async def _enter(self, open_session: Callable[[], Session]) -> list[UserMessage]:
        async with self._turns.stopped():
            session = open_session()
            queued = self.take_queued()
            await moves.enter(self._runtime, session)
        return queued

    async def _close(self) -> None:
        self._turns.is_closed = True
        await self.abort()
        await self._shell.close()
        self._runtime.record_asides()
        try:
            await self._runtime.dispatcher.hook(SessionShutdown(self.session_id))
        finally:
            await self._end_processes()

    async def _end_processes(self) -> None:
        runtime, jobs = self._runtime, self._runtime.environment.jobs
        try:
            await jobs.close()
        finally:
            runtime.permissions.sandbox.close()
        if left := [f"{pid} ({one_line(self.mask(command), 60)})" for pid, command in jobs.left_running()]:
            runtime.dispatcher.warn(f"Commands have left processes running: {one_line(', '.join(left), 1000)}")


async def _decline(paths: Sequence[str]) -> bool:
    return False
