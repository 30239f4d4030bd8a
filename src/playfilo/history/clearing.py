"""Which old tool results to clear from the context. They stay in the graph, where `recall` reads them."""

from collections.abc import Sequence
from typing import NamedTuple

from playfilo.history.context import Shown
from playfilo.history.messages import AssistantMessage, ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.history.tokens import message_tokens
from playfilo.text import count

_WORTH_CLEARING = 60
"""Tokens. The line that replaces a result takes a third of that."""


class Clearing(NamedTuple):
    node: Node
    line: str
    """What the model sees in its place."""
    freed: int
    """Tokens."""


def clearable(shown: Sequence[Shown], keep_tokens: int) -> list[Clearing]:
    """Oldest first. The newest `keep_tokens` of results stay, and always those that the model has yet to see."""
    found, was_seen = [], False
    for node, message in reversed(shown):
        was_seen |= isinstance(message, AssistantMessage) and not message.failed
        if isinstance(message, ToolResultMessage):
            keep_tokens -= (tokens := message_tokens(message))
            if was_seen and keep_tokens < 0 and tokens >= _WORTH_CLEARING:
                line = _line(node, message)
                found.append(Clearing(node, line, tokens - len(line) // 4))
    return found[::-1]


def _line(node: Node, result: ToolResultMessage) -> str:
    size = count(result.text.count("\n") + 1, "line")
    return f"[Cleared to save room: {size}. `recall` {short(node.id)} shows it.]"
