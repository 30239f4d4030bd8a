"""One command from the client: its fields, checked as they are read, and its one response."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from playfilo.errors import UsageError
from playfilo.history.entries import as_object, as_text
from playfilo.history.images import acceptable
from playfilo.history.jsontext import JsonObject, dumps, loads
from playfilo.history.messages import Image
from playfilo.hosts.rpc.lines import MAX_LINE, Writer
from playfilo.hosts.rpc.stream import present
from playfilo.text import one_line

_KINDS = {str: "a string", bool: "true or false", int: "a whole number", list: "an array"}


@dataclass(frozen=True)
class Encoded:
    """Data that is JSON text already."""

    text: str


Data = JsonObject | Encoded | None


def parse(line: bytes | None) -> JsonObject:
    """Raises `ValueError`."""
    if line is None:
        raise ValueError(f"the line is longer than the limit of {MAX_LINE >> 20} MB")
    if not isinstance(fields := loads(line.decode("utf-8-sig")), dict):
        raise ValueError('a command is an object, as in {"type": "get_state"}')
    return fields


class Request:
    def __init__(self, fields: JsonObject, writer: Writer) -> None:
        self.id = fields.get("id")
        self.kind = one_line(as_text(fields.get("type")) or "parse", 100)
        self.is_answered = False
        self._fields = fields
        self._writer = writer

    def text(self, name: str, default: str | None = None) -> str:
        return str(self._field(name, str, default))

    def flag(self, name: str, default: bool | None = None) -> bool:
        return bool(self._field(name, bool, default))

    def number(self, name: str) -> int:
        return int(self._field(name, int, None))

    def choice(self, name: str, choices: Collection[str], default: str | None = None) -> str:
        if (value := self.text(name, default)) not in choices and value != default:
            raise UsageError(f"{name} must be one of {', '.join(choices)}, not {one_line(value, 80)!r}.")
        return value

    def images(self) -> list[Image]:
        images = []
        for number, item in enumerate(self._field("images", list, []), 1):
            if not (image := acceptable(Image(as_text(as_object(item).get("data")) or "", ""))):
                raise UsageError(
                    f"Image {number} needs as its data a PNG, JPEG, GIF or WebP in base64, "
                    "of at most 5 MB and 8,000 pixels a side."
                )
            images.append(image)
        return images

    def succeed(self, data: Data = None) -> None:
        if isinstance(data, Encoded):
            self._respond(f',"data":{data.text}', success=True)
        else:
            self._respond(success=True, data=data)

    def fail(self, error: str) -> None:
        self._respond(success=False, error=error)

    def _respond(self, encoded_fields: str = "", **fields: object) -> None:
        if not self.is_answered:
            text = dumps(present(id=self.id, type="response", command=self.kind, **fields))
            self._writer.send_text(f"{text[:-1]}{encoded_fields}}}")
            self.is_answered = True

    def _field(self, name: str, kind: type, default: object) -> Any:
        value = default if self._fields.get(name) is None else self._fields[name]
        if not isinstance(value, kind):
            raise UsageError(f"{self.kind} needs {name} to be {_KINDS[kind]}.")
        return value
