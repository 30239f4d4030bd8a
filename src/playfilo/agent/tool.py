"""The tool protocol."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from playfilo.errors import PlayfiloError
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Content, Text, ToolSpec
from playfilo.redaction import Redactor
from playfilo.redaction.fingerprints import Fingerprints
from playfilo.sandbox.effects import Calling, Effect, Writing
from playfilo.sandbox.environment import Environment
from playfilo.travel.jump import Jump


class ToolError(PlayfiloError):
    """Raised by a tool to tell the model what went wrong and what to try."""


@dataclass(frozen=True)
class ToolResult:
    content: tuple[Content, ...]
    details: Any = None
    """JSON for the user's eyes; never sent to the model."""
    is_error: bool = False
    _jump: Jump | None = None

    @classmethod
    def of(cls, text: str, details: Any = None, *, is_error: bool = False) -> "ToolResult":
        return cls((Text(text),), details, is_error)


@dataclass(frozen=True)
class ToolContext:
    cwd: Path
    output_folder: Path
    """Where to keep output that is too long for the model. It may not exist yet."""
    environ: Mapping[str, str]
    progress: Callable[[str], object] = lambda text: None
    """Shows the user the next piece of output. If the call is aborted, its result ends with these pieces."""
    secrets: Collection[str] = field(default=(), repr=False)
    forgotten: Fingerprints = field(default_factory=Fingerprints, repr=False)
    _environment: Environment | None = field(default=None, repr=False, kw_only=True)


def environment_of(context: ToolContext) -> Environment:
    """The context's own `cwd` and `environ` hold, since a user's program may have replaced them."""
    given = context._environment or Environment(context.cwd, context.environ)
    return replace(given, cwd=context.cwd, variables=context.environ)


def redactor_of(context: ToolContext) -> Redactor:
    return Redactor(set(context.secrets), context.forgotten)


def within(environment: Environment, context: ToolContext) -> ToolContext:
    return replace(context, cwd=environment.cwd, environ=environment.variables, _environment=environment)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: JsonObject
    """A JSON Schema. Arguments are checked against it before `run` sees them."""
    run: Callable[[JsonObject, ToolContext], Awaitable[ToolResult | str]]
    """An abort cancels it."""
    writes: bool = True
    """Whether it may change files. Calls that cannot run side by side, and need no snapshot."""
    _effect: Callable[[JsonObject, ToolContext], Effect] | None = field(default=None, repr=False, kw_only=True)

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters)


def effect_of(tool: Tool, arguments: JsonObject, context: ToolContext) -> Effect:
    return tool._effect(arguments, context) if tool._effect else Calling(tool.writes)


def file_to_change(tool: Tool, arguments: JsonObject, context: ToolContext) -> Path | None:
    """The one file that a `write` or an `edit` would change, with symlinks followed. It may not exist yet."""
    with suppress(PlayfiloError):  # The call will fail in the same way, and change nothing.
        if isinstance(effect := effect_of(tool, arguments, context), Writing):
            return environment_of(context).to_write(effect.path)
    return None
