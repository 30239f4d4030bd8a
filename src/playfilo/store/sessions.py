"""Sessions: a head, and the nodes that the session's file holds."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import NamedTuple

from playfilo.history.entries import as_text, epoch_ms
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.nodes import Node
from playfilo.store import graph
from playfilo.store.base import Row, Store, sql_text
from playfilo.store.graph import NODE_COLUMNS

OURS = "playfilo"
"""The origin of a session that we began, and whose file we therefore append to."""

SETTING_KINDS = "('model_change', 'thinking_level_change')"
"""For SQL. A session that has no other nodes is unused."""

_SESSIONS = """SELECT id, project, continues, head, updated, file_size, details,
    work_tree, branch, file_writer, author, base_commit FROM pf_sessions LEFT JOIN pf_session_places ON session = id"""
# The previous release refuses any other, and may still have the store open.
_DETAILS = ("header", "origin", "file", "start", "name", "title")
_KEY = "(SELECT seq FROM pf_sessions WHERE id = ?)"
_IS_USED = f"""EXISTS (SELECT 1 FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node
    WHERE e.session = pf_sessions.seq AND p.kind NOT IN {SETTING_KINDS})"""
_PAGE = 500
_FEW = 8


@dataclass(frozen=True)
class SessionInfo:
    id: str
    project: str | None
    """The same in all clones and work trees. It is named for the path at which this store first saw it."""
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
    work_tree: str | None = None
    """Where it was last used, if that was noted: the top of a git work tree, or a plain folder."""
    branch: str | None = None
    author: str | None = None
    """Who began it, as `Name <email>` from git's settings, or else by login name."""
    base_commit: str | None = None
    """The commit that the work tree was at then."""

    @property
    def folder(self) -> str | None:
        """Where it was last used, or else where it began."""
        return self.work_tree or self.cwd

    @property
    def cwd(self) -> str | None:
        return as_text(self.header.get("cwd"))

    @property
    def created(self) -> int:
        return epoch_ms(self.header.get("timestamp")) or self.updated


_UNMOVING = attrgetter(
    *(each.name for each in fields(SessionInfo) if each.name not in ("head", "updated", "file_size"))
)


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


class Entry(NamedTuple):
    """A line of a session's file, without its content."""

    id: str
    node_id: str
    links: str | None
    copied: int


def exists(store: Store, session_id: str) -> bool:
    """Also if its details are damaged."""
    return bool(store.value("SELECT 1 FROM pf_sessions WHERE id = ?", sql_text(session_id)))


def is_unused(store: Store, session_id: str) -> bool:
    """It is stored, and has only a model or a thinking level."""
    return bool(store.value(f"SELECT 1 FROM pf_sessions WHERE id = ? AND NOT {_IS_USED}", sql_text(session_id)))


def all_ids(store: Store) -> list[str]:
    return [session_id for (session_id,) in store.query("SELECT id FROM pf_sessions ORDER BY id")]


def heads(store: Store) -> dict[str, str | None]:
    return dict(store.query("SELECT id, head FROM pf_sessions"))


def get(store: Store, session_id: str) -> SessionInfo | None:
    return next(_select(store, "WHERE id = ?", sql_text(session_id)), None)


def with_prefix(store: Store, prefix: str, limit: int) -> list[SessionInfo]:
    prefix = sql_text(prefix)
    return list(_select(store, "WHERE id >= ? AND id < ? ORDER BY id LIMIT ?", prefix, prefix + "\U0010ffff", limit))


def recent(store: Store, project: str | None, limit: int = 2**31, *, unused: bool = False) -> list[SessionInfo]:
    """Newest first: one project's, or with `None` everyone's. An `unused` one has only a model or a thinking level."""
    where, parameters = ("project = ?", [sql_text(project)]) if project else ("TRUE", [])
    where += "" if unused else f" AND {_IS_USED}"
    return list(_select(store, f"WHERE {where} ORDER BY updated DESC, seq DESC LIMIT ?", *parameters, limit))


def conversations(store: Store, project: str) -> Iterator[SessionInfo]:
    """The project's sessions in which a user said something, newest first. A subagent's is not one."""
    for skipped, limit in ((0, _FEW), (_FEW, 2**31)):
        for session in recent(store, project, limit)[skipped:]:
            if session.title is not None and "parentSessionId" not in session.header:
                yield session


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
    writer = store.location if session.file and session.origin == OURS else None
    place = [
        text and sql_text(text)
        for text in (session.work_tree, session.branch, writer, session.author, session.base_commit)
    ]
    if any(place):
        sql = """INSERT INTO pf_session_places VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (session) DO UPDATE
            SET work_tree = excluded.work_tree, branch = excluded.branch, file_writer = excluded.file_writer,
            author = COALESCE(pf_session_places.author, excluded.author),
            base_commit = COALESCE(pf_session_places.base_commit, excluded.base_commit)"""
        store.query(sql, session.id, *place)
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


def has_only_moved(before: SessionInfo, after: SessionInfo) -> bool:
    return _UNMOVING(before) == _UNMOVING(after)


def move(store: Store, session: SessionInfo) -> None:
    """A quicker `save`, for a stored session that `has_only_moved`."""
    sql = "UPDATE pf_sessions SET head = ?, updated = ?, file_size = ? WHERE id = ?"
    store.query(sql, session.head, session.updated, session.file_size, session.id)


def resize_file(store: Store, session_id: str, old_size: int, new_size: int) -> None:
    """A file that was level with the graph still is."""
    sql = "UPDATE pf_sessions SET file_size = ? WHERE id = ? AND file_size = ?"
    with store.transaction():
        store.query(sql, new_size, session_id, old_size)


def make_last(store: Store, session_id: str, entry_id: str) -> None:
    """Inside a transaction: move an entry that has no children to the end of the session's file."""
    sql = f"UPDATE pf_entries SET seq = ? WHERE session = {_KEY} AND entry_id = ?"
    store.query(sql, store.next_seq("pf_entries"), session_id, entry_id)


def entries(store: Store, session_id: str) -> list[Entry]:
    """In the order of the session's file."""
    sql = f"""SELECT e.entry_id, p.id, e.links, e.copied FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node
        WHERE e.session = {_KEY} ORDER BY e.seq"""
    return list(map(Entry._make, store.query(sql, session_id)))


def entry_count(store: Store, session_id: str) -> int:
    return int(store.value(f"SELECT COUNT(*) FROM pf_entries WHERE session = {_KEY}", session_id))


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


def head_ref(store: Store) -> str | None:
    return as_text(store.value("SELECT node_id FROM refs WHERE name = ?", store.settings.head_ref))


def _select(store: Store, clause: str, *parameters: object) -> Iterator[SessionInfo]:
    return (_read(store, row) for row in store.query(f"{_SESSIONS} {clause}", *parameters))


def _read(store: Store, row: Row) -> SessionInfo:
    *columns, text, work_tree, branch, writer, author, base_commit = row
    details = dict(**json.loads(text), work_tree=work_tree, branch=branch, author=author, base_commit=base_commit)
    if store.files and details.get("file") and details.get("origin") == OURS:
        details["file"] = store.files.locate(columns[0], details["file"], writer)
    return SessionInfo(*columns, **details)
