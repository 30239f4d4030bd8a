"""Checking a call's arguments, after mending the slips that models often make."""

from contextlib import suppress
from typing import Any

from playfilo.agent.tool import Tool, ToolError
from playfilo.history.entries import as_list, as_object
from playfilo.history.jsontext import JsonObject, loads
from playfilo.text import one_line

_PARSED_FROM_TEXT = ("array", "object", "integer", "number", "boolean")
_MAX_PROBLEMS = 5


def checked(tool: Tool, arguments: JsonObject) -> JsonObject:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    properties, required = as_object(tool.parameters.get("properties")), as_list(tool.parameters.get("required"))
    mended = {
        key: _mend(value, as_object(properties.get(key)).get("type"))
        for key, value in arguments.items()
        if value is not None or key in required
    }
    # With an empty registry, a `$ref` to a URL is an error instead of a download.
    validator = validators.validator_for(tool.parameters, Draft202012Validator)(tool.parameters, registry=Registry())
    if problems := [
        f"{'.'.join(map(str, error.absolute_path)) or 'arguments'}: {one_line(error.message, 300)}"
        for error in validator.iter_errors(mended)
    ]:
        raise ToolError(f"Wrong arguments for {tool.name}. {'; '.join(problems[:_MAX_PROBLEMS])}")
    return mended


def _mend(value: Any, wanted: Any) -> Any:
    if isinstance(value, str) and wanted in _PARSED_FROM_TEXT:
        with suppress(ValueError):
            value = loads(value)
    if wanted == "array" and isinstance(value, dict):
        return [value]
    return int(value) if wanted == "integer" and isinstance(value, float) and value.is_integer() else value
