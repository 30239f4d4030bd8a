"""Sessions: a head, and the nodes that the session's file holds."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from playfilo.history.entries import as_text, epoch_ms
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.nodes import Node
from playfilo.store import graph
from playfilo.store.base import Row, Store, sql_text
from playfilo.store.graph import NODE_COLUMNS

OURS = "playfilo"
"""The origin of a session that we began, and whose file we therefore append to."""

_SESSIONS = "SELECT id, project, continues, head, updated, file_size, details FROM pf_sessions"
_DETAILS = ("header", "origin", "file", "start", "name", "title")
_KEY = "(SELECT seq FROM pf_sessions WHERE id = ?)"
_PAGE = 500


@dataclass(frozen=True)
class SessionInfo:
    id: str
    project: str | None
    continues: str | None = None
    """The id of another program's session, which this one goes on from."""
    head: str | None = None
    updated: int = 0
    file_size: int = 0
    """Bytes in the file when it holds just what the graph does."""
    header: JsonObject = field(default_factory=dict)
    origin: str = OURS
    file: str | None = None
    start: str | None = None
    """The node that this session was forked at."""
    name: str | None = None
    title: str | None = None
    """The start of its first prompt."""

    @property
    def cwd(self) -> str | None:
        return as_text(self.header.get("cwd"))

    @property
    def created(self) -> int:
        return epoch_ms(self.header.get("timestamp")) or self.updated


@dataclass(frozen=True)
class Record:
    """A node as one session's file has it."""

    node: Node
    links: JsonObject = field(default_factory=dict)
    """Fields that differ in this file: the entry's id where that was taken, and its references to others."""
    copied: bool = False
    """Whether the node was made elsewhere."""

    @property
    def line(self) -> JsonObject:
        return self.node.entry | self.links

    @property
    def entry_id(self) -> str:
        return self.links.get("id") or self.node.entry_id


def get(store: Store, session_id: str) -> SessionInfo | None:
    return next(_select(store, "WHERE id = ?", sql_text(session_id)), None)


def with_prefix(store: Store, prefix: str, limit: int) -> list[SessionInfo]:
    prefix = sql_text(prefix)
    return list(_select(store, "WHERE id >= ? AND id < ? ORDER BY id LIMIT ?", prefix, prefix + "\U0010ffff", limit))


def recent(store: Store, project: str | None, limit: int = 2**31) -> list[SessionInfo]:
    """Newest first: one project's, or with `None` everyone's."""
    where, parameters = ("WHERE project = ?", [sql_text(project)]) if project else ("", [])
    return list(_select(store, f"{where} ORDER BY updated DESC, seq DESC LIMIT ?", *parameters, limit))


def latest(store: Store, project: str) -> SessionInfo | None:
    """The project's newest session in which a user said something. A subagent's is not one."""
    for limit in (8, 2**31):
        for session in recent(store, project, limit):
            if session.title is not None and "parentSessionId" not in session.header:
                return session
    return None


def continuation(store: Store, session: SessionInfo) -> SessionInfo | None:
    """Our session that goes on from another program's, unless that one has moved on since."""
    ours = _select(store, "WHERE continues = ? ORDER BY updated DESC", session.id)
    return next((found for found in ours if found.start == session.head or found.updated >= session.updated), None)


def holding(store: Store, node_id: str) -> list[SessionInfo]:
    """The sessions whose files hold a node, beginning with the one that made it."""
    rows = store.query(
        """SELECT s.id FROM pf_nodes p JOIN pf_entries e ON e.node = p.seq JOIN pf_sessions s ON s.seq = e.session
        WHERE p.id = ? ORDER BY e.copied, e.seq""",
        node_id,
    )
    return [session for (session_id,) in rows if (session := get(store, session_id))]


def save(store: Store, session: SessionInfo) -> int:
    """Inside a transaction. Returns the session's `seq`."""
    details = dumps({key: getattr(session, key) for key in _DETAILS})
    return int(
        store.value(
            """INSERT INTO pf_sessions VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM pf_sessions), ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET project = excluded.project, head = excluded.head,
            updated = excluded.updated, file_size = excluded.file_size, details = excluded.details
            RETURNING seq""",
            *(session.id, session.project and sql_text(session.project), session.continues, session.head),
            *(session.updated, session.file_size, details),
        )
    )


def records(store: Store, session_id: str) -> Iterator[Record]:
    """The lines of a session's file, in order."""
    order = [seq for (seq,) in store.query(f"SELECT seq FROM pf_entries WHERE session = {_KEY} ORDER BY 1", session_id)]
    sql = f"""SELECT {NODE_COLUMNS}, e.links, e.copied FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node
        JOIN nodes n ON n.id = p.id WHERE e.seq IN ({{}}) ORDER BY e.seq"""
    for start in range(0, len(order), _PAGE):
        rows = store.query_among(sql, order[start : start + _PAGE])
        for node, (*_, links, copied) in zip(graph.load(store, rows), rows, strict=True):
            yield Record(node, json.loads(links) if links else {}, bool(copied))


def node_ids(store: Store, session_id: str) -> dict[str, str]:
    """The node of each entry id in a session."""
    sql = f"SELECT e.entry_id, p.id FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node WHERE e.session = {_KEY}"
    return dict(store.query(sql, session_id))


def node_id_of(store: Store, session_id: str, entry_id: str) -> str | None:
    sql = f"SELECT p.id FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node WHERE e.session = {_KEY} AND e.entry_id = ?"
    return as_text(store.value(sql, session_id, sql_text(entry_id)))


def entry_id_of(store: Store, session_id: str, node_id: str) -> str | None:
    """The id that a node has in a session's file, if it is there."""
    sql = f"""SELECT entry_id FROM pf_entries
        WHERE session = {_KEY} AND node = (SELECT seq FROM pf_nodes WHERE id = ?)"""
    return as_text(store.value(sql, session_id, node_id))


def labelled(store: Store, label: str) -> list[tuple[str, str]]:
    """The session and node ids that have this label."""
    sql = """SELECT s.id, p.id FROM pf_labels l JOIN pf_sessions s ON s.seq = l.session
        JOIN pf_nodes p ON p.seq = l.node WHERE LOWER(l.label) = LOWER(?)"""
    return store.query(sql, sql_text(label))


def labels(store: Store, session_id: str) -> dict[str, str]:
    """A session's labels, by node id."""
    sql = f"SELECT p.id, l.label FROM pf_labels l JOIN pf_nodes p ON p.seq = l.node WHERE l.session = {_KEY}"
    return dict(store.query(sql, session_id))


def reach_clause(node_seq: str, project: str, session_id: str | None) -> tuple[str, list[str]]:
    """SQL, and its parameters, for whether a project may see the node whose `seq` is in the given column."""
    sql = f"""(EXISTS (SELECT 1 FROM pf_entries re JOIN pf_sessions rs ON rs.seq = re.session
            WHERE re.node = {node_seq} AND (rs.project = ? OR rs.id = ? OR rs.project IS NULL AND re.copied = 0))
        OR NOT EXISTS (SELECT 1 FROM pf_entries re WHERE re.node = {node_seq} AND re.copied = 0))"""
    return sql, [sql_text(project), session_id or ""]


def head_ref(store: Store) -> str | None:
    return as_text(store.value("SELECT node_id FROM refs WHERE name = ?", store.settings.head_ref))


def _select(store: Store, clause: str, *parameters: object) -> Iterator[SessionInfo]:
    return map(_read, store.query(f"{_SESSIONS} {clause}", *parameters))


def _read(row: Row) -> SessionInfo:
    return SessionInfo(*row[:-1], **json.loads(row[-1]))
