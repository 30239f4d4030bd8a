"""How large the context is at a node, and what the node cost. The sizes are those that the agent goes by."""

from collections.abc import Sequence

from playfilo.history.context import context, live_path
from playfilo.history.describe import is_shown
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import is_note
from playfilo.history.tags import TAG_FIELD
from playfilo.history.tokens import message_tokens, text_tokens
from playfilo.history.totals import usage_of
from playfilo.store import graph, review
from playfilo.store.base import Store


def measure(store: Store, node: Node) -> JsonObject:
    """The size is as the provider `counted` it or the agent `estimated` it. Or it `adds` to the parent's.

    After a compaction it may be `fresh`, and then lacks the `overhead`.
    """
    fields = _size(store, node)
    if kind := _finer_kind(node):
        fields["kind"] = kind
    if (usage := usage_of(node)) and usage.cost:
        fields["cost"] = usage.cost.total
    if adopted := _adopted(node):
        fields["adopted"] = adopted
    return fields


def overhead(store: Store, first_replies: Sequence[str]) -> int:
    """Tokens of the system prompt and the tools. Another program's show only in what its first count has to spare."""
    for node in graph.nodes(store, first_replies):
        if isinstance(reply := node.message, AssistantMessage):
            if made := reply.made_with:
                return sum(map(text_tokens, review.blob_contents(store, [made.system_prompt, made.tools])))
            if reply.usage and not reply.failed:
                return max(0, reply.usage.tokens - _estimate(store, node))
    return 0


def _size(store: Store, node: Node) -> JsonObject:
    message = node.message
    if isinstance(message, AssistantMessage) and message.usage and not message.failed:
        return {"counted": message.usage.tokens}
    if isinstance(tagged := as_object(node.entry.get(TAG_FIELD)).get("tokens"), int):
        return {"estimated": tagged}
    if node.kind == "compaction":
        return {"fresh": _estimate(store, node)}
    return {"adds": message_tokens(message) if message else 0}


def _estimate(store: Store, node: Node) -> int:
    return sum(message_tokens(shown.message) for shown in context(live_path(graph.ancestors(store, node.id))))


def _adopted(node: Node) -> str | None:
    """The task's node whose files the user or the model took here."""
    fields = as_object(node.message.details) if isinstance(node.message, ToolResultMessage) else node.entry
    return as_text(fields.get("adopted"))


def _finer_kind(node: Node) -> str | None:
    """Where the content tells more than the outline's index did."""
    match node.message:
        case AssistantMessage(failed=failed) | ToolResultMessage(is_error=failed):
            return "error" if failed else None
    return "note" if is_note(node) else None if is_shown(node, "default") else "internal"
