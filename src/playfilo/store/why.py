"""What `why` asks of the store. Each query starts from one project's sessions, so other projects cost nothing."""

from playfilo.store import graph
from playfilo.store.actions import COLUMNS, INCARNATE, REWIND, Action
from playfilo.store.base import Store, sql_text
from playfilo.store.snapshots import StoredMark

_LOOK_AHEAD = 5000


def project_sessions(store: Store, project: str, own_session: str | None) -> list[str]:
    sql = "SELECT id FROM pf_sessions WHERE project = ? UNION SELECT id FROM pf_sessions WHERE id = ?"
    return [session for (session,) in store.query(sql, sql_text(project), own_session or "")]


def marks(store: Store, session_ids: list[str]) -> list[StoredMark]:
    """The sessions' snapshots of their projects, oldest first."""
    sql = """SELECT seq, session, node, snapshot, moment FROM pf_snapshots
        WHERE snapshot IS NOT NULL AND moment NOT IN ('before write', 'after write') AND session IN ({})"""
    return sorted(map(StoredMark._make, store.query_among(sql, session_ids)))


def times(store: Store, node_ids: list[str]) -> dict[str, int]:
    return dict(store.query_among("SELECT id, timestamp FROM nodes WHERE id IN ({})", node_ids))


def moves(store: Store, session_id: str) -> list[Action]:
    """A session's jumps and rewinds, oldest first."""
    sql = f"""SELECT {COLUMNS} FROM action_log a WHERE a.action_type IN (?, ?) AND a.id IN (
        SELECT r.action FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node
        JOIN pf_arrivals r ON r.line = p.line AND r.depth = p.depth
        WHERE e.session = (SELECT seq FROM pf_sessions WHERE id = ?)) ORDER BY a.id"""
    return [Action(*row) for row in store.query(sql, INCARNATE, REWIND, session_id)]


def last_reply(store: Store, node_id: str) -> str | None:
    """The model's last reply after a node and before the user's next message, on the branch that was taken first."""
    place = graph.place(store, node_id)
    sql = """SELECT id, kind FROM pf_nodes WHERE line = ? AND depth BETWEEN ? AND ? AND kind IN ('user', 'assistant')
        ORDER BY depth"""
    found = None
    for later, kind in store.query(sql, place.line, place.depth + 1, place.depth + _LOOK_AHEAD):
        if kind == "user":
            break
        found = later
    return found
