"""What an agent tells its subscribers."""

from dataclasses import dataclass, field
from typing import Literal

from playfilo.history.messages import AssistantMessage, ToolCall, ToolResultMessage, Usage, UserMessage
from playfilo.history.nodes import Node
from playfilo.llm.model import Delta
from playfilo.sandbox.jobs import JobInfo
from playfilo.workspace.diff import FileDiff

CompactionReason = Literal["manual", "threshold", "overflow"]
EndReason = Literal["done", "length", "aborted", "timeout", "max_steps", "max_cost", "repeats", "error"]


@dataclass(frozen=True)
class AgentStart:
    pass


@dataclass(frozen=True)
class AgentEnd:
    """The prompt is finished, with all its retries, jumps and follow-ups."""

    aborted: bool = False
    error: str | None = None
    # These are not compared, so that `event == AgentEnd()` tells whether all went well.
    reason: EndReason = field(default="done", compare=False)
    steps: int = field(default=0, compare=False)
    """As the limit on steps counts them: with those of its tasks, and without retries and summaries."""
    usage: Usage | None = field(default=None, compare=False)
    """Of all its requests, with retries, summaries and tasks. It, or its `cost`, is `None` if any part is unknown."""


@dataclass(frozen=True)
class TurnStart:
    pass


@dataclass(frozen=True)
class TurnEnd:
    reply: AssistantMessage


@dataclass(frozen=True)
class ReplyStart:
    """An attempt begins. Deltas from an earlier attempt at the same reply are void."""


@dataclass(frozen=True)
class ReplyDelta:
    delta: Delta


@dataclass(frozen=True)
class MessageEnd:
    """A message is in the history: the user's, a reply, a tool's result or a jump's note."""

    node: Node


@dataclass(frozen=True)
class ToolStart:
    call: ToolCall


@dataclass(frozen=True)
class ToolProgress:
    call: ToolCall
    text: str
    """The next piece of output."""


@dataclass(frozen=True)
class ToolEnd:
    call: ToolCall
    result: ToolResultMessage


@dataclass(frozen=True)
class Jumped:
    left: str
    target: str
    note: str
    tokens_before: int
    tokens_after: int
    restored: tuple[str, ...] = ()
    """The files that were put back."""


@dataclass(frozen=True)
class RetryStart:
    attempt: int
    max_attempts: int
    seconds: float
    error: str


@dataclass(frozen=True)
class RetryEnd:
    attempt: int
    error: str | None = None


@dataclass(frozen=True)
class CompactionStart:
    reason: CompactionReason


@dataclass(frozen=True)
class CompactionEnd:
    reason: CompactionReason
    node: Node | None = None
    tokens_before: int = 0
    tokens_after: int = 0
    error: str | None = None
    """With neither a node nor an error, it was aborted."""


@dataclass(frozen=True)
class ResultsCleared:
    """Old tool results have left the context. They are still in the history."""

    count: int
    tokens_before: int
    tokens_after: int


@dataclass(frozen=True)
class QueueChanged:
    steering: tuple[UserMessage, ...]
    follow_ups: tuple[UserMessage, ...]


@dataclass(frozen=True)
class JobEnded:
    job: JobInfo


@dataclass(frozen=True, kw_only=True)
class TaskInfo:
    """How a task stands."""

    id: str
    """Of its session."""
    name: str
    """Such as `task 2`, `attempt 1` or `side question`."""
    text: str
    call_id: str | None
    """Of the `delegate` call that started it."""
    files: Literal["read", "own"]
    model: str
    head: str
    state: Literal["waiting", "running", "done", "failed", "stopped"] = "waiting"
    activity: str = ""
    """Its latest call, in a few words."""
    steps: int = 0
    usage: Usage | None = None
    seconds: float = 0
    answer: str = ""
    error: str | None = None
    changes: tuple[FileDiff, ...] = ()
    unkept: tuple[str, ...] = ()
    """Files that it made or changed and that snapshots leave out, so that `adopt` cannot bring them."""
    passed: bool | None = None
    """Whether an attempt passed its check, if it had one."""
    check_output: str = ""

    @property
    def line_counts(self) -> tuple[int, int]:
        """Lines added and removed."""
        counts = [change.line_counts for change in self.changes]
        return sum(added for added, _ in counts), sum(removed for _, removed in counts)


@dataclass(frozen=True)
class TaskStart:
    task: TaskInfo


@dataclass(frozen=True)
class TaskUpdate:
    task: TaskInfo
    event: "Event"
    """What has happened inside it."""


@dataclass(frozen=True)
class TaskEnd:
    task: TaskInfo


@dataclass(frozen=True)
class CommandsChanged:
    """An MCP server's prompts have joined or left the agent's `commands`."""


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, though the work goes on."""

    text: str


Event = (
    AgentStart
    | AgentEnd
    | TurnStart
    | TurnEnd
    | ReplyStart
    | ReplyDelta
    | MessageEnd
    | ToolStart
    | ToolProgress
    | ToolEnd
    | Jumped
    | RetryStart
    | RetryEnd
    | CompactionStart
    | CompactionEnd
    | ResultsCleared
    | QueueChanged
    | JobEnded
    | TaskStart
    | TaskUpdate
    | TaskEnd
    | CommandsChanged
    | Notice
)
