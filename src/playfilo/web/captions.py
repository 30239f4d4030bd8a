"""What a node's row in the graph says, and how large the context is there."""

import re

from playfilo.history.context import live_path
from playfilo.history.describe import is_shown, preview, speaker
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import is_note
from playfilo.history.tokens import context_tokens, message_tokens
from playfilo.history.totals import usage_of
from playfilo.store import graph
from playfilo.store.base import Store
from playfilo.text import one_line, printable

_PREVIEW_LENGTH = 100
_RULE = re.compile("[-=_*~─]{4,}")


def caption(store: Store, node: Node) -> JsonObject:
    words = _RULE.sub(lambda rule: rule[0][:3], preview(node, 2 * _PREVIEW_LENGTH))
    fields: JsonObject = {"speaker": printable(speaker(node)), "preview": printable(one_line(words, _PREVIEW_LENGTH))}
    if kind := _finer_kind(node):
        fields["kind"] = kind
    if (usage := usage_of(node)) and usage.cost:
        fields["cost"] = usage.cost.total
    return fields | _size(store, node)


def _finer_kind(node: Node) -> str | None:
    """Where the content tells more than the outline's index did."""
    match node.message:
        case AssistantMessage(failed=True) | ToolResultMessage(is_error=True):
            return "error"
    return "note" if is_note(node) else None if is_shown(node, "default") else "internal"


def _size(store: Store, node: Node) -> JsonObject:
    """The context at a node: as the provider `counted` it, `estimated` afresh, or what it `adds` to its parent's."""
    message = node.message
    if node.kind == "compaction":
        return {"estimated": context_tokens(live_path(graph.ancestors(store, node.id)))}
    if isinstance(message, AssistantMessage) and message.usage and not message.failed:
        return {"counted": message.usage.tokens}
    return {"adds": message_tokens(message) if message else 0}
