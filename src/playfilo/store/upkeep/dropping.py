"""Taking a session out of the store, with the nodes that only it needs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from playfilo.history.blobs import ENVELOPE
from playfilo.history.nodes import Node
from playfilo.store import graph, sessions
from playfilo.store.base import Store
from playfilo.store.fulltext import index as fulltext
from playfilo.store.graph import Place
from playfilo.store.upkeep import space

_KEY = "(SELECT seq FROM pf_sessions WHERE id = ?)"
_UNUSED_MARK = """NOT EXISTS (SELECT 1 FROM nodes n WHERE n.id = pf_snapshots.node)
    AND NOT EXISTS (SELECT 1 FROM pf_sessions s WHERE s.id = pf_snapshots.session)"""
_PAGE = 200


def own_places(store: Store, *session_ids: str) -> list[Place]:
    """The sessions' nodes that no other session holds, and that nothing else grows from."""
    keys = ", ".join([_KEY] * len(session_ids))
    rows = store.query(
        f"""SELECT DISTINCT p.seq, p.id, p.line, p.depth, p.kind FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node
        WHERE e.session IN ({keys})
        AND NOT EXISTS (SELECT 1 FROM pf_entries o WHERE o.node = e.node AND o.session NOT IN ({keys}))""",
        *session_ids * 2,
    )
    candidates = [Place(*row) for row in rows]
    candidates += _unfiled_results(store, candidates)
    children = defaultdict(set)
    sql = "SELECT parent_id, id FROM nodes WHERE parent_id IN ({})"
    for parent_id, child_id in store.query_among(sql, [place.id for place in candidates]):
        children[parent_id].add(child_id)
    doomed: dict[str, Place] = {}
    for place in sorted(candidates, key=lambda place: -place.depth):
        if children[place.id] <= doomed.keys():
            doomed[place.id] = place
    return list(doomed.values())


def node_pages(store: Store, places: Sequence[Place]) -> Iterator[list[Node]]:
    for start in range(0, len(places), _PAGE):
        yield graph.nodes(store, [place.id for place in places[start : start + _PAGE]])


def drop(store: Store, *session_ids: str) -> None:
    """All or nothing. Their rows in `pf_snapshots` stay, to tell which snapshots are to go."""
    with store.transaction():
        places, blobs = own_places(store, *session_ids), set()
        for nodes in node_pages(store, places):
            fulltext.remove(store, nodes)
            blobs |= {blob_id for node in nodes for blob_id in _blob_ids(node)}
        fulltext.compact(store)
        for session_id in session_ids:
            delete_session(store, session_id)
        delete_nodes(store, places)
        for used in space.used_blobs(store, strict=False):
            blobs -= used
        for table in ("blobs", "pf_masked"):
            store.query_among(f"DELETE FROM {table} WHERE hash IN ({{}})", list(blobs))
        store.write_many("INSERT INTO pf_dropped VALUES (?) ON CONFLICT DO NOTHING", [(each,) for each in session_ids])


def orphaned_snapshots(store: Store) -> set[str]:
    """Those that dropped sessions took."""
    return {snapshot for (snapshot,) in store.query(f"SELECT snapshot FROM pf_snapshots WHERE {_UNUSED_MARK}")}


def delete_orphaned_marks(store: Store) -> None:
    with store.transaction():
        store.query(f"DELETE FROM pf_snapshots WHERE {_UNUSED_MARK}")


def _unfiled_results(store: Store, parents: Sequence[Place]) -> list[Place]:
    """The first Playfilo ended a branch that it left with tool results that are in no session file."""
    sql = """SELECT p.seq, p.id, p.line, p.depth, p.kind FROM nodes n JOIN pf_nodes p ON p.id = n.id
        WHERE p.kind = 'toolResult' AND NOT EXISTS (SELECT 1 FROM pf_entries e WHERE e.node = p.seq)
        AND n.parent_id IN ({})"""
    found: list[Place] = []
    while parents := [Place(*row) for row in store.query_among(sql, [place.id for place in parents])]:
        found += parents
    return found


def _blob_ids(node: Node) -> set[str]:
    envelopes = (blob.content for blob in node.blobs if blob.type == ENVELOPE and node.role == "assistant")
    return {blob.id for blob in node.blobs} | space.references(node.system_prompt_hash or "", *envelopes)


def delete_session(store: Store, session_id: str) -> None:
    # A node that no session made could be reached from every project, so the first to have copied it inherits it.
    store.query(
        f"""UPDATE pf_entries SET copied = 0 WHERE seq IN (SELECT MIN(heir.seq) FROM pf_entries e
        JOIN pf_entries heir ON heir.node = e.node AND heir.session <> e.session
        WHERE e.session = {_KEY} AND e.copied = 0 GROUP BY e.node)""",
        session_id,
    )
    for table in ("pf_entries", "pf_labels"):
        store.query(f"DELETE FROM {table} WHERE session = {_KEY}", session_id)
    for table in ("pf_imports", "pf_session_places", "pf_writes"):
        store.query(f"DELETE FROM {table} WHERE session = ?", session_id)
    store.query("DELETE FROM pf_sessions WHERE id = ?", session_id)


def delete_if_unused(store: Store, session_id: str) -> None:
    """Its nodes stay, since the log of switches names them. They hold nothing but a model and a thinking level."""
    if sessions.is_unused(store, session_id) and (info := sessions.get(store, session_id)):
        with store.transaction():
            delete_session(store, session_id)
            if sessions.head_ref(store) == info.head:
                reset_ref(store, store.settings.head_ref)


def delete_nodes(store: Store, places: Sequence[Place]) -> None:
    ids = [place.id for place in places]
    for sql in (
        "DELETE FROM pf_arrivals WHERE action IN (SELECT id FROM action_log WHERE to_node IN ({}))",
        "DELETE FROM action_log WHERE to_node IN ({})",
        "UPDATE action_log SET from_node = NULL WHERE from_node IN ({})",
        "DELETE FROM pf_nodes WHERE id IN ({})",
        "DELETE FROM nodes WHERE id IN ({})",
    ):
        store.query_among(sql, ids)
    store.query_among("DELETE FROM pf_lines WHERE line IN ({})", [place.seq for place in places])
    for (name,) in store.query_among("SELECT name FROM refs WHERE node_id IN ({})", ids):
        reset_ref(store, name)


def reset_ref(store: Store, name: str) -> None:
    """Point a ref whose node is gone at the head that moved last, if there is one."""
    store.query("DELETE FROM refs WHERE name = ?", name)
    sql = (
        "INSERT INTO refs SELECT ?, head FROM pf_sessions s JOIN nodes n ON n.id = s.head ORDER BY updated DESC LIMIT 1"
    )
    store.query(sql, name)
