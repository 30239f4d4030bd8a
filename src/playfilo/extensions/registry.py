"""What extensions have added to one agent, and their way to the user."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from playfilo.agent.approval import ASKER, signed
from playfilo.agent.functions import tool_of
from playfilo.agent.runtime import Runtime
from playfilo.agent.tool import Tool
from playfilo.errors import UsageError
from playfilo.extensions.commands import Command, ExtensionCommand

Asker = Callable[[str, Sequence[str]], Awaitable[str | None]]

_TOOL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}")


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

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the block fails, what it has added is taken away."""
        runtime, dispatcher = self.runtime, self.runtime.dispatcher
        before = dict(runtime.tools), dict(self.commands), list(dispatcher.handlers), list(dispatcher.listeners)
        try:
            yield
        except BaseException:
            runtime.tools, self.commands, dispatcher.handlers, dispatcher.listeners = before
            raise
