"""The agent as programs and extensions see it."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from playfilo.agent import moves
from playfilo.agent.compaction import compact
from playfilo.agent.dispatch import describe_failure, settled
from playfilo.agent.events import AgentEnd, AgentStart, Event
from playfilo.agent.functions import tool_of
from playfilo.agent.hooks import AfterRun, BeforeRun, BeforeSwitch
from playfilo.agent.loop import loop
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.agent.statistics import Statistics, statistics
from playfilo.agent.tool import Tool
from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.messages import AssistantMessage, Image, Text, ThinkingLevel, UserMessage
from playfilo.history.nodes import Node
from playfilo.memory.view import resolve, resolve_target
from playfilo.session import opening
from playfilo.session.session import Session
from playfilo.travel.files import FileMove
from playfilo.workspace.diff import FileDiff

T = TypeVar("T")
Asker = Callable[[str, Sequence[str]], Awaitable[str | None]]

_TOOL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}")


@dataclass(frozen=True)
class Command:
    description: str
    handler: Callable[[str], Any]


class Agent:
    """Made by `open_agent`. Use it from one event loop."""

    def __init__(self, runtime: Runtime, ask: Asker | None) -> None:
        self._runtime = runtime
        self._ask = ask
        self._commands: dict[str, Command] = {}
        self._task: asyncio.Task[Any] | None = None
        self._turn = asyncio.Lock()
        self._turn_holder: asyncio.Task[Any] | None = None
        self._closed = False

    @property
    def session_id(self) -> str:
        return self._runtime.session.info.id

    @property
    def session_file(self) -> Path | None:
        return Path(file) if (file := self._runtime.session.info.file) else None

    @property
    def head(self) -> str | None:
        return self._runtime.session.info.head

    @property
    def is_running(self) -> bool:
        return self._task is not None and not self._task.done()

    async def prompt(self, text: str, images: Sequence[Image] = ()) -> AssistantMessage:
        """Work until the model stops, through retries, jumps and follow-ups, and return its last reply.

        After `abort`, the reply's `stop_reason` is `aborted`. A failure raises `PlayfiloError`; the session can go on.
        """
        name, *rest = text.split(maxsplit=1) or [""]
        if name.startswith("/") and (command := self._commands.get(name[1:].lower())):
            return await self._run_command(name, command, "".join(rest).strip())
        return await self._occupy(self._run(self._message(text, images))) or AssistantMessage((), "aborted")

    def steer(self, text: str, images: Sequence[Image] = ()) -> None:
        """Queue a message for before the next request."""
        self._runtime.queues.put(self._runtime.queues.steering, self._message(text, images))

    def follow_up(self, text: str, images: Sequence[Image] = ()) -> None:
        """Queue a message for when the run would stop."""
        self._runtime.queues.put(self._runtime.queues.follow_ups, self._message(text, images))

    async def abort(self) -> list[UserMessage]:
        """Stop the run, wait until it has, and hand back the queued messages."""
        await self._stop()
        return self._runtime.queues.take_all()

    async def compact(self, instructions: str = "") -> Node | None:
        """Fold older messages into a summary now. Returns its node, or `None` if it was aborted."""
        await self._stop()
        return await self._occupy(compact(Run.of(self._runtime), "manual", instructions))

    async def new_session(self) -> list[UserMessage]:
        """This, `switch` and `fork` stop the run and hand back queued messages. A hook's refusal raises `Blocked`."""
        await self._runtime.dispatcher.hook(BeforeSwitch(None))
        return await self._enter(lambda: opening.begin(self._runtime.services))

    async def switch(self, session: str | os.PathLike[str]) -> list[UserMessage]:
        """To a session, by its file or id."""
        services, name = self._runtime.services, os.fspath(session)
        await self._runtime.dispatcher.hook(BeforeSwitch(name))
        if (info := opening.to_resume(services, opening.locate(services, name))).id == self.session_id:
            return await self.abort()
        return await self._enter(lambda: opening.resume(services, info))

    async def fork(self, node: str = "HEAD") -> list[UserMessage]:
        """To a new session that goes on from a node."""
        runtime = self._runtime
        await runtime.dispatcher.hook(BeforeSwitch(None))
        runtime.session.require_store()
        # HEAD is a valid place only once the run has stopped; any other name is checked before stopping it.
        target = None if node.upper() == "HEAD" else resolve_target(runtime.view(), node).id
        return await self._enter(lambda: opening.fork(runtime.services, target or self.head, runtime.session.info))

    async def rewind(self, node: str, *, files: bool = False, conversation: bool = True) -> FileMove:
        """Stop the run, and move this session's head to a node, or the project's files, or both."""
        self._runtime.session.require_store()
        target = resolve_target(self._runtime.view(), node) if conversation else resolve(self._runtime.view(), node)
        async with self._stopped():
            return await moves.rewind(self._runtime, target.id, files=files, conversation=conversation)

    async def diff(self, node: str, other: str | None = None) -> list[FileDiff]:
        """How the project's files changed from one node to another, or to now."""
        self._runtime.session.require_store()
        runtime, view = self._runtime, self._runtime.view()
        return await runtime.files.diff(runtime.session, resolve(view, node).id, other and resolve(view, other).id)

    def label(self, text: str | None, node: str = "HEAD") -> None:
        """Give a node a name that can be used in place of its id, or with `None` take it away."""
        self._runtime.session.require_store()
        moves.label(self._runtime, resolve(self._runtime.view(), node), text and text.strip())

    def set_name(self, name: str) -> None:
        update = self._runtime.session.begin_update()
        update.append("session_info", name=" ".join(name.split()))
        self._runtime.session.apply(update)

    def set_model(self, name: str) -> None:
        self._runtime.chosen_model = self._runtime.connect(name)
        self._runtime.record_settings()

    def set_thinking(self, level: ThinkingLevel) -> None:
        self._runtime.thinking = moves.thinking_level(level)
        self._runtime.record_settings()

    def stats(self) -> Statistics:
        return statistics(self._runtime)

    def subscribe(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """Returns the function that ends the subscription."""
        self._runtime.dispatcher.listeners.append(listener)
        return lambda: self._runtime.dispatcher.listeners.remove(listener)

    def on(self, hook: str, handler: Callable[[Any], Any]) -> None:
        self._runtime.dispatcher.on(hook, handler)

    def add_tool(self, tool: Tool | Callable[..., Any], *, writes: bool = True) -> Tool:
        """A `Tool`, or a function with a docstring and annotations. It is offered from the next prompt on."""
        tool = tool if isinstance(tool, Tool) else tool_of(tool, writes=writes)
        if not _TOOL_NAME.fullmatch(tool.name):
            raise UsageError(f"A tool's name has up to 64 letters, digits, _ and -, so {tool.name!r} will not do.")
        self._runtime.tools[tool.name] = tool
        return tool

    def add_command(self, name: str, handler: Callable[[str], Any], description: str = "") -> None:
        """`/name text` calls the handler with the text, and shows what it returns."""
        self._commands[name.removeprefix("/").lower()] = Command(description, handler)

    async def ask(self, question: str, choices: Sequence[str] = ()) -> str | None:
        """Ask the user to choose, or to type an answer. `None` if they decline, or nobody is there."""
        return await self._ask(question, choices) if self._ask else None

    def _message(self, text: str, images: Sequence[Image]) -> UserMessage:
        if not (text.strip() or images):
            raise UsageError("The message is empty.")
        return UserMessage((Text(self._runtime.resources.expand(text)), *images))

    async def _run(self, message: UserMessage) -> AssistantMessage:
        runtime, dispatcher = self._runtime, self._runtime.dispatcher
        runtime.services.keys.update(runtime.model.secrets)
        wanted = await dispatcher.hook(BeforeRun(message.text, runtime.system_prompt(runtime.tools)))
        prompt = UserMessage((Text(wanted.text), *message.content[1:]))
        run = Run.of(runtime, wanted.system_prompt)
        dispatcher.emit(AgentStart())
        end = AgentEnd(aborted=True)
        try:
            runtime.record_settings()
            incoming = runtime.queues.around(prompt)
            while incoming:
                reply = await loop(run, incoming)
                await dispatcher.hook(AfterRun(aborted=False, error=None))
                incoming = runtime.queues.take_next()
            end = AgentEnd()
            return reply
        except Exception as error:
            end = AgentEnd(error=describe_failure(error))
            raise
        finally:
            try:
                if end != AgentEnd():
                    await dispatcher.hook(AfterRun(end.aborted, end.error))
            finally:
                runtime.queues.run_ended()
                runtime.record_asides()
                dispatcher.emit(end)

    async def _run_command(self, name: str, command: Command, text: str) -> AssistantMessage:
        try:
            answer = await settled(command.handler(text))
        except (Exception, SystemExit) as error:
            raise PlayfiloError(f"{name} failed: {describe_failure(error)}") from error
        return AssistantMessage(() if answer is None else (Text(str(answer)),))

    async def _occupy(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Run work that `abort` can stop, and then return `None`."""
        if self.is_running or self._closed or self._holds_turn:
            work.close()
            raise UsageError("The agent is closed." if self._closed else "The agent is busy: steer it, or follow up.")

        async def in_turn() -> T:
            async with self._in_turn():
                return await work

        self._task = task = asyncio.create_task(in_turn())
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            await self._stop()
            raise
        finally:
            if task.done():
                work.close()
        return None if task.cancelled() else task.result()

    async def _stop(self) -> None:
        await asyncio.sleep(0)  # A prompt that was only just given gets to record its message.
        if task := self._task:
            if not task.cancelling():  # A second cancel would cut short the ending of a tool's processes.
                task.cancel()
            await (asyncio.sleep(0) if task is asyncio.current_task() else asyncio.wait([task]))

    @property
    def _holds_turn(self) -> bool:
        """Whether the caller is a hook inside a run or a move, which would wait for itself."""
        return self._turn_holder is asyncio.current_task()

    @asynccontextmanager
    async def _in_turn(self) -> AsyncIterator[None]:
        async with self._turn:
            self._turn_holder = asyncio.current_task()
            try:
                yield
            finally:
                self._turn_holder = None

    @asynccontextmanager
    async def _stopped(self) -> AsyncIterator[None]:
        if self._holds_turn:
            raise UsageError("A hook cannot move the session in the middle of a run or a move. Use a command.")
        await self._stop()
        async with self._in_turn():
            yield

    async def _enter(self, open_session: Callable[[], Session]) -> list[UserMessage]:
        async with self._stopped():
            session = open_session()
            queued = self._runtime.queues.take_all()
            await moves.enter(self._runtime, session)
        return queued
