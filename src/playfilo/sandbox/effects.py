"""What a tool call is about to do, said before it does it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reading:
    path: Path


@dataclass(frozen=True)
class Writing:
    path: Path
    diff: Callable[[], str]
    """Of the change, without making it. Raises what the call would."""


@dataclass(frozen=True)
class Running:
    command: str
    outside_sandbox: bool = False
    reason: str = ""


@dataclass(frozen=True)
class Restoring:
    """A jump that takes the project's files along."""


@dataclass(frozen=True)
class Calling:
    """Any other tool: all that is known is whether it may change something."""

    writes: bool


Effect = Reading | Writing | Running | Restoring | Calling
