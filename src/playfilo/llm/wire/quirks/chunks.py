"""A reply's stream, line by line, as the protocol would have it."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.llm.wire.parts import parsed
from playfilo.llm.wire.quirks.calls import Calls

_KEEPALIVES = ("", "null", "{}")


async def mended(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    stream, unended = _Stream(), bytearray()
    async for data in body:
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            lines = (unended + whole).decode(errors="replace").split("\n")
            yield "".join(event for line in lines for event in stream.read(line)).encode()
            unended.clear()
        unended += rest
    yield "".join([*stream.read(unended.decode(errors="replace")), *stream.end()]).encode()


class _Stream:
    def __init__(self) -> None:
        self._calls = Calls()
        self._head: JsonObject = {}
        self._usage: JsonObject = {}
        self._other_lines: list[str] = []
        self._failing = self._finished = self._done = False

    def read(self, line: str) -> Iterator[str]:
        field, _, value = line.removeprefix("\ufeff").partition(":")
        if self._done:
            return
        if field == "event":
            self._failing = value.strip() == "error"
        elif field == "error" or (field == "data" and self._failing):
            error = parsed(value, dict) or {"message": value.strip()}
            yield _event({"error": error.get("error") or error})
        elif field == "data" and value.strip() == "[DONE]":
            yield from self._last_chunks(complete=not self._calls.unfinished)
            yield "data: [DONE]\n\n"
        elif field == "data" and value.strip() in _KEEPALIVES:
            return
        elif (field == "data" or self._head) and (chunk := parsed(value if field == "data" else line, dict)):
            yield _event(self._chunk(chunk))  # A proxy's last words can come without the field's name.
        else:
            self._other_lines += [] if self._head else [line]
            yield f"{line}\n"

    def end(self) -> Iterator[str]:
        # A server that does not stream sends its reply, or its error, as one object.
        if not self._head and (whole := parsed("\n".join(self._other_lines), dict)):
            yield _event(self._chunk(whole) if whole.get("choices") else {"error": whole.get("error") or whole})
            yield from self._last_chunks(complete=True)
        if not self._done:
            yield from self._last_chunks(complete=False)

    def _chunk(self, chunk: JsonObject) -> JsonObject:
        choice = as_object(next(iter(as_list(chunk.get("choices"))), None))
        if error := _error_in(chunk, choice):
            return {"error": error}
        # Some repeat the totals in every chunk, and pydantic-ai would add them up.
        places = (chunk.pop("usage", None), choice.pop("usage", None), as_object(chunk.get("x_groq")).get("usage"))
        for usage in places:
            self._usage |= {key: value for key, value in as_object(usage).items() if value}
        self._head = {key: value for key, value in chunk.items() if key != "choices"} | {"choices": []}
        if not choice:
            return chunk
        reason = choice.get("finish_reason")
        # A gateway may close every stream with a plain "stop", which would hide the host's own reason.
        if reason == "null" or (self._finished and reason in ("stop", "tool_calls")):
            choice["finish_reason"] = reason = None
        self._finished |= bool(reason)
        delta = as_object(choice.get("delta", choice.get("message")))
        return chunk | {"choices": [choice | {"delta": self._delta(delta)}]}

    def _delta(self, delta: JsonObject) -> JsonObject:
        pieces = as_list(delta.pop("tool_calls", None))
        if older_form := delta.pop("function_call", None):
            pieces = pieces or [{"function": older_form}]
        if calls := [each for piece in pieces for each in self._calls.add(as_object(piece))]:
            delta["tool_calls"] = calls
        # Mistral's thinking is a kind of content.
        if thinking := "".join(_text_in(as_object(part).get("thinking")) for part in as_list(delta.get("content"))):
            delta["content"], delta["reasoning"] = _text_in(delta["content"]), thinking
        return delta

    def _last_chunks(self, *, complete: bool) -> Iterator[str]:
        self._done = True
        if not self._head:
            return
        choice: JsonObject = {"index": 0, "delta": {"tool_calls": self._calls.rest()}, "finish_reason": None}
        if complete and not self._finished:
            choice["finish_reason"] = "stop"
        if choice["finish_reason"] or choice["delta"]["tool_calls"]:
            yield _event(self._head | {"choices": [choice]})
        if usage := self._usage:
            details = as_object(usage.get("prompt_tokens_details"))
            if cached := details.get("cached_tokens") or usage.get("cached_tokens") or usage.get("num_cached_tokens"):
                usage["prompt_tokens_details"] = details | {"cached_tokens": cached}
            counts = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 0)
            yield _event(self._head | {"usage": counts | usage})


def _error_in(chunk: JsonObject, choice: JsonObject) -> Any:
    """One in a place where the SDK does not look. `[DONE]` often follows, and half a reply would pass for whole."""
    if (status := as_object(chunk.get("base_resp"))).get("status_code"):  # MiniMax
        return {"message": status.get("status_msg"), "code": status["status_code"]}
    words = chunk.get("error_message") or (chunk.get("code") and (chunk.get("message") or chunk.get("msg")))
    if "error" in (chunk.get("object"), chunk.get("type")) or (words and not choice):
        return chunk.get("error") or {"message": words} | chunk
    return choice.get("error")


def _text_in(content: Any) -> str:
    return as_text(content) or "".join(as_text(as_object(part).get("text")) or "" for part in as_list(content))


def _event(chunk: JsonObject) -> str:
    return f"data: {dumps(chunk)}\n\n"
