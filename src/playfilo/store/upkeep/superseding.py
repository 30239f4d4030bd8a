"""Putting a better reading of an imported session in the place of an older one. All inside one transaction."""

import uuid

from playfilo.store.base import Store
from playfilo.store.fulltext import index as fulltext
from playfilo.store.upkeep import dropping


def set_aside(store: Store, session_id: str) -> str:
    """Frees the session's id, and returns the one that it has instead."""
    other_id = str(uuid.uuid4())
    store.query("UPDATE pf_sessions SET id = ? WHERE id = ?", other_id, session_id)
    return other_id


def discard(store: Store, session_id: str) -> None:
    """With the nodes that no other session needs. Unlike forgetting, this leaves their blobs to `gc`."""
    places = dropping.own_places(store, session_id)
    for nodes in dropping.node_pages(store, places):
        fulltext.remove(store, nodes)
    dropping.delete_session(store, session_id)
    dropping.delete_nodes(store, places)
