"""Pi's session entries, which are plain JSON, to and from our messages.

Entries come from many programs and releases, so every field may be missing or of another type. That is dealt with
here, once.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import (
    AssistantMessage,
    Binding,
    Content,
    Cost,
    Image,
    Message,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    Usage,
    UserMessage,
)

HEAD_MARKER = "playfilo.head"
"""The `customType` of the hidden entry that makes a moved head the last line of its file."""

REFERENCES = ("parentId", "firstKeptEntryId", "targetId", "fromId")
"""The fields of an entry that hold the id of another."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_TOKEN_KEYS = ("input", "output", "cacheRead", "cacheWrite")
_PRICE_KEYS = ("total", *_TOKEN_KEYS)
_BINDING_KEYS = ("systemPrompt", "tools", "history")
_SUMMARY_OPENINGS = {
    "compactionSummary": "The earlier part of this conversation was folded into this summary:",
    "branchSummary": "This conversation came back from another branch. A summary of that branch:",
}


def iso_time(milliseconds: int) -> str:
    return (_EPOCH + milliseconds * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def epoch_ms(timestamp: Any) -> int | None:
    try:
        moment = datetime.fromisoformat(timestamp)
        return ((moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
    except (TypeError, ValueError, OverflowError):
        return None


def as_text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def pi_message(entry: JsonObject) -> JsonObject | None:
    """The message that Pi puts in its context for this entry, if any."""
    match entry.get("type"):
        case "message":
            return as_object(entry.get("message")) or None
        case "compaction":
            role, keys = "compactionSummary", ["summary", "tokensBefore"]
        case "branch_summary" if entry.get("summary"):
            role, keys = "branchSummary", ["summary", "fromId"]
        case "custom_message":
            role, keys = "custom", ["customType", "content", "display", "details"]
        case _:
            return None
    fields = {key: entry[key] for key in keys if key in entry}
    return {"role": role, **fields, "timestamp": epoch_ms(entry.get("timestamp"))}


def read_message(raw: JsonObject | None) -> Message | None:
    """What a model is shown of one of Pi's messages, or `None` for those that are never sent."""
    if raw is None:
        return None
    match raw.get("role"):
        case "user" | "custom":
            return UserMessage(_read_content(raw))
        case "assistant":
            return _read_reply(raw)
        case "toolResult":
            call_id, name = as_text(raw.get("toolCallId")) or "", as_text(raw.get("toolName")) or ""
            return ToolResultMessage(call_id, name, _read_content(raw), bool(raw.get("isError")), raw.get("details"))
        case "bashExecution" if not raw.get("excludeFromContext"):
            return UserMessage((Text(shell_text(raw)),))
        case str(role) if role in _SUMMARY_OPENINGS:
            return UserMessage((Text(f"{_SUMMARY_OPENINGS[role]}\n\n<summary>\n{raw.get('summary', '')}\n</summary>"),))
    return None


def read_usage(value: Any) -> Usage | None:
    raw = as_object(value)
    input_, output, cache_read, cache_write = [int(_amount(raw.get(key))) for key in _TOKEN_KEYS]
    if not (input_ or output or cache_read or cache_write):  # Pi writes zeros where it knows nothing.
        return None
    prices = as_object(raw.get("cost"))
    known = "total" in prices and not raw.get("costUnknown")
    cost = Cost(*[_amount(prices.get(key)) for key in _PRICE_KEYS]) if known else None
    return Usage(input_, output, cache_read, cache_write, cost)


def shell_text(raw: JsonObject) -> str:
    lines = [f"The user ran a shell command:\n$ {raw.get('command', '')}", as_text(raw.get("output")) or "(no output)"]
    if raw.get("cancelled"):
        lines.append("(cancelled)")
    elif raw.get("exitCode"):
        lines.append(f"(exit code {raw['exitCode']})")
    if raw.get("truncated") and raw.get("fullOutputPath"):
        lines.append(f"(the whole output is in {raw['fullOutputPath']})")
    return "\n".join(lines)


def message_json(message: Message, timestamp: int) -> JsonObject:
    content = [part_json(part) for part in message.content]
    match message:
        case UserMessage():
            fields: JsonObject = {"role": "user", "content": content}
        case ToolResultMessage():
            fields = {"role": "toolResult", "toolCallId": message.call_id, "toolName": message.tool_name}
            fields |= {"content": content, "details": message.details, "isError": message.is_error}
        case AssistantMessage():
            fields = {"role": "assistant", "content": content, "api": message.api, "provider": message.provider}
            fields |= {"model": message.model, "usage": usage_json(message.usage), "stopReason": message.stop_reason}
            fields |= {"errorMessage": message.error, "responseId": message.response_id}
            if made := message.made_with:
                fields["madeWith"] = {"systemPrompt": made.system_prompt, "tools": made.tools, "history": made.history}
    return _present(fields | {"timestamp": timestamp})


def part_json(part: Part) -> JsonObject:
    match part:
        case Text():
            return _present({"type": "text", "text": part.text, "textSignature": part.signature})
        case Image():
            return {"type": "image", "data": part.data, "mimeType": part.mime_type}
        case Thinking():
            extras = {"thinkingSignature": part.signature, "redacted": part.redacted or None}
            return {"type": "thinking", "thinking": part.text, **_present(extras)}
        case ToolCall():
            extras = {"thoughtSignature": part.signature, "malformedArguments": part.malformed}
            return {
                "type": "toolCall",
                "id": part.id,
                "name": part.name,
                "arguments": part.arguments,
                **_present(extras),
            }


def usage_json(usage: Usage | None) -> JsonObject:
    """Pi reads these fields without checking for them, so they are all there even when we know nothing."""
    usage = usage or Usage()
    cost = usage.cost or Cost(0)
    tokens = zip(_TOKEN_KEYS, (usage.input, usage.output, usage.cache_read, usage.cache_write), strict=True)
    prices = zip(_TOKEN_KEYS, (cost.input, cost.output, cost.cache_read, cost.cache_write), strict=True)
    fields = {**dict(tokens), "totalTokens": usage.tokens, "cost": {**dict(prices), "total": cost.total}}
    return fields if usage.cost else fields | {"costUnknown": True}


def _present(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value is not None}


def _amount(value: Any) -> float:
    return value if type(value) in (int, float) and 0 < value < 2**63 else 0


def _read_reply(raw: JsonObject) -> AssistantMessage:
    made = as_object(raw.get("madeWith"))
    return AssistantMessage(
        content=tuple([part for part in _read_parts(raw) if not isinstance(part, Image)]),
        stop_reason=as_text(raw.get("stopReason")) or "stop",
        api=as_text(raw.get("api")),
        provider=as_text(raw.get("provider")),
        model=as_text(raw.get("model")),
        usage=read_usage(raw.get("usage")),
        error=as_text(raw.get("errorMessage")),
        response_id=as_text(raw.get("responseId")),
        made_with=Binding(*(str(made.get(key)) for key in _BINDING_KEYS)) if made else None,
    )


def _read_content(raw: JsonObject) -> tuple[Content, ...]:
    return tuple([part for part in _read_parts(raw) if isinstance(part, (Text, Image))])


def _read_parts(raw: JsonObject) -> list[Part]:
    content = raw.get("content")
    if isinstance(content, str):
        return [Text(content)]
    return [part for item in as_list(content) if (part := _read_part(as_object(item)))]


def _read_part(raw: JsonObject) -> Part | None:
    match raw.get("type"):
        case "text":
            return Text(as_text(raw.get("text")) or "", as_text(raw.get("textSignature")))
        case "image":
            return Image(as_text(raw.get("data")) or "", as_text(raw.get("mimeType")) or "")
        case "thinking":
            signature = as_text(raw.get("thinkingSignature"))
            return Thinking(as_text(raw.get("thinking")) or "", signature, bool(raw.get("redacted")))
        case "toolCall":
            arguments, malformed = raw.get("arguments"), as_text(raw.get("malformedArguments"))
            if arguments is not None and not isinstance(arguments, dict):
                malformed = dumps(arguments)
            call_id, name = as_text(raw.get("id")) or "", as_text(raw.get("name")) or ""
            return ToolCall(call_id, name, as_object(arguments), as_text(raw.get("thoughtSignature")), malformed)
    return None
