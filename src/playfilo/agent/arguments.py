"""Checking a call's arguments, after mending the slips that models often make."""

from contextlib import suppress
from typing import Any

from playfilo.agent.tool import Tool, ToolError
from playfilo.history.entries import as_list, as_object
from playfilo.history.jsontext import JsonObject
from playfilo.llm.slips import loads_as_meant
from playfilo.text import one_line

_PARSED_FROM_TEXT = {"array", "object", "integer", "number", "boolean"}
_MAX_PROBLEMS = 5


def checked(tool: Tool, arguments: JsonObject) -> JsonObject:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    required = as_list(tool.parameters.get("required"))
    given = {key: value for key, value in arguments.items() if value is not None or key in required}
    mended: JsonObject = _mend(given, tool.parameters)
    # With an empty registry, a `$ref` to a URL is an error instead of a download.
    validator = validators.validator_for(tool.parameters, Draft202012Validator)(tool.parameters, registry=Registry())
    if problems := [
        f"{'.'.join(map(str, error.absolute_path)) or 'arguments'}: {one_line(error.message, 300)}"
        for error in validator.iter_errors(mended)
    ]:
        raise ToolError(f"Wrong arguments for {tool.name}. {'; '.join(problems[:_MAX_PROBLEMS])}")
    return mended


def _mend(value: Any, schema: Any) -> Any:
    """Some models, and servers that parse calls from XML, send every value as text."""
    own = as_object(schema)
    forms = [own, *map(as_object, as_list(own.get("anyOf")) + as_list(own.get("oneOf")))]
    wanted = {kind for form in forms for kind in as_list(form.get("type")) or [form.get("type")]}
    if isinstance(value, str) and "string" not in wanted and wanted & _PARSED_FROM_TEXT:
        with suppress(ValueError):
            value = loads_as_meant(value.lower() if value in ("True", "False") else value)
    if isinstance(value, dict) and "array" in wanted and "object" not in wanted:
        value = [value]
    if isinstance(value, list) and (items := [form["items"] for form in forms if "items" in form]):
        return [_mend(item, items[0] if len(items) == 1 else None) for item in value]
    if isinstance(value, dict) and (properties := as_object(own.get("properties"))):
        return {key: _mend(item, properties.get(key)) for key, item in value.items()}
    return int(value) if "integer" in wanted and isinstance(value, float) and value.is_integer() else value
