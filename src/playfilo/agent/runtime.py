"""The state of an open agent, and of one prompt."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakSet

from playfilo.agent.dispatch import Dispatcher
from playfilo.agent.events import MessageEnd
from playfilo.agent.permissions import Permissions
from playfilo.agent.queues import Queues
from playfilo.agent.tool import Tool, ToolContext
from playfilo.errors import PlayfiloError
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Message, ThinkingLevel
from playfilo.history.nodes import Node
from playfilo.history.settings import Settings
from playfilo.llm.model import Model, ModelInfo
from playfilo.memory.view import View
from playfilo.redaction.fingerprints import Fingerprints
from playfilo.resources import Resources
from playfilo.sandbox.environment import Environment
from playfilo.session.services import SessionServices
from playfilo.session.session import Session
from playfilo.travel.files import Files


@dataclass(frozen=True)
class Limits:
    """Per prompt."""

    steps: int | None = None
    cost: float | None = None
    seconds: float | None = None
    jumps: int = 25
    repeats: int = 10
    """Of one call with one result, with nothing between. 0 is no limit."""


@dataclass(frozen=True)
class BriefingSettings:
    enabled: bool = True
    sessions: bool = True
    """Whether it names the project's latest sessions."""


@dataclass(frozen=True)
class RetrySettings:
    enabled: bool = True
    attempts: int = 5
    first_wait: float = 2
    longest_wait: float = 600
    """A server that asks for more is not waited for."""


@dataclass(frozen=True)
class CompactionSettings:
    enabled: bool = True
    reserve_tokens: int = 16_384
    keep_recent_tokens: int = 20_000
    clear_results: bool = True
    keep_replies: int = 10
    """The last replies, whose results are not cleared unless they fill a third of the window."""
    clear_step_tokens: int = 20_000
    """The least that a clearing frees, unless the window is small or full."""


@dataclass
class Runtime:
    services: SessionServices
    session: Session
    dispatcher: Dispatcher
    queues: Queues
    files: Files
    resources: Resources
    connect: Callable[[str | None], Model]
    """From a model's name, or `None` for the default."""
    system_prompt: Callable[[Collection[str]], str]
    environment: Environment
    """With the user's own rights. `permissions` picks the one that a call runs in."""
    permissions: Permissions
    output_folder: Path
    limits: Limits
    retry: RetrySettings
    compaction: CompactionSettings
    briefing: BriefingSettings
    confined: bool
    thinking: ThinkingLevel
    thinking_is_chosen: bool = False
    """By the user, in this run of the program."""
    chosen_model: Model | None = None
    tools: dict[str, Tool] = field(default_factory=dict)
    tools_are_chosen: bool = False
    """Whether the user named the only tools to offer."""
    standing_notes: dict[str, str] = field(default_factory=dict)
    """What the model must have in view, by `customType`. Each is recorded whenever the path lacks its latest text."""
    role: str = ""
    """What a task is told of its part. Like a standing note, and taken back where its branch goes on without it."""
    learned_windows: dict[str, int] = field(default_factory=dict)
    """By model name: what overflows have shown."""
    asides: list[JsonObject] = field(default_factory=list)
    """Messages that ask for no reply, such as the user's shell commands. They wait for the turn's end."""
    inner_tasks: WeakSet[asyncio.Task[Any]] = field(default_factory=WeakSet)
    """Those in which calls and delegated tasks run, with their hooks. An agent shares it with its tasks."""
    paused_until: dict[str, float] = field(default_factory=dict)
    """By provider, after a rate limit. An agent shares it with its tasks."""
    parents_cache_key: str | None = None
    timed_from: float | None = None
    """The `time.monotonic()` from which `limits.seconds` counts. Without it, each prompt has all of them."""

    @property
    def cache_key(self) -> str:
        return self.parents_cache_key or self.session.info.id

    @property
    def model(self) -> Model:
        """Raises while there is none to be had. An agent opens without one, so that its host can say how to get one."""
        if self.chosen_model is None:
            self.chosen_model = self.model_of_session()
        return self.chosen_model

    def model_of_session(self) -> Model:
        """The one that the session last used. Failing that, the one in use; for another program's, the default."""
        if not (name := self.session.head and self.session.head.settings.model_name):
            return self.chosen_model or self.connect(None)
        try:
            return self.connect(name)
        except PlayfiloError as error:
            replies = [node.message for node in self.session.path if isinstance(node.message, AssistantMessage)]
            instead = self.chosen_model
            # A session that the user kept on a server of their own must not go to a provider unasked.
            if not instead and self.session.info.start and not any(reply.made_with for reply in replies):
                with suppress(PlayfiloError):
                    instead = self.connect(None)
            if not instead:
                raise PlayfiloError(f"This session's model is {name}, and --model picks another. {error}") from None
            self.dispatcher.warn(f"Going on with {instead.info.name}, since {name} cannot be used. {error}")
            return instead

    @property
    def model_info(self) -> ModelInfo | None:
        with suppress(PlayfiloError):
            return self.model.info
        return None

    @property
    def window(self) -> int:
        return self.learned_windows.get(self.model.info.name, self.model.info.context_window)

    @property
    def settings(self) -> Settings:
        if self.chosen_model:
            return Settings(self.chosen_model.info.provider, self.chosen_model.info.id, self.thinking)
        return replace(self.session.head.settings if self.session.head else Settings(), thinking=self.thinking)

    def view(self, *, for_model: bool = False) -> View:
        session, services = self.session, self.services
        session.flush()
        return View(services.store, services.project, session.info.id, session.stored_head, for_model and self.confined)

    def tool_context(self, progress: Callable[[str], None]) -> ToolContext:
        services, environment = self.services, self.environment
        return ToolContext(
            environment.cwd,
            self.output_folder,
            environment.variables,
            progress,
            services.redactor.keys,
            services.redactor.forgotten or Fingerprints(),
            _environment=environment,
        )

    def record(self, message: Message, **fields: Any) -> Node:
        update = self.session.begin_update()
        node = update.add(message, **fields)
        self.session.apply(update)
        self.dispatcher.emit(MessageEnd(node))
        return node

    def record_asides(self) -> None:
        while self.asides:
            update = self.session.begin_update()
            node = update.append("message", message=self.asides.pop(0))
            self.session.apply(update)
            self.dispatcher.emit(MessageEnd(node))

    def record_settings(self) -> None:
        update = self.session.begin_update()
        update.settle(self.settings)
        self.session.apply(update)
