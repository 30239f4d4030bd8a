"""Copying a path into a session's file, so that the file is complete by itself."""

import secrets

from playfilo.history.entries import REFERENCES
from playfilo.history.nodes import Node
from playfilo.store import graph, sessions
from playfilo.store.base import Store
from playfilo.store.sessions import Record

COPY_OF = "playfiloNode"
"""On a copied line: the node that it stands for."""


def fresh_entry_id() -> str:
    # Twice the length of Pi's, so that no look-up is needed: it must work while the store does not.
    return secrets.token_hex(8)


def missing_records(store: Store, session_id: str, node_id: str) -> list[Record]:
    """Copies of the nodes on a path that the session's file lacks, oldest first."""
    missing, parent_id = [], None
    for node in graph.ancestors(store, node_id):
        if parent_id := sessions.entry_id_of(store, session_id, node.id):
            break
        missing.append(node)
    records: list[Record] = []
    file_ids: dict[str, str] = {}
    for node in reversed(missing):
        taken = node.entry_id in file_ids or sessions.node_id_of(store, session_id, node.entry_id)
        entry_id = file_ids[node.entry_id] = fresh_entry_id() if taken else node.entry_id
        links = {"id": entry_id, "parentId": parent_id, COPY_OF: node.id}
        for key in REFERENCES:
            if key not in links and isinstance(reference := node.entry.get(key), str):
                links[key] = file_ids.get(reference) or _earlier_file_id(store, session_id, node, reference)
        changed = {key: value for key, value in links.items() if node.entry.get(key, ()) != value}
        records.append(Record(node, changed, copied=True))
        parent_id = entry_id
    return records


def _earlier_file_id(store: Store, session_id: str, node: Node, entry_id: str) -> str:
    place = graph.place(store, node.id)
    for candidate in graph.nodes_with_entry_id(store, entry_id):
        if graph.is_ancestor(store, graph.place(store, candidate.id), place):
            return sessions.entry_id_of(store, session_id, candidate.id) or entry_id
    return entry_id
