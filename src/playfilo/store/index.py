"""Keeping our derived tables in step with the V4 ones."""

from collections.abc import Sequence

from playfilo.history.nodes import Node
from playfilo.store import graph
from playfilo.store.base import Store, sql_text
from playfilo.store.fulltext import index as fulltext
from playfilo.store.fulltext.index import Documents, document_of
from playfilo.store.graph import NODE_COLUMNS, Place

_BATCH = 1000


def index_nodes(
    store: Store, nodes: Sequence[Node], known: dict[str, Place], documents: Documents | None = document_of
) -> None:
    """Place each node, parents first, and index its words. `known` has their parents' places, and gains theirs."""
    seq, placed, lines = store.next_seq("pf_nodes"), [], []
    first_seq, taken = seq, set()
    for node in nodes:
        parent = known.get(node.parent_id or "")
        line, depth = seq, parent.depth + 1 if parent else 0
        if parent:
            if parent.seq not in taken and (parent.seq >= first_seq or _ends_its_line(store, parent)):
                line = parent.line
            else:
                lines.append((seq, parent.line, parent.depth))
            taken.add(parent.seq)
        known[node.id] = place = Place(seq, node.id, line, depth, sql_text(node.kind))
        placed.append(place)
        seq += 1
    store.write_many("INSERT INTO pf_nodes VALUES (?, ?, ?, ?, ?)", placed)
    if lines:
        store.write_many("INSERT INTO pf_lines VALUES (?, ?, ?)", lines)
    if documents:
        fulltext.add(store, nodes, known, documents)
    else:
        fulltext.add_later(store, placed)


def index_actions(store: Store) -> None:
    store.query(
        """INSERT INTO pf_arrivals SELECT a.id, p.line, p.depth FROM action_log a
        LEFT JOIN pf_nodes p ON p.id = a.to_node
        WHERE a.id > (SELECT COALESCE(MAX(action), 0) FROM pf_arrivals)"""
    )


def catch_up(store: Store) -> None:
    """Index what the first Playfilo wrote. Each of our writes does this first, so such rows are always the newest."""
    store.connect()
    if is_behind(store):
        with store.transaction():
            _index_foreign_nodes(store)
            index_actions(store)


def has_foreign_nodes(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM pf_meta WHERE name = 'foreign_nodes'"))


def _ends_its_line(store: Store, place: Place) -> bool:
    return not store.value("SELECT 1 FROM pf_nodes WHERE line = ? AND depth = ?", place.line, place.depth + 1)


def is_behind(store: Store) -> bool:
    if store.dialect != "sqlite":  # No other program writes there.
        return False
    return bool(
        store.value(
            """SELECT (SELECT NOT EXISTS (SELECT 1 FROM pf_nodes p WHERE p.id = n.id)
                    FROM nodes n ORDER BY n.rowid DESC LIMIT 1)
            OR (SELECT MAX(id) FROM action_log) > (SELECT COALESCE(MAX(action), 0) FROM pf_arrivals)"""
        )
    )


def _index_foreign_nodes(store: Store) -> None:
    last = store.value(
        """SELECT rowid FROM nodes n WHERE EXISTS (SELECT 1 FROM pf_nodes p WHERE p.id = n.id)
        ORDER BY rowid DESC LIMIT 1"""
    )
    sql = f"SELECT {NODE_COLUMNS}, n.rowid FROM nodes n WHERE n.rowid > ? ORDER BY n.rowid LIMIT ?"
    while rows := store.query(sql, last or 0, _BATCH):
        nodes, last = graph.load(store, rows), rows[-1][-1]
        index_nodes(store, nodes, graph.places(store, [node.parent_id for node in nodes if node.parent_id]))
        store.query("INSERT INTO pf_meta VALUES ('foreign_nodes', 'yes') ON CONFLICT DO NOTHING")
