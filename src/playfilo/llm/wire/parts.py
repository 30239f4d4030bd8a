"""What all protocols share in turning a reply's parts into pydantic-ai's and back."""

from collections.abc import Sequence
from typing import Any

from pydantic_ai import messages as ai

from playfilo.history import jsontext
from playfilo.history.messages import Text, Thinking, ToolCall
from playfilo.llm.slips import loads_as_meant

ReplyPart = Text | Thinking | ToolCall


def decode_call(part: ai.ToolCallPart, signature: str | None = None) -> ToolCall:
    raw = part.args if isinstance(part.args, str) else jsontext.dumps(part.args or {})
    arguments = _arguments_in(raw.strip() or "{}")
    malformed = raw if arguments is None else None
    return ToolCall(part.tool_call_id, part.tool_name, arguments or {}, signature, malformed)


def encode_call(call: ToolCall, **fields: Any) -> ai.ToolCallPart:
    return ai.ToolCallPart(call.name, call.arguments, call.id, **fields)


def encode_signed(parts: Sequence[ReplyPart], system: str, redacted_id: str) -> list[ai.ModelResponsePart]:
    """For the protocols in which only thinking has a signature, and returns only with it."""
    encoded: list[ai.ModelResponsePart] = []
    for part in parts:
        match part:
            case Text():
                encoded.append(ai.TextPart(part.text))
            case Thinking(signature=signature) if signature:
                kind = redacted_id if part.redacted else None
                encoded.append(ai.ThinkingPart(part.text, id=kind, signature=signature, provider_name=system))
            case ToolCall():
                encoded.append(encode_call(part))
    return encoded


def decode_signed(parts: Sequence[ai.ModelResponsePart], redacted_id: str) -> list[ReplyPart]:
    decoded: list[ReplyPart] = []
    for part in parts:
        match part:
            case ai.TextPart():
                decoded.append(Text(part.content))
            case ai.ThinkingPart():
                decoded.append(Thinking(part.content, part.signature or None, redacted=part.id == redacted_id))
            case ai.ToolCallPart():
                decoded.append(decode_call(part))
    return decoded


def parsed(text: str | None, kind: type[Any]) -> Any:
    """The JSON value, or `None` unless it is of this kind."""
    try:
        value = jsontext.loads(text or "")
    except ValueError:
        return None
    return value if isinstance(value, kind) else None


def _arguments_in(raw: str) -> jsontext.JsonObject | None:
    try:
        value = loads_as_meant(raw)
        value = loads_as_meant(value) if isinstance(value, str) else value  # Some servers encode them twice.
    except ValueError:
        return None
    return {} if value is None else value if isinstance(value, dict) else None
