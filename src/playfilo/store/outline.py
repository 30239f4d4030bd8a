"""The shape of a session, without its content."""

from typing import NamedTuple

from playfilo.store.base import Store


class Link(NamedTuple):
    id: str
    parent_id: str | None
    kind: str


def links(store: Store, session_id: str) -> list[Link]:
    """In the order of the session's file."""
    sql = """SELECT p.id, n.parent_id, p.kind FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node
        JOIN nodes n ON n.id = p.id WHERE e.session = (SELECT seq FROM pf_sessions WHERE id = ?) ORDER BY e.seq"""
    return list(map(Link._make, store.query(sql, session_id)))
