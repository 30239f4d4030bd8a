"""Counting messages, tokens and cost."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from playfilo.history.entries import as_object, read_usage
from playfilo.history.messages import AssistantMessage, Usage, total_usage
from playfilo.history.nodes import Node


@dataclass(frozen=True)
class Totals:
    user_messages: int
    replies: int
    tool_calls: int
    tool_results: int
    usage: Usage | None
    """The sum of what is known; its `cost` likewise."""
    unpriced_replies: int
    """Replies whose cost is unknown, and so not in the sum."""


def usage_of(node: Node) -> Usage | None:
    """Replies cost tokens, but so do summaries and some tools."""
    return read_usage(node.entry.get("usage") or as_object(node.entry.get("message")).get("usage"))


def totals(nodes: Iterable[Node]) -> Totals:
    counts: Counter[str] = Counter()
    usages = []
    for node in nodes:
        counts[node.kind] += 1
        usages.append(usage := usage_of(node))
        if isinstance(node.message, AssistantMessage):
            counts["calls"] += len(node.message.calls)
            counts["unpriced"] += not node.message.failed and not (usage and usage.cost)
    messages = counts["user"], counts["assistant"], counts["calls"], counts["toolResult"]
    return Totals(*messages, total_usage(usages), counts["unpriced"])
