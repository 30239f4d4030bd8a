"""Telling a match in a file's text from one in what was said or done."""

import re

from playfilo.history.entries import as_text
from playfilo.history.messages import AssistantMessage, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.memory.search.query import Query

_READERS = ("read", "read_file", "view")
_WRITERS = ("write", "write_file")
_PRINTS_A_FILE = re.compile(r"\s*(cd \S+ && )?(cat|head|tail|nl|sed -n) [^;&>]*")


def is_dump(node: Node, answered: ToolCall | None, query: Query) -> bool:
    """`answered` is the call, if the node is a result."""
    match node.message:
        case ToolResultMessage(is_error=False, tool_name=name):
            command = as_text(answered.arguments.get("command")) if answered else None
            return name.lower() in _READERS or bool(command and _PRINTS_A_FILE.fullmatch(command))
        case AssistantMessage(calls=calls, text=said) if any(call.name.lower() in _WRITERS for call in calls):
            rest = [str(value) for call in calls for key, value in call.arguments.items() if key != "content"]
            return not query.touches(" ".join([said, *rest]))
    return False
