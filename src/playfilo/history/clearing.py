"""Which old tool results to clear from the context. They stay in the graph, where `recall` reads them."""

from collections.abc import Sequence
from typing import NamedTuple

from playfilo.history.tokens import text_tokens
from playfilo.history.context import Shown
from playfilo.history.messages import AssistantMessage, ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.history.tokens import message_tokens
from playfilo.text import count

_WORTH_CLEARING = 60
"""Tokens. The line that replaces a result takes a quarter of that."""


class Clearing(NamedTuple):
    node: Node
    line: str
    """What the model sees in its place."""
    freed: int
    """Tokens."""


def clearable(shown: Sequence[Shown], keep_replies: int, keep_tokens: int) -> list[Clearing]:
    """Oldest first. The results of the last replies stay while `keep_tokens` last, and always those not yet seen."""
    found, replies_since = [], 0
    for node, message in reversed(shown):
        replies_since += isinstance(message, AssistantMessage) and not message.failed
        if isinstance(message, ToolResultMessage):
            keep_tokens -= (tokens := message_tokens(message))
            is_old = replies_since >= keep_replies or keep_tokens < 0
            if replies_since and is_old and tokens >= _WORTH_CLEARING:
                line = f"[Cleared. `recall` {short(node.id)} shows it.]"
                found.append(Clearing(node, line, tokens - text_tokens(line)))
    return found[::-1]
