"""What the page and the lists of sessions ask of the store, beyond the shape of the graph."""

from collections.abc import Sequence

from playfilo.store.base import Store

_OWN = """FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node
    WHERE e.session = (SELECT seq FROM pf_sessions WHERE id = ?) AND e.copied = 0"""


def snapshot_takers(store: Store, node_ids: Sequence[str]) -> list[str]:
    """The sessions that took a snapshot at one of these nodes."""
    rows = store.query_among("SELECT DISTINCT session FROM pf_snapshots WHERE node IN ({})", node_ids)
    return sorted({session for (session,) in rows})


def begun_by(store: Store, seq: int) -> set[str]:
    """The sessions whose first snapshot is no later than this one."""
    sql = "SELECT session FROM pf_snapshots GROUP BY session HAVING MIN(seq) <= ?"
    return {session for (session,) in store.query(sql, seq)}


def first_own(store: Store, session_id: str, kind: str, limit: int) -> list[str]:
    """The first nodes of a kind that a session made itself."""
    rows = store.query(f"SELECT p.id {_OWN} AND p.kind = ? ORDER BY e.seq LIMIT ?", session_id, kind, limit)
    return [node_id for (node_id,) in rows]


def own_kinds(store: Store, session_id: str) -> list[tuple[str, str]]:
    """The id and kind of each node that a session made itself, in the order of time."""
    return store.query(f"SELECT p.id, p.kind {_OWN} ORDER BY e.seq", session_id)


def blob_contents(store: Store, blob_ids: Sequence[str]) -> list[str]:
    return [content for (content,) in store.query_among("SELECT content FROM blobs WHERE hash IN ({})", blob_ids)]
