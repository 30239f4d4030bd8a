"""Sessions of the first Playfilo.

It stored no session id, and its files disagree with its graph after a jump. The graph is right, so such a file only
tells which nodes are the session's, and nothing is taken from it.
"""

from dataclasses import replace
from itertools import zip_longest

from playfilo.formats.read import read_source
from playfilo.formats.source import Source
from playfilo.history.blobs import role_of
from playfilo.history.entries import epoch_ms
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node, is_bare
from playfilo.store import graph
from playfilo.store.base import Store, sql_text
from playfilo.store.commit import Change, advanced, commit
from playfilo.store.index import has_foreign_nodes
from playfilo.store.sessions import SessionInfo
from playfilo.transfer.path_copies import missing_records

ORIGINAL = "playfilo-v4"

# It stamped a node when it committed it, a little after the entry was made.
_MAX_DELAY_MS = 5000


def adopt_original(store: Store, source: Source, session: SessionInfo) -> SessionInfo | None:
    """If the source is one of the first Playfilo's, the session that it stands for."""
    if source.origin != "pi" or not has_foreign_nodes(store):
        return None
    entries = read_source(source.path, lambda problem: None).entries
    recorded = [node for entry in entries if (node := _recorded_node(store, entry))]
    if not recorded:
        return None
    session = replace(session, origin=ORIGINAL)
    with store.transaction():
        for node, following in zip_longest(recorded, recorded[1:]):
            if following is None or following.parent_id != node.id:
                records = tuple(missing_records(store, session.id, node.id))
                moved = replace(advanced(session, records, node.timestamp), head=node.id)
                commit(store, Change(moved, session.head, records), live=False)
                session = moved
    return session


def _recorded_node(store: Store, entry: JsonObject) -> Node | None:
    time = epoch_ms(entry["timestamp"]) or 0
    for node in graph.nodes_with_entry_id(store, sql_text(entry["id"])):
        if is_bare(node) and node.role == role_of(entry) and abs(node.timestamp - time) <= _MAX_DELAY_MS:
            return node
    return None
