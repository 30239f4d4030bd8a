"""Hooks: the points where an extension can step in.

A handler takes one of these and returns `None` to let it pass, a changed copy (`dataclasses.replace`), or `Block`.
"""

from dataclasses import dataclass, field

from playfilo.agent.events import CompactionReason
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Message, ToolCall, ToolResultMessage


@dataclass(frozen=True)
class Block:
    reason: str = "no reason given"


@dataclass(frozen=True)
class SessionStart:
    session_id: str


@dataclass(frozen=True)
class SessionShutdown:
    session_id: str


@dataclass(frozen=True)
class BeforeRun:
    text: str
    system_prompt: str


@dataclass(frozen=True)
class AfterRun:
    aborted: bool
    error: str | None


@dataclass(frozen=True)
class BeforeRequest:
    """A change holds for this request alone, and is repaired like any history."""

    messages: tuple[Message, ...]


@dataclass(frozen=True)
class BeforeTool:
    name: str
    arguments: JsonObject
    call_id: str = field(default="", compare=False)
    """The `id` of the `ToolCall` that `AfterTool` and the events carry. A handler cannot change it."""


@dataclass(frozen=True)
class AfterTool:
    call: ToolCall
    result: ToolResultMessage


@dataclass(frozen=True)
class BeforeJump:
    target: str
    note: str
    restore_files: bool


@dataclass(frozen=True)
class BeforeCompact:
    reason: CompactionReason
    instructions: str
    summary: str | None = None
    """Set it to do without the model's."""


@dataclass(frozen=True)
class BeforeSwitch:
    session: str | None
    """`None` for a new session or a fork."""


@dataclass(frozen=True)
class AfterSwitch:
    previous_session_id: str
    session_id: str
