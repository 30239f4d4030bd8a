"""Which nodes a project may see."""

from collections.abc import Sequence

from playfilo.store import graph
from playfilo.store.base import Store, sql_text

CONVERSATION = "conversation:"
"""Begins the name of a project that is no folder. It sees only what its own sessions hold."""
IN_HEADER = "playfiloProject"
"""The key under which a conversation's session file has that name, in case the store misses its start."""


def reach_clause(node_seq: str, project: str, session_id: str | None) -> tuple[str, list[str]]:
    """SQL, and its parameters, for whether a project may see the node whose `seq` is in the given column."""
    if project.startswith(CONVERSATION):
        sql = f"""EXISTS (SELECT 1 FROM pf_entries re JOIN pf_sessions rs ON rs.seq = re.session
            WHERE re.node = {node_seq} AND (rs.project = ? OR rs.id = ?))"""
        return sql, [sql_text(project), session_id or ""]
    sql = f"""(EXISTS (SELECT 1 FROM pf_entries re JOIN pf_sessions rs ON rs.seq = re.session
            WHERE re.node = {node_seq} AND (rs.project = ? OR rs.id = ? OR rs.project IS NULL AND re.copied = 0))
        OR NOT EXISTS (SELECT 1 FROM pf_entries re WHERE re.node = {node_seq} AND re.copied = 0))"""
    return sql, [sql_text(project), session_id or ""]


def within_reach(store: Store, node_ids: Sequence[str], project: str, session_id: str | None) -> set[str]:
    clause, parameters = reach_clause("p.seq", project, session_id)
    sql = f"SELECT p.id FROM pf_nodes p WHERE {clause} AND p.id IN ({{}})"
    return {node_id for (node_id,) in store.query_among(sql, node_ids, *parameters)}


def last_with_project(store: Store, node_id: str) -> str | None:
    """The newest node on a path that a session with a project made."""
    sql = """SELECT p.id FROM pf_nodes p WHERE p.line = ? AND p.depth BETWEEN ? AND ? AND EXISTS (
        SELECT 1 FROM pf_entries e JOIN pf_sessions s ON s.seq = e.session
        WHERE e.node = p.seq AND e.copied = 0 AND s.project IS NOT NULL) ORDER BY p.depth DESC LIMIT 1"""
    found = (store.value(sql, *span) for span in graph.spans(store, graph.place(store, node_id)))
    return next(filter(None, found), None)
