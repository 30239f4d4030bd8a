"""All that the agent knows about a model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from playfilo.errors import PlayfiloError
from playfilo.history.messages import AssistantMessage, Message, ThinkingLevel, ToolSpec, Usage

UNKNOWN_WINDOW = 128_000

FailureKind = Literal["transient", "overflow", "image", "fatal"]
"""What may help: another attempt, a shorter context, leaving out an image, or nothing."""


@dataclass(frozen=True)
class ModelInfo:
    provider: str
    id: str
    api: str
    """Pi's name for the protocol, such as anthropic-messages or openai-completions."""
    context_window: int = UNKNOWN_WINDOW
    images: bool = True
    window_is_guess: bool = False

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"


@dataclass(frozen=True)
class Request:
    system_prompt: str
    messages: Sequence[Message]
    """Already repaired: calls are paired with results, and only reasoning that this model accepts is left."""
    tools: Sequence[ToolSpec] = ()
    thinking: ThinkingLevel = "off"
    cache_key: str | None = None
    room: int | None = None
    """The most tokens that the reply may take. The model's own limit applies too."""


@dataclass(frozen=True)
class Delta:
    """A piece of the reply's part number `index`."""

    kind: Literal["text", "thinking", "toolcall"]
    index: int
    text: str
    call_id: str = ""
    tool_name: str = ""


class ModelError(PlayfiloError):
    def __init__(
        self,
        message: str,
        kind: FailureKind = "fatal",
        *,
        retry_after: float | None = None,
        window: int | None = None,
        too_many_bytes: bool = False,
        usage: Usage | None = None,
        rate_limited: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        """Seconds that the server asked us to wait."""
        self.window = window
        """The real context window, where an overflow names it."""
        self.too_many_bytes = too_many_bytes
        """An overflow of the request's size, which says nothing about the window."""
        self.usage = usage
        """What the failed attempt used, where the server said."""
        self.rate_limited = rate_limited
        """The server is busy, or we ask too often: other requests to it should wait too."""


class KeyRefused(ModelError):
    pass


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    @property
    def secrets(self) -> Collection[str]:
        """Keys that must never be stored."""

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> AssistantMessage:
        """Make one attempt. Every failure is a `ModelError`; cancelling closes the stream."""

    async def close(self) -> None: ...
