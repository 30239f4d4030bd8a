"""What all protocols share in turning a reply's parts into pydantic-ai's and back."""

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
