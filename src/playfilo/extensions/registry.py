"""What extensions have added to one agent, and their way to the user."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from playfilo.agent.approval import ASKER, signed
from playfilo.agent.events import Event
from playfilo.agent.functions import tool_of
from playfilo.agent.runtime import Runtime
from playfilo.agent.tool import Tool
from playfilo.errors import UsageError
from playfilo.extensions.commands import Command, ExtensionCommand

T = TypeVar("T")
Handler = tuple[type, Callable[[Any], Any]]
Asker = Callable[[str, Sequence[str]], Awaitable[str | None]]

_TOOL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}")


class Contents(NamedTuple):
    tools: dict[str, Tool]
    commands: dict[str, ExtensionCommand]
    handlers: list[Handler]
    listeners: list[Callable[[Event], object]]


@dataclass(frozen=True)
class Additions:
    """What one extension's `setup` added. A function that it handed in later is known by its module."""

    before: Contents
    after: Contents
    module: str

    @property
    def handlers(self) -> list[Handler]:
        return [each for each in self.after.handlers if each not in self.before.handlers]

    def has_handler(self, handler: Handler) -> bool:
        return handler in self.handlers or self.defines(handler[1])

    def has_listener(self, listener: Callable[[Event], object]) -> bool:
        in_setup = listener in self.after.listeners and listener not in self.before.listeners
        return in_setup or self.defines(listener)

    def defines(self, function: Callable[..., Any]) -> bool:
        return getattr(function, "__module__", None) == self.module


@dataclass
class Registry:
    runtime: Runtime
    asker: Asker | None
    commands: dict[str, ExtensionCommand] = field(default_factory=dict)
    server_prompts: dict[str, Command] = field(default_factory=dict)
    """By their names in lower case. A hook fetches the text when a run starts."""

    def add_tool(self, tool: Tool | Callable[..., Any], writes: bool | None = None) -> Tool:
        tool = tool if isinstance(tool, Tool) else tool_of(tool)
        if not _TOOL_NAME.fullmatch(tool.name):
            raise UsageError(f"A tool's name has up to 64 letters, digits, _ and -, so {tool.name!r} will not do.")
        self.runtime.tools[tool.name] = tool if writes is None else replace(tool, writes=writes)
        return self.runtime.tools[tool.name]

    def add_command(self, name: str, handler: Callable[[str], Any], description: str) -> None:
        name = name.removeprefix("/").lower()
        self.commands[name] = ExtensionCommand(Command(name, description, "extension"), handler)

    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        if not self.asker:
            return None
        turn = self.runtime.permissions.consent.turn_to_ask() if ASKER.get() else nullcontext()
        async with self.runtime.files.waiting(), turn:
            return await self.asker(signed(question, ASKER.get()), choices)

    def contents(self) -> Contents:
        runtime, dispatcher = self.runtime, self.runtime.dispatcher
        return Contents(dict(runtime.tools), dict(self.commands), list(dispatcher.handlers), list(dispatcher.listeners))

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the block fails, what it has added is taken away."""
        runtime, dispatcher, before = self.runtime, self.runtime.dispatcher, self.contents()
        try:
            yield
        except BaseException:
            runtime.tools, self.commands, dispatcher.handlers, dispatcher.listeners = before
            raise

    @contextmanager
    def in_place_of(self, old: Sequence[Additions], *, after: Sequence[object]) -> Iterator[None]:
        """Takes `old` away. What others added later still wins a name, and has its hooks called last.

        `after` are the handlers that were there before `old`.
        """
        dispatcher = self.runtime.dispatcher
        later_tools, later_commands = dict[str, Tool](), dict[str, ExtensionCommand]()
        for added in reversed(old):
            tools = {name for name, tool in self.runtime.tools.items() if added.defines(tool.run)}
            commands = {name for name, command in self.commands.items() if added.defines(command.handler)}
            later_tools |= _take_back(self.runtime.tools, added.before.tools, added.after.tools, tools)
            later_commands |= _take_back(self.commands, added.before.commands, added.after.commands, commands)
            dispatcher.listeners = [each for each in dispatcher.listeners if not added.has_listener(each)]
            dispatcher.handlers = [each for each in dispatcher.handlers if not added.has_handler(each)]
        later_handlers = [each for each in dispatcher.handlers if each not in after]
        dispatcher.handlers = [each for each in dispatcher.handlers if each in after]
        yield
        self.runtime.tools |= later_tools
        self.commands |= later_commands
        dispatcher.handlers += later_handlers


def _take_back(present: dict[str, T], before: Mapping[str, T], after: Mapping[str, T], own: set[str]) -> dict[str, T]:
    """Undo the step from `before` to `after`, and take its `own` away. Returns what others had put in their place."""
    added = [name for name in after if after[name] is not before.get(name) and name in present and name not in own]
    replaced = {name: present[name] for name in added if present[name] is not after[name]}
    for name in (*added, *own):
        if name in before:
            present[name] = before[name]
        else:
            del present[name]
    return replaced
