"""What a jump would leave behind."""

from playfilo.history.nodes import Node
from playfilo.history.notes import carried_ids, is_instruction
from playfilo.store import graph
from playfilo.store.base import Store


def shed_instructions(store: Store, head: str, target: str) -> list[Node]:
    """The user's messages on the way to `head`, or carried by a note there, that are not on the way to `target`."""
    destination = graph.place(store, target)
    shed: dict[str, Node] = {}
    shared = graph.shared_depth(store, graph.place(store, head), destination)
    for node in graph.ancestors(store, head, below=shared, kind="user"):
        if is_instruction(node):
            shed[node.id] = node
        for carried in graph.nodes(store, carried_ids(node)):
            if not graph.is_ancestor(store, graph.place(store, carried.id), destination):
                shed[carried.id] = carried
    return list(shed.values())
