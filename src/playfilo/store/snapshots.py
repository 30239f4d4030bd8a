"""Which snapshot of the project's files goes with which node."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from playfilo.store import graph
from playfilo.store.actions import INCARNATE, REWIND
from playfilo.store.base import Store

Moment = Literal[
    "idle",
    "before tools",
    "before wait",
    "after wait",
    "after tools",
    "after jump",
    "after rewind",
    # These two mark the private copy of one file that snapshots leave out. It never leaves this machine.
    "before write",
    "after write",
]
BY_TOOLS: tuple[Moment, ...] = ("before wait", "after tools")
"""The moments that end a span in which the model's tools ran."""

ANY_FILE = ""

_PAGE = 64
_COLUMNS = "seq, session, node, snapshot, moment"
_IS_COPY = "moment IN ('before write', 'after write')"


class Mark(NamedTuple):
    session: str
    node: str | None
    snapshot: str | None
    moment: Moment
    """Tells who made the changes since the session's previous mark."""


class StoredMark(NamedTuple):
    """One that has a snapshot."""

    seq: int
    """The order of time, across sessions."""
    session: str
    node: str | None
    snapshot: str
    moment: Moment


class Write(NamedTuple):
    mark: int
    """The latest `seq` at the time."""
    file: str


def add(store: Store, marks: Sequence[Mark]) -> None:
    with store.transaction():
        rows = [(seq, *mark) for seq, mark in enumerate(marks, store.next_seq("pf_snapshots"))]
        store.write_many("INSERT INTO pf_snapshots VALUES (?, ?, ?, ?, ?)", rows)


def add_writes(store: Store, session_id: str, files: Collection[str]) -> None:
    with store.transaction():
        mark = store.value("SELECT COALESCE(MAX(seq), 0) FROM pf_snapshots")
        store.write_many("INSERT INTO pf_writes VALUES (?, ?, ?)", [(session_id, mark, file) for file in files])


def at(store: Store, node_id: str | None) -> str | None:
    mark = mark_at(store, node_id)
    return mark.snapshot if mark else None


def mark_at(store: Store, node_id: str | None) -> StoredMark | None:
    """The files at a node: its own snapshot, or the nearest before it if nothing can have changed them since."""
    path = graph.ancestor_places(store, node_id)
    while page := list(islice(path, _PAGE)):
        sql = f"SELECT {_COLUMNS} FROM pf_snapshots WHERE node IN ({{}}) ORDER BY seq DESC"
        marks = {row[2]: StoredMark(*row) for row in store.query_among(sql, [place.id for place in page])}
        for place in page:
            if mark := marks.get(place.id):
                unfinished = mark.moment == "before tools" and place.id != node_id and not _tools_ended(store, mark)
                return mark if mark.snapshot and not unfinished else None
            if place.kind == "user":  # A prompt that another program took, or one with snapshots turned off.
                return None
    return None


def timeline(store: Store, session_id: str) -> Iterator[StoredMark]:
    """A session's snapshots of the project, newest first, whatever branch they are on."""
    sql = f"""SELECT {_COLUMNS} FROM pf_snapshots
        WHERE session = ? AND seq < ? AND snapshot IS NOT NULL AND NOT {_IS_COPY} ORDER BY seq DESC LIMIT ?"""
    before = 2**62
    while rows := store.query(sql, session_id, before, _PAGE):
        yield from (StoredMark(*row) for row in rows)
        before = rows[-1][0]


def of_session(store: Store, session_id: str) -> dict[int, Mark]:
    """By `seq`, in order, and without the private copies."""
    sql = f"SELECT {_COLUMNS} FROM pf_snapshots WHERE session = ? AND NOT {_IS_COPY} ORDER BY seq"
    return {seq: Mark(*mark) for seq, *mark in store.query(sql, session_id)}


def inherited(store: Store, session_id: str) -> dict[int, Mark]:
    """By `seq`, those that other sessions gave to nodes which this one holds."""
    sql = f"""SELECT m.seq, m.session, m.node, m.snapshot, m.moment FROM pf_sessions s
        JOIN pf_entries e ON e.session = s.seq JOIN pf_nodes p ON p.seq = e.node JOIN pf_snapshots m ON m.node = p.id
        WHERE s.id = ? AND e.copied = 1 AND m.session <> s.id AND NOT {_IS_COPY} ORDER BY m.seq"""
    return {seq: Mark(*mark) for seq, *mark in store.query(sql, session_id)}


def nodes_with_files(store: Store, node_ids: Sequence[str]) -> set[str]:
    sql = "SELECT node FROM pf_snapshots WHERE snapshot IS NOT NULL AND node IN ({})"
    return {node for (node,) in store.query_among(sql, node_ids)}


def fill(store: Store, seq: int, snapshot_id: str) -> None:
    """Inside a transaction: give a mark the snapshot that it lacked."""
    store.query("UPDATE pf_snapshots SET snapshot = ? WHERE seq = ?", snapshot_id, seq)


def copies_since(store: Store, seq: int) -> list[StoredMark]:
    sql = f"SELECT {_COLUMNS} FROM pf_snapshots WHERE seq > ? AND snapshot IS NOT NULL AND {_IS_COPY} ORDER BY seq"
    return [StoredMark(*row) for row in store.query(sql, seq)]


def writes_since(store: Store, session_id: str, seq: int) -> list[Write]:
    sql = "SELECT mark, file FROM pf_writes WHERE mark >= ? AND session = ? ORDER BY mark"
    return [Write(*row) for row in store.query(sql, seq, session_id)]


def active_since(store: Store, seq: int) -> set[str]:
    """The sessions that have taken a snapshot or written a file."""
    sql = "SELECT session FROM pf_snapshots WHERE seq >= ? UNION SELECT session FROM pf_writes WHERE mark >= ?"
    return {session for (session,) in store.query(sql, seq, seq)}


def live(store: Store) -> set[str]:
    """The snapshots that a node or a session of this store still needs."""
    sql = """SELECT DISTINCT snapshot FROM pf_snapshots WHERE snapshot IS NOT NULL
        AND (node IN (SELECT id FROM nodes) OR session IN (SELECT id FROM pf_sessions))"""
    return {snapshot for (snapshot,) in store.query(sql)}


def unlink(store: Store, snapshot_ids: Sequence[str]) -> None:
    """The nodes that had these snapshots have none from now on."""
    with store.transaction():
        store.query_among("UPDATE pf_snapshots SET snapshot = NULL WHERE snapshot IN ({})", snapshot_ids)


def last_action(store: Store) -> int:
    return int(store.value("SELECT COALESCE(MAX(id), 0) FROM action_log"))


def move_from(store: Store, head: str | None, after_action: int) -> tuple[str, str | None, str] | None:
    """The type and both ends of the first jump or rewind that has left `head`. A jump leaves by a child, its result."""
    rows = store.query(
        """SELECT a.action_type, a.from_node, a.to_node FROM action_log a LEFT JOIN nodes n ON n.id = a.from_node
        WHERE a.id > ?
        AND (a.action_type = ? AND n.parent_id = ? OR a.action_type = ? AND COALESCE(a.from_node, '') = ?)
        ORDER BY a.id LIMIT 1""",
        *(after_action, INCARNATE, head, REWIND, head or ""),
    )
    return (rows[0][0], rows[0][1], rows[0][2]) if rows else None


def _tools_ended(store: Store, mark: StoredMark) -> bool:
    sql = f"""SELECT moment FROM pf_snapshots WHERE session = ? AND seq > ? AND NOT {_IS_COPY}
        AND moment NOT IN ('before wait', 'after wait') ORDER BY seq LIMIT 1"""
    return bool(store.value(sql, mark.session, mark.seq) == "after tools")
