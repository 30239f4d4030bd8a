"""A question about one call, and the user's answer."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

from playfilo.history.jsontext import JsonObject

_ONCE, _NO, _EXPLAIN = "Yes, once", "No", "No, and tell the model what to do"

ASKER: ContextVar[str] = ContextVar("asker", default="")
"""The name of the task in which the present code runs, if any."""


def signed(question: str, asker: str) -> str:
    return f"From {asker}: {question}" if asker else question


@dataclass(frozen=True)
class PermissionAnswer:
    choice: Literal["once", "always", "no"]
    message: str = ""
    """With "no": for the model."""


@dataclass(frozen=True)
class PermissionRequest:
    call_id: str
    tool: str
    arguments: JsonObject
    subject: str
    """The command, the file with symlinks followed, or another tool's arguments."""
    why: str = ""
    """Why it is asked about. Empty where the mode asks about every such call."""
    reason: str = ""
    """The model's own, for running a command outside the sandbox."""
    diff: str = ""
    rules: tuple[str, ...] = ()
    """What "always" would allow in this project. Without any, it counts as "once"."""
    asker: str = field(default_factory=ASKER.get)
    """The task that asks, such as `task 2`. Empty for the agent itself."""

    async def ask_through(
        self, ask: Callable[[str, Sequence[str]], Awaitable[str | None]], *, subject_is_shown: bool = False
    ) -> PermissionAnswer:
        """Put it to the user as a plain question with choices."""
        subject = [] if subject_is_shown else [self.subject, self.diff.rstrip("\n")]
        heading = f"Allow {self.tool}? {self.why}." if self.why else f"Allow {self.tool}?"
        question = "\n".join(filter(None, [heading, *subject, self.reason and f"The model's reason: {self.reason}"]))
        always = [f"Yes, always in this project: {', '.join(self.rules)}"] if self.rules else []
        answer = await ask(signed(question, self.asker), [_ONCE, *always, _NO, _EXPLAIN])
        if answer == _EXPLAIN:
            return PermissionAnswer("no", await ask("What should the model do instead?", ()) or "")
        return PermissionAnswer("once" if answer == _ONCE else "always" if answer in always else "no")


Approver = Callable[[PermissionRequest], Awaitable[PermissionAnswer]]
