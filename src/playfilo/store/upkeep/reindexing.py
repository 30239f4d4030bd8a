"""Deriving our indexes anew from the nodes."""

from playfilo.store import graph, sessions
from playfilo.store.base import Store, sql_text
from playfilo.store.commit import index_label
from playfilo.store.index import index_actions
from playfilo.store.upkeep.integrity import pages


def rebuild_paths(store: Store) -> None:
    """Inside a transaction. Each node keeps its `seq`, by which the sessions name it."""
    _number_missing(store)
    store.query("DELETE FROM pf_lines")
    # Out of the way first, so that a place which is found taken was taken in this pass.
    store.query("UPDATE pf_nodes SET line = -line WHERE line > 0")
    for rows in pages(store, "seq, id, line, depth", "pf_nodes"):
        nodes = {node.id: node for node in graph.nodes(store, [row[1] for row in rows])}
        for seq, node_id, old_line, old_depth in rows:
            if node := nodes.get(node_id):
                line, depth = _place_under(store, node.parent_id, seq)
                sql = "UPDATE pf_nodes SET line = ?, depth = ?, kind = ? WHERE seq = ?"
                store.query(sql, line, depth, sql_text(node.kind), seq)
            else:  # Lost for good. It keeps its place, so that the path through it can still be read.
                above = "SELECT id FROM pf_nodes WHERE line = ? AND depth = ?"
                line, depth = _place_under(store, store.value(above, -old_line, old_depth - 1), seq)
                store.query("UPDATE pf_nodes SET line = ?, depth = ? WHERE seq = ?", line, depth, seq)
    store.query("DELETE FROM pf_arrivals")
    index_actions(store)


def rebuild_labels(store: Store) -> None:
    """Inside a transaction."""
    store.query("DELETE FROM pf_labels")
    sql = """SELECT DISTINCT s.seq, s.id FROM pf_nodes p JOIN pf_entries e ON e.node = p.seq
        JOIN pf_sessions s ON s.seq = e.session WHERE p.kind = 'label'"""
    for seq, session_id in store.query(sql):
        for record in sessions.records(store, session_id):
            if record.node.kind == "label":
                index_label(store, seq, record)


def _place_under(store: Store, parent_id: str | None, seq: int) -> tuple[int, int]:
    rows = store.query("SELECT line, depth FROM pf_nodes WHERE id = ? AND seq < ?", parent_id, seq)
    if not rows:
        return seq, 0
    line, depth = rows[0]
    if not store.value("SELECT 1 FROM pf_nodes WHERE line = ? AND depth = ?", line, depth + 1):
        return line, depth + 1
    store.query("INSERT INTO pf_lines VALUES (?, ?, ?)", seq, line, depth)
    return seq, depth + 1


def _number_missing(store: Store) -> None:
    """A node that the index lost gets the number that its entries know, or else a free one past its parent's."""
    unnumbered = "NOT EXISTS (SELECT 1 FROM pf_nodes p WHERE p.id = n.id)"
    store.query(
        f"""INSERT INTO pf_nodes SELECT e.node, n.id, 0, 0, '' FROM pf_entries e
        JOIN nodes n ON n.external_id = e.entry_id
        WHERE {unnumbered} AND NOT EXISTS (SELECT 1 FROM pf_nodes p WHERE p.seq = e.node)
        ORDER BY e.copied, e.seq ON CONFLICT DO NOTHING"""
    )
    gap = """SELECT seq + 1 FROM pf_nodes p WHERE seq >= ?
        AND NOT EXISTS (SELECT 1 FROM pf_nodes q WHERE q.seq = p.seq + 1) ORDER BY seq LIMIT 1"""
    ready = f"""SELECT n.id, COALESCE(up.seq, 0) FROM nodes n LEFT JOIN pf_nodes up ON up.id = n.parent_id
        WHERE {unnumbered} AND (up.id IS NOT NULL OR NOT EXISTS (SELECT 1 FROM nodes m WHERE m.id = n.parent_id))
        ORDER BY n.timestamp DESC"""
    waiting = store.query(ready)
    while waiting:
        node_id, parent_seq = waiting.pop()
        first_is_free = not (parent_seq or store.value("SELECT 1 FROM pf_nodes WHERE seq = 1"))
        seq = 1 if first_is_free else store.value(gap, parent_seq)
        store.query("INSERT INTO pf_nodes VALUES (?, ?, 0, 0, '')", seq, node_id)
        children = store.query(f"SELECT n.id FROM nodes n WHERE n.parent_id = ? AND {unnumbered}", node_id)
        waiting += [(child_id, seq) for (child_id,) in children]
