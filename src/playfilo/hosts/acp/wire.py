"""The SDK's transport, on our lines: bounded in size, and with a `post` that keeps the order of events."""

from collections.abc import Callable
from typing import Any

from acp import RequestError

from playfilo.history.entries import as_object
from playfilo.history.jsontext import JsonObject, loads, map_strings
from playfilo.hosts.rpc.lines import MAX_LINE, Writer, read_lines
from playfilo.text import well_formed

PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32602, -32603
AUTH_REQUIRED, NOT_FOUND = -32000, -32002


class Wire:
    def __init__(self, source: int, writer: Writer) -> None:
        self.writer = writer
        self.once_named: dict[str, Callable[[], object]] = {}
        """By session id: what to do right after the response that tells the editor of that session."""
        self._lines = read_lines(source)

    def post(self, message: JsonObject) -> None:
        # Half of a surrogate pair makes a strict parser refuse the whole message.
        self.writer.send({"jsonrpc": "2.0"} | map_strings(message, well_formed))

    async def send(self, message: JsonObject) -> None:
        self.post(message)
        if named := self.once_named.pop(as_object(message.get("result")).get("sessionId", ""), None):
            named()

    async def receive(self) -> JsonObject | None:
        async for line in self._lines:
            await self.writer.room()
            if line and line.isspace():
                continue
            message = None
            try:
                return _checked(message := _parsed(line))
            except RequestError as error:
                asked = as_object(message).get("id") if "method" in as_object(message) else None
                self.post({"id": asked if isinstance(asked, str | int) else None, "error": error.to_error_obj()})
        return None

    async def close(self) -> None:
        """The writer's owner closes it."""


def _parsed(line: bytes | None) -> Any:
    if line is None:
        raise RequestError(INVALID_REQUEST, f"The message is larger than the limit of {MAX_LINE >> 20} MB.")
    try:
        return map_strings(loads(line.decode("utf-8-sig")), well_formed)
    except ValueError as error:
        raise RequestError(PARSE_ERROR, f"The line is not JSON in UTF-8: {error}") from None


def _checked(message: Any) -> JsonObject:
    fields = as_object(message)
    is_answer = "id" in fields and ("result" in fields or isinstance(fields.get("error"), dict))
    if not (isinstance(fields["method"], str) if "method" in fields else is_answer):
        raise RequestError(INVALID_REQUEST, "A message is one object, with a method or with the answer to a request.")
    if not isinstance(fields.get("id"), str | int | float | None):
        raise RequestError(INVALID_REQUEST, "An id is a string or a number.")
    return fields
