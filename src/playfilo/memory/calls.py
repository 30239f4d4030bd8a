"""Pairing tool calls with their results, which are nodes of their own."""

from collections.abc import Iterable
from typing import NamedTuple

from playfilo.history.messages import AssistantMessage, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.memory.view import View
from playfilo.store import graph
from playfilo.store.base import Store


class Exchange(NamedTuple):
    call: ToolCall
    result: Node


def calls_behind(store: Store, nodes: Iterable[Node]) -> dict[str, ToolCall]:
    """The call that each result among `nodes` answers, by the result's id. All step back to their replies together."""
    waiting = [(n.id, n.message.call_id, n.parent_id) for n in nodes if isinstance(n.message, ToolResultMessage)]
    found: dict[str, ToolCall] = {}
    while waiting:
        earlier = {node.id: node for node in graph.nodes(store, [*{at for *_, at in waiting if at}])}
        steps = [(result, call_id, earlier[at]) for result, call_id, at in waiting if at in earlier]
        waiting = [(result, call_id, node.parent_id) for result, call_id, node in steps if _is_in_batch(node.kind)]
        for result, call_id, node in steps:
            made = node.message.calls if isinstance(node.message, AssistantMessage) else ()
            found.update((result, call) for call in made if call.id == call_id)
    return found


def exchanges(view: View, reply: Node) -> list[Exchange]:
    """A reply's calls that were answered. Any other node has none."""
    owed = {call.id: call for call in reply.message.calls} if isinstance(reply.message, AssistantMessage) else {}
    found, at = [], reply.id
    while owed:
        children = graph.children(view.store, graph.place(view.store, at))
        if not (following := view.reachable([child.id for child in children if _is_in_batch(child.kind)])):
            break
        node = graph.node(view.store, at := following[0])
        if isinstance(node.message, ToolResultMessage) and node.message.call_id in owed:
            found.append(Exchange(owed.pop(node.message.call_id), node))
    return found


def _is_in_batch(kind: str) -> bool:
    return kind not in ("user", "assistant")
