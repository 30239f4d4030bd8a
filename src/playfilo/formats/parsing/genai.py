"""The message parts of Google's model API, which Gemini CLI and its fork Qwen Code both record."""

from typing import Any

from playfilo.formats.parsing.unlinked import objects, token_count
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import Content, Image, Text, Thinking, ToolCall, Usage

ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"
"""Both put this in the model's mouth after a summary."""


def parts(value: Any) -> list[JsonObject]:
    """The API takes a text, a part, or a list of either."""
    items = value if isinstance(value, list) else [value]
    return objects([{"text": item} if item and isinstance(item, str) else item for item in items])


def content(value: Any) -> tuple[Content, ...]:
    """Without calls and their responses."""
    return tuple(filter(None, map(_content_part, parts(value))))


def reply_parts(value: Any) -> list[Text | Thinking | ToolCall]:
    found: list[Text | Thinking | ToolCall] = []
    for part in parts(value):
        if text := as_text(part.get("text")):
            found.append(Thinking(text) if part.get("thought") else Text(text))
        elif called := as_object(part.get("functionCall")):
            found.append(call(called))
    return found


def call(called: JsonObject) -> ToolCall:
    return ToolCall(call_id(called), as_text(called.get("name")) or "", as_object(called.get("args")))


def call_id(call_or_response: JsonObject) -> str:
    return as_text(call_or_response.get("id")) or as_text(call_or_response.get("name")) or ""


def responses(value: Any) -> list[JsonObject]:
    return objects([part.get("functionResponse") for part in parts(value)])


def result(response: JsonObject) -> tuple[tuple[Content, ...], bool]:
    """What a tool gave, and whether it failed."""
    body = as_object(response.get("response"))
    text = as_text(body.get("output")) or as_text(body.get("error")) or (dumps(body) if any(body.values()) else "")
    return (Text(text), *content(response.get("parts"))), bool(body.get("error"))


def usage(prompt: Any, cached: Any, output: Any) -> Usage:
    return Usage(max(token_count(prompt) - token_count(cached), 0), token_count(output), token_count(cached))


def _content_part(part: JsonObject) -> Content | None:
    match part:
        case {"text": str(text)}:
            return Text(text)
        case {"inlineData": {"mimeType": str(kind), "data": str(data)}} if kind.startswith("image/"):
            return Image(data, kind)
        case {"inlineData": {"mimeType": str(kind)}} | {"fileData": {"fileUri": str(kind)}}:
            return Text(f"[{kind}]")
    return None
