"""What of a node can be found."""

import re
from collections.abc import Iterator
from typing import Any

from playfilo.history.entries import as_text
from playfilo.history.messages import Image, Message, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import carryover, is_note

# Other agents put the name of a server before those of its tools.
_MEMORY_TOOL = re.compile(r"(.*playfilo[_.-]+)?(life|recall|trace|search|tobe)")
_MEMORY_COMMAND = re.compile(r"\s*playfilo (life|recall|trace|search)\b[^;&\n]*")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def searchable_text(node: Node) -> str:
    """Without what only repeats other nodes, or every search would find the searches before it."""
    return _COLOUR.sub("", _text(node))


def call_text(call: ToolCall) -> str:
    if _MEMORY_TOOL.fullmatch(call.name) or _MEMORY_COMMAND.fullmatch(as_text(call.arguments.get("command")) or ""):
        return ""
    return " ".join([call.name, *_values(call.malformed or call.arguments)])


def _text(node: Node) -> str:
    if is_note(node):
        return carryover(node)
    match node.entry:
        case {"type": "compaction" | "branch_summary", "summary": str(text)}:
            return text
        case {"type": "label", "label": str(text)} | {"type": "session_info", "name": str(text)}:
            return text
        case {"message": {"role": "bashExecution", "command": str(command)} as shell} if node.message:
            return "" if _MEMORY_COMMAND.fullmatch(command) else f"{command}\n{as_text(shell.get('output')) or ''}"
    return "\n".join(filter(None, _message_texts(node.message))) if node.message else ""


def _message_texts(message: Message) -> Iterator[str | None]:
    if isinstance(message, ToolResultMessage) and (
        _MEMORY_TOOL.fullmatch(message.tool_name) or message.text.startswith("--- archive: ")
    ):
        return
    for part in message.content:
        if isinstance(part, ToolCall):
            yield call_text(part)
        elif not isinstance(part, Image):
            yield part.text
    yield getattr(message, "error", None)


def _values(arguments: Any) -> Iterator[str]:
    """As they are, since in JSON a word that begins a line would begin with the n of its escape."""
    waiting = [arguments]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, str) or type(value) is int:
            yield str(value)
