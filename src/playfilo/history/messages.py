"""Messages as the rest of Playfilo sees them. `None` means unknown, never zero."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from playfilo.history.jsontext import JsonObject

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh"]


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    signature: str | None = None


@dataclass(frozen=True, slots=True)
class Image:
    data: str
    """Base64."""
    mime_type: str


@dataclass(frozen=True, slots=True)
class Thinking:
    text: str
    signature: str | None = None
    """Opaque: whatever the provider needs to get this part back."""
    redacted: bool = False


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: JsonObject = field(default_factory=dict)
    signature: str | None = None
    malformed: str | None = None
    """What the model sent in place of a JSON object."""


Content = Text | Image
Part = Text | Image | Thinking | ToolCall


@dataclass(frozen=True, slots=True)
class Cost:
    """US dollars."""

    total: float
    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0
    """Without the cached tokens."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: Cost | None = None

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


@dataclass(frozen=True, slots=True)
class Binding:
    """What a reply was made with. Its reasoning is valid only while all three stay the same."""

    system_prompt: str
    """A blob id."""
    tools: str
    """A blob id."""
    history: str
    """A fingerprint of the messages before the reply."""


@dataclass(frozen=True, slots=True)
class UserMessage:
    content: tuple[Content, ...]

    @property
    def text(self) -> str:
        return text_of(self.content)


@dataclass(frozen=True, slots=True)
class AssistantMessage:
    content: tuple[Text | Thinking | ToolCall, ...]
    stop_reason: str = "stop"
    """`stop`, `toolUse`, `length`, `error` or `aborted`."""
    api: str | None = None
    provider: str | None = None
    model: str | None = None
    usage: Usage | None = None
    error: str | None = None
    response_id: str | None = None
    made_with: Binding | None = None

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def failed(self) -> bool:
        return self.stop_reason in ("error", "aborted")

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        """The calls that are owed a result. Those of a failed reply never ran."""
        return () if self.failed else tuple(part for part in self.content if isinstance(part, ToolCall))


@dataclass(frozen=True, slots=True)
class ToolResultMessage:
    call_id: str
    tool_name: str
    content: tuple[Content, ...]
    is_error: bool = False
    details: Any = None
    """JSON for the user's eyes; never sent to the model."""

    @property
    def text(self) -> str:
        return text_of(self.content)


Message = UserMessage | AssistantMessage | ToolResultMessage


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: JsonObject
    """A JSON Schema."""


def text_of(parts: Iterable[Part]) -> str:
    return "\n".join(part.text for part in parts if isinstance(part, Text))


def total_usage(usages: Iterable[Usage | None]) -> Usage | None:
    """The sum of what is known, or `None` if nothing is."""
    if not (known := [usage for usage in usages if usage]):
        return None
    costs = [(c.total, c.input, c.output, c.cache_read, c.cache_write) for usage in known if (c := usage.cost)]
    return Usage(
        sum(usage.input for usage in known),
        sum(usage.output for usage in known),
        sum(usage.cache_read for usage in known),
        sum(usage.cache_write for usage in known),
        Cost(*map(sum, zip(*costs, strict=True))) if costs else None,
    )
