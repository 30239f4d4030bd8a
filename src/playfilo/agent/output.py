"""A prompt whose answer is data.

The schema and any correction are messages on the path. A tool or a system prompt for the one prompt would change the
start of the request, and so lose the provider's cache and the model's earlier reasoning.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.jsontext import JsonObject, dumps, loads
from playfilo.history.messages import AssistantMessage, Text, UserMessage
from playfilo.text import one_line

MAX_CORRECTIONS = 2

_MAX_PROBLEMS = 5
_OPENING_FENCE = re.compile(r"^```\w*[ \t]*\r?\n", re.MULTILINE)

Reader = Callable[[str], Any]
"""From JSON text to the value. Raises `ValueError` with what the model should mend."""


class OutputError(PlayfiloError):
    """A prompt ended with no answer of the wanted shape. The session can go on."""


class WantedOutput:
    def __init__(self, shape: Any) -> None:
        """`shape` is a JSON Schema, or a type that pydantic can validate."""
        schema, self._read = _of_schema(dict(shape)) if isinstance(shape, Mapping) else _of_type(shape)
        self.request = Text(
            f"When the work is done, reply with only one JSON value that fits this JSON Schema:\n{dumps(schema)}"
        )
        self.value: Any = None
        """Of the last reply that passed `check`."""
        self._corrections = 0

    def check(self, reply: AssistantMessage) -> UserMessage | None:
        """What to tell the model, if the reply does not fit. Raises `OutputError` once it has had its tries."""
        try:
            self.value = self._read(_json_in(reply.text))
        except ValueError as error:
            if self._corrections == MAX_CORRECTIONS:
                raise OutputError(
                    f"The answer does not fit the schema after {MAX_CORRECTIONS + 1} tries: {error}"
                ) from None
            self._corrections += 1
            # With the schema again, since a jump or a compaction may have taken it out of view.
            return UserMessage((Text(f"That reply cannot be used: {error}"), self.request))
        return None


def _json_in(text: str) -> str:
    """The reply's last code block, since models often add one and a few words. Else the whole reply."""
    if (closing := text.rfind("\n```")) >= 0 and (openings := list(_OPENING_FENCE.finditer(text, 0, closing + 1))):
        text = text[openings[-1].end() : closing]
    try:
        loads(text)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error}).") from None
    return text


def _of_type(kind: Any) -> tuple[JsonObject, Reader]:
    import pydantic

    try:
        adapter = pydantic.TypeAdapter(kind)
        schema = adapter.json_schema()
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise UsageError(f"output must be a JSON Schema, or a type that has one. {one_line(str(error), 300)}") from None

    def read(text: str) -> Any:
        try:
            return adapter.validate_json(text)
        except pydantic.ValidationError as error:
            raise ValueError(_listed((each["loc"], each["msg"]) for each in error.errors())) from None

    return schema, read


def _of_schema(schema: JsonObject) -> tuple[JsonObject, Reader]:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    dialect = validators.validator_for(schema, Draft202012Validator) if isinstance(schema.get("$schema"), str) else None
    try:
        (dialect := dialect or Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise UsageError(f"The output's schema is no JSON Schema: {_listed([(error.path, error.message)])}") from None
    except RecursionError:
        raise UsageError("The output's schema is nested too deeply. Move its parts into $defs.") from None
    # With an empty registry, a `$ref` to a URL is an error instead of a download.
    validator = dialect(schema, registry=Registry())

    def read(text: str) -> Any:
        value = loads(dumps(loads(text)))  # NaN and infinity, which JSON lacks, become null.
        try:
            problems = _listed((error.absolute_path, error.message) for error in validator.iter_errors(value))
        except Unresolvable as error:
            raise UsageError(f"The output's schema refers to {error.ref}, which is not in it.") from None
        except RecursionError:
            raise UsageError("The output's schema refers to itself without end.") from None
        if problems:
            raise ValueError(problems)
        return value

    return schema, read


def _listed(problems: Iterable[tuple[Sequence[object], str]]) -> str:
    lines = (f"{'.'.join(map(str, path)) or 'the value'}: {one_line(message, 300)}" for path, message in problems)
    return "; ".join(line for _, line in zip(range(_MAX_PROBLEMS), lines, strict=False))
