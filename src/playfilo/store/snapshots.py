"""Which snapshot of the project's files goes with which node."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from playfilo.store import graph
from playfilo.store.actions import INCARNATE, REWIND
from playfilo.store.base import Store

Moment = Literal["idle", "before tools", "before wait", "after wait", "after tools", "after jump", "after rewind"]
BY_TOOLS: tuple[Moment, ...] = ("before wait", "after tools")
"""The moments that end a span in which the model's tools ran."""

_PAGE = 64


class Mark(NamedTuple):
    session: str
    node: str | None
    snapshot: str | None
    moment: Moment
    """Tells who made the changes since the session's previous mark."""


def add(store: Store, marks: Sequence[Mark]) -> None:
    with store.transaction():
        rows = [(seq, *mark) for seq, mark in enumerate(marks, store.next_seq("pf_snapshots"))]
        store.write_many("INSERT INTO pf_snapshots VALUES (?, ?, ?, ?, ?)", rows)


def at(store: Store, node_id: str | None) -> str | None:
    """The files at a node: its own snapshot, or the nearest before it if nothing can have changed them since."""
    path = graph.ancestor_places(store, node_id)
    while page := list(islice(path, _PAGE)):
        sql = "SELECT node, seq, session, snapshot, moment FROM pf_snapshots WHERE node IN ({}) ORDER BY seq DESC"
        marks = {node: rest for node, *rest in store.query_among(sql, [place.id for place in page])}
        for place in page:
            if place.id in marks:
                seq, session, snapshot, moment = marks[place.id]
                unfinished = moment == "before tools" and place.id != node_id and not _tools_ended(store, session, seq)
                return None if unfinished else snapshot
            if place.kind == "user":  # A prompt that another program took, or one with snapshots turned off.
                return None
    return None


def timeline(store: Store, session_id: str) -> Iterator[Mark]:
    """A session's marks, newest first, whatever branch they are on."""
    sql = """SELECT seq, session, node, snapshot, moment FROM pf_snapshots
        WHERE session = ? AND seq < ? ORDER BY seq DESC LIMIT ?"""
    before = 2**62
    while rows := store.query(sql, session_id, before, _PAGE):
        yield from (Mark(*row[1:]) for row in rows)
        before = rows[-1][0]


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


def _tools_ended(store: Store, session_id: str, seq: int) -> bool:
    sql = """SELECT moment FROM pf_snapshots WHERE session = ? AND seq > ?
        AND moment NOT IN ('before wait', 'after wait') ORDER BY seq LIMIT 1"""
    return bool(store.value(sql, session_id, seq) == "after tools")
