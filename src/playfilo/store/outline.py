"""The shape of the graph, without its content."""

from collections.abc import Sequence
from typing import NamedTuple

from playfilo.store.base import Store
from playfilo.store.graph import Place
from playfilo.store.sessions import SETTING_KINDS

_MEMBERS = "SELECT p.seq, p.id, n.parent_id, p.kind, n.timestamp FROM pf_nodes p JOIN nodes n ON n.id = p.id"


class Link(NamedTuple):
    id: str
    parent_id: str | None
    kind: str


class Member(NamedTuple):
    seq: int
    id: str
    parent_id: str | None
    kind: str
    time: int


def links(store: Store, session_id: str) -> list[Link]:
    """In the order of the session's file."""
    sql = """SELECT p.id, n.parent_id, p.kind FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node
        JOIN nodes n ON n.id = p.id WHERE e.session = (SELECT seq FROM pf_sessions WHERE id = ?) ORDER BY e.seq"""
    return list(map(Link._make, store.query(sql, session_id)))


def pulse(store: Store) -> str:
    """Changes whenever the shape does."""
    sql = """SELECT (SELECT MAX(seq) FROM pf_nodes), (SELECT MAX(seq) FROM pf_entries),
        (SELECT MAX(id) FROM action_log), (SELECT MAX(seq) FROM pf_snapshots), (SELECT COUNT(*) FROM pf_sessions)"""
    return str(store.query(sql))


def own_snapshots(store: Store, node_ids: Sequence[str]) -> dict[str, str | None]:
    """The first that was taken at each node that has one."""
    return dict(
        store.query_among("SELECT node, snapshot FROM pf_snapshots WHERE node IN ({}) ORDER BY seq DESC", node_ids)
    )


def loose_roots(store: Store, limit: int) -> list[Place]:
    """The roots that no session made, newest first. What an unused session has left behind is not among them."""
    sql = f"""SELECT seq, id, line, depth, kind FROM pf_nodes p WHERE depth = 0
        AND NOT EXISTS (SELECT 1 FROM pf_entries e WHERE e.node = p.seq AND e.copied = 0)
        AND (EXISTS (SELECT 1 FROM pf_nodes q WHERE q.line = p.line AND q.kind NOT IN {SETTING_KINDS})
            OR EXISTS (SELECT 1 FROM pf_lines l WHERE l.parent_line = p.line))
        ORDER BY seq DESC LIMIT ?"""
    return list(map(Place._make, store.query(sql, limit)))


def start_of_line(store: Store, line: int, limit: int) -> list[str]:
    rows = store.query("SELECT id FROM pf_nodes WHERE line = ? ORDER BY depth LIMIT ?", line, limit)
    return [node_id for (node_id,) in rows]


def members(store: Store, node_ids: Sequence[str], relatives: bool) -> list[Member]:
    """These nodes, parents first. With `relatives`, all that hangs together with them."""
    if relatives:
        own = store.query_among("SELECT DISTINCT line FROM pf_nodes WHERE id IN ({})", node_ids)
        lines = _joined_lines(store, {line for (line,) in own})
        rows = store.query_among(f"{_MEMBERS} WHERE p.line IN ({{}})", list(lines))
    else:
        rows = store.query_among(f"{_MEMBERS} WHERE p.id IN ({{}})", list(set(node_ids)))
    return list(map(Member._make, sorted(rows)))


def _joined_lines(store: Store, lines: set[int]) -> set[int]:
    found, new = set(lines), list(lines)
    while new:
        above = store.query_among("SELECT parent_line FROM pf_lines WHERE line IN ({})", new)
        below = store.query_among("SELECT line FROM pf_lines WHERE parent_line IN ({})", new)
        new = list({line for (line,) in above + below} - found)
        found.update(new)
    return found
