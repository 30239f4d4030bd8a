"""One prompt: what is fixed for its length, and what it has used."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from playfilo.agent.limits import LimitReached
from playfilo.agent.runtime import Runtime
from playfilo.agent.spending import Spending
from playfilo.agent.tool import Tool
from playfilo.history.blobs import Blob, make_blob
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Message, ToolSpec, Usage
from playfilo.history.nodes import Node
from playfilo.history.reminders import in_circles, reminders, times_repeated
from playfilo.history.tags import is_stop, tag_field
from playfilo.history.tokens import context_tokens, message_tokens, text_tokens
from playfilo.text import count, well_formed


@dataclass
class Run:
    runtime: Runtime
    system_prompt: str
    tools: dict[str, Tool]
    steps: int = 0
    jumps: int = 0
    spent: Spending = field(default_factory=Spending)
    clock: asyncio.Timeout | None = None
    may_compact_early: bool = True
    briefings: dict[str, str] = field(default_factory=dict, repr=False)
    """Their text, by node id. It is read from the store once a prompt."""
    _counted: tuple[object, int] = field(default=(None, 0), repr=False)

    @classmethod
    def of(cls, runtime: Runtime, system_prompt: str | None = None) -> "Run":
        if system_prompt is None:
            system_prompt = runtime.system_prompt(runtime.tools)
        return cls(runtime, well_formed(runtime.services.redactor.mask(system_prompt)), dict(runtime.tools))

    @cached_property
    def specs(self) -> list[ToolSpec]:
        return [tool.spec for tool in self.tools.values()]

    @cached_property
    def blobs(self) -> tuple[Blob, Blob]:
        """The system prompt and the tool set."""
        return make_blob("system_prompt", self.system_prompt), make_blob("tool_set", [*map(asdict, self.specs)])

    @cached_property
    def overhead(self) -> int:
        return sum(text_tokens(blob.content) for blob in self.blobs)

    @property
    def can_jump(self) -> bool:
        return "tobe" in self.tools

    @property
    def can_recall(self) -> bool:
        return "recall" in self.tools

    @property
    def is_out_of_time(self) -> bool:
        return bool(self.clock and self.clock.expired())

    def context_tokens(self) -> int:
        path = self.runtime.session.path
        if self._counted[0] is not path:  # A path is replaced, never changed.
            self._counted = path, context_tokens(path, self.overhead)
        return self._counted[1]

    def record(self, message: Message, **fields: Any) -> Node:
        """Add a message of the user's or a result, with what its tag is to say."""
        return self.runtime.record(message, **fields, **self.tag_after(self.runtime.session.path, message))

    def tag_after(self, path: Sequence[Node], message: Message) -> JsonObject:
        if not (self.can_jump and is_stop(path, message)):
            return {}
        tokens = context_tokens(path, self.overhead) + message_tokens(message)
        return tag_field(tokens, self.runtime.window, reminders(path, message, tokens / self.runtime.window))

    def tag(self, tokens: int) -> JsonObject:
        return tag_field(tokens, self.runtime.window) if self.can_jump else {}

    def charge(self, usage: Usage | None) -> None:
        before, self.spent = self.spent, self.spent.plus(usage)
        if self.spent.lacks_cost and not before.lacks_cost and self.runtime.limits.cost is not None:
            self.runtime.dispatcher.warn("This model's cost is unknown, so the limit on cost cannot hold. Limit steps.")

    def take_step(self) -> None:
        limits = self.runtime.limits
        if limits.steps is not None and self.steps >= limits.steps:
            raise LimitReached(
                f"Stopped at the limit of {count(limits.steps, 'step')}. A new prompt goes on from here.", "max_steps"
            )
        if limits.cost is not None and (cost := self.spent.known_cost) >= limits.cost:
            raise LimitReached(
                f"Stopped at ${cost:.2f}, with a cost limit of ${limits.cost:g}. A new prompt goes on from here.",
                "max_cost",
            )
        if self.steps and limits.repeats and times_repeated(self.runtime.session.path) >= limits.repeats:
            raise LimitReached(in_circles(limits.repeats), "repeats")
        self.steps += 1
