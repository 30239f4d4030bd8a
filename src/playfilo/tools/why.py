"""The model's side of `why`."""

from collections.abc import Callable

from playfilo.agent.tool import Tool, ToolContext, environment_of
from playfilo.config import Config
from playfilo.history.describe import archive
from playfilo.history.jsontext import JsonObject
from playfilo.memory.view import View
from playfilo.sandbox.effects import Reading
from playfilo.tools.files import locate
from playfilo.tools.schemas import schema, text, whole_number

_DESCRIPTION = (
    "Find the step that last changed a line of a file: its request, the model's reasons, earlier versions and "
    "abandoned attempts. Use it before you change code whose purpose is unclear."
)
_PARAMETERS = schema("path", "line", path=text(), line=whole_number(1))


def why_tool(config: Config, view: Callable[[], View]) -> Tool:
    async def run(arguments: JsonObject, context: ToolContext) -> str:
        from playfilo.memory.why.files import why
        from playfilo.memory.why.wording import describe_line

        to_read = environment_of(context).to_read
        file = to_read(_effect(arguments, context).path)
        found = why(config, view(), to_read(context.cwd), file, int(arguments["line"]))
        # It reads history, and is no way to read a file: the line is quoted only if a model wrote it.
        is_models = found.author == "model" and found.basis == "record"
        return archive("why a line is there", describe_line(found, with_text=is_models))

    return Tool("why", _DESCRIPTION, _PARAMETERS, run, writes=False, _effect=_effect)


def _effect(arguments: JsonObject, context: ToolContext) -> Reading:
    """Old versions of a file are as private as the file, so the rules for reading it apply."""
    return Reading(locate(arguments["path"], context.cwd, context.environ))
