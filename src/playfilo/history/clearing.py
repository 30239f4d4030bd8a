"""Which old tool results to clear from the context. They stay in the graph, where `recall` reads them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from playfilo.history.branch_facts import answered_calls
from playfilo.history.context import Shown
from playfilo.history.messages import AssistantMessage, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.history.tokens import message_tokens, text_tokens

_WORTH_CLEARING = 60
"""Tokens. The line that replaces a result takes a quarter of that."""

_SKILL_FILE = re.compile(r"(^|/)(skill|skills/[^/]+)\.md$", re.IGNORECASE)


class Clearing(NamedTuple):
    node: Node
    line: str
    """What the model sees in its place."""
    freed: int
    """Tokens."""


def clearable(shown: Sequence[Shown], keep_replies: int, keep_tokens: int) -> list[Clearing]:
    """Oldest first. The results of the last replies stay while `keep_tokens` last, and always those not yet seen."""
    skills = {result.id for call, result, _ in answered_calls(node for node, _ in shown) if _reads_a_skill(call)}
    found, replies_since = [], 0
    for node, message in reversed(shown):
        replies_since += isinstance(message, AssistantMessage) and not message.failed
        if isinstance(message, ToolResultMessage):
            keep_tokens -= (tokens := message_tokens(message))
            is_old = replies_since >= keep_replies or keep_tokens < 0
            if replies_since and is_old and tokens >= _WORTH_CLEARING and node.id not in skills:
                line = f"[Cleared. `recall` {short(node.id)} shows it.]"
                found.append(Clearing(node, line, tokens - text_tokens(line)))
    return found[::-1]


def _reads_a_skill(call: ToolCall) -> bool:
    """Those are instructions, and a model that has lost one does not know that it should look it up."""
    return call.name == "read" and bool(_SKILL_FILE.search(str(call.arguments.get("path"))))
