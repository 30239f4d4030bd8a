"""What the model's context holds at a node, found without reading the whole path to it."""

from dataclasses import dataclass, field
from itertools import islice

from playfilo.history.context import context, live_path
from playfilo.history.entries import as_object
from playfilo.history.messages import AssistantMessage
from playfilo.history.nodes import Node
from playfilo.history.tags import CUTS, TAG_FIELD
from playfilo.history.tokens import context_tokens, message_tokens
from playfilo.store import graph
from playfilo.store.base import Store

_LONGEST_CONTEXT = 2000
_LONGEST_ESTIMATE = 200


def in_context(store: Store, head: str | None) -> list[str]:
    """The ids of the nodes that the model sees whole: not summarised, cleared or failed. Only the newest count."""
    return [
        node.id
        for node, message in context(_live_end(store, head))
        if message is node.message and not (isinstance(message, AssistantMessage) and message.failed)
    ]


@dataclass(frozen=True)
class ContextSizes:
    store: Store
    _known: dict[str, int | None] = field(default_factory=dict)

    def at(self, node_id: str) -> int | None:
        """Tokens: the last count on the path, plus an estimate of what followed. `None` if no count is near."""
        uncounted: list[Node] = []
        for node in islice(graph.ancestors(self.store, node_id), _LONGEST_ESTIMATE):
            if node.id not in self._known and (counted := self._counted(node)) is not None:
                self._known[node.id] = counted
            if node.id in self._known:
                break
            uncounted.append(node)
        if not uncounted:
            return self._known[node_id]
        tokens = self._known.get(parent) if (parent := uncounted[-1].parent_id) else 0
        for node in reversed(uncounted):
            if tokens is not None and node.message:
                tokens += message_tokens(node.message)
            self._known[node.id] = tokens
        return tokens

    def _counted(self, node: Node) -> int | None:
        if isinstance(tagged := as_object(node.entry.get(TAG_FIELD)).get("tokens"), int):
            return tagged
        if node.kind in CUTS:
            return context_tokens(_live_end(self.store, node.id))
        reply = node.message
        if isinstance(reply, AssistantMessage) and reply.usage and not reply.failed:
            return reply.usage.tokens or None
        return None


def _live_end(store: Store, head: str | None) -> list[Node]:
    return live_path(islice(graph.ancestors(store, head), _LONGEST_CONTEXT))
