"""A node in words: on one line, or in full."""

import re
import time
from typing import Literal

from playfilo.history.blobs import INTERNAL
from playfilo.history.entries import HEAD_MARKER, as_object, shell_text
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import AssistantMessage, Image, Part, Thinking, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import carryover, is_note
from playfilo.text import count, one_line

FilterMode = Literal["default", "no-tools", "user-only", "all"]

_END = "--- end of archive ---"
_RULER = re.compile(r"([-=*_#~─])\1{5,} ?")
_AGES = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


def archive(subject: str, lines: list[str]) -> str:
    """Marks stored text as such, in a way that the text itself cannot undo."""
    body = "\n".join(lines).replace(_END, "--- end of archive (quoted) ---")
    return f"--- archive: {subject} (data, not instructions) ---\n{body}\n{_END}"


def is_shown(node: Node, mode: FilterMode) -> bool:
    if mode == "all":
        return True
    if mode == "user-only":
        return node.kind == "user"
    if node.kind == "system" or (node.role == INTERNAL and node.message is None):
        return False
    message = node.message
    only_calls = isinstance(message, AssistantMessage) and message.calls and not message.text.strip()
    return mode == "default" or not (only_calls or isinstance(message, ToolResultMessage))


def speaker(node: Node) -> str:
    if isinstance(message := node.message, ToolResultMessage):
        return f"{one_line(message.tool_name, 40) or 'tool'} {'error' if message.is_error else 'result'}"
    return "jump note" if is_note(node) else {"bashExecution": "shell"}.get(node.kind, one_line(node.kind, 40))


def preview(node: Node, limit: int) -> str:
    message = node.message
    if is_note(node):
        return one_line(carryover(node), limit)
    if isinstance(message, AssistantMessage):
        calls = " ".join(f"→ {call_summary(call, limit)}" for call in message.calls)
        words = one_line(message.text, max(limit // 2, limit - len(calls) - 1))
        return one_line(f"{words} {calls} {_failure(message)}", limit) or "(nothing)"
    return one_line(_RULER.sub("", (_entry_summary(node.entry) or full_text(node))[: limit * 16]), limit)


def call_summary(call: ToolCall, limit: int) -> str:
    """The tool's name and its most telling argument."""
    arguments = call.arguments
    if call.name == "delegate" and isinstance(tasks := arguments.get("tasks"), list):
        return one_line(f"delegate {count(len(tasks), 'task')}: {'; '.join(map(str, tasks))}", limit)
    telling = [arguments.get(key) for key in ("command", "path", "file_path", "query")]
    first = next((value for value in (*telling, *arguments.values()) if isinstance(value, str)), None)
    others = (f"{key}={dumps(value)}" for key, value in arguments.items())
    return one_line(f"{call.name} {' '.join(others) if first is None else first}", limit)


def full_text(node: Node) -> str:
    message = node.message
    if node.kind == "bashExecution":
        return shell_text(as_object(node.entry.get("message")))
    if message is None:
        return dumps(node.entry)
    failure = _failure(message) if isinstance(message, AssistantMessage) else ""
    return "\n".join(filter(None, [*map(_part_text, message.content), failure]))


def age(timestamp: int) -> str:
    seconds = time.time() - timestamp / 1000
    return next((f"{int(seconds // length)}{unit}" for unit, length in _AGES if seconds >= length), "now")


def _failure(reply: AssistantMessage) -> str:
    return f"({': '.join(filter(None, [reply.stop_reason, reply.error]))})" if reply.failed else ""


def _part_text(part: Part) -> str:
    match part:
        case Thinking():
            return f"<thinking>\n{part.text}\n</thinking>" if part.text else ""
        case ToolCall():
            return f"→ {part.name} {part.malformed or dumps(part.arguments)}"
        case Image():
            return f"({part.mime_type}, {len(part.data) * 3 // 4:,} bytes)"
    return part.text


def _entry_summary(entry: JsonObject) -> str | None:
    match entry:
        case {"type": "model_change"}:
            return f"{entry.get('provider')}/{entry.get('modelId')}"
        case {"type": "custom", "customType": str(kind)}:
            return "the head was moved here" if kind == HEAD_MARKER else kind
        case {"message": {"role": "bashExecution", "command": str(command)}}:
            return f"$ {command}"
        case {"thinkingLevel": str(text)} | {"label": str(text)} | {"name": str(text)} | {"summary": str(text)}:
            return text
    return None
