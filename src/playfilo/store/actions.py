"""The action log: how heads came to be where they are."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from playfilo.history.jsontext import JsonObject
from playfilo.store import graph
from playfilo.store.base import Store, sql_text
from playfilo.store.index import index_actions
from playfilo.store.reach import reach_clause

BOOT = "BOOT"
INCARNATE = "INCARNATE"
REWIND = "REWIND"
SESSION_SWITCH = "SESSION_SWITCH"

COLUMNS = "a.timestamp, a.action_type, a.from_node, a.to_node, a.metadata"


@dataclass(frozen=True)
class Action:
    timestamp: int
    type: str
    from_node: str | None
    to_node: str | None
    metadata: str | None = None

    @property
    def details(self) -> JsonObject:
        try:
            details = json.loads(self.metadata or "{}")
        except (ValueError, RecursionError):
            details = None
        # The first Playfilo wrote a jump's note as it was.
        return details if isinstance(details, dict) else {"carryover_message": self.metadata}


def log(store: Store, action: Action) -> None:
    """Inside a transaction. Logging an action again changes nothing."""
    logged = store.query(
        f"""SELECT {COLUMNS} FROM pf_nodes p JOIN pf_arrivals r ON r.line = p.line AND r.depth = p.depth
        JOIN action_log a ON a.id = r.action WHERE p.id = ? AND a.timestamp = ? AND a.action_type = ?""",
        action.to_node,
        action.timestamp,
        action.type,
    )
    if not logged:
        columns = COLUMNS.replace("a.", "")
        store.query(f"INSERT INTO action_log ({columns}) VALUES (?, ?, ?, ?, ?)", *astuple(action))
        index_actions(store)


def last_arrival(store: Store, node_id: str, before: int) -> tuple[int, Action] | None:
    """Of the actions with an id under `before`, the one that arrived nearest to this node on its path."""
    for span in graph.spans(store, graph.place(store, node_id)):
        rows = store.query(
            f"""SELECT a.id, {COLUMNS} FROM pf_arrivals r JOIN action_log a ON a.id = r.action
            WHERE r.line = ? AND r.depth BETWEEN ? AND ? AND r.action < ?
            ORDER BY r.depth DESC, r.action DESC LIMIT 1""",
            *span,
            before,
        )
        if rows:
            return rows[0][0], Action(*rows[0][1:])
    return None


def arrivals(store: Store, node_ids: Sequence[str]) -> list[Action]:
    """The actions that arrived at these nodes or, as a resume does, at their parents."""
    parents = store.query_among("SELECT parent_id FROM nodes WHERE id IN ({})", node_ids)
    rows = store.query_among(
        f"""SELECT a.id, {COLUMNS} FROM pf_nodes p JOIN pf_arrivals r ON r.line = p.line AND r.depth = p.depth
        JOIN action_log a ON a.id = r.action WHERE p.id IN ({{}})""",
        [*{*node_ids, *(parent for (parent,) in parents if parent)}],
    )
    return [replace(Action(*row[1:]), metadata=row[-1] and sql_text(row[-1])) for row in sorted(rows)]


def jumps_of_project(store: Store, project: str, session_id: str | None) -> list[Action]:
    """Those within the project's reach, newest first."""
    clause, parameters = reach_clause("p.seq", project, session_id)
    sql = f"""SELECT {COLUMNS} FROM action_log a CROSS JOIN pf_nodes p
        WHERE a.action_type = ? AND p.id = a.to_node AND {clause} ORDER BY a.timestamp DESC, a.id DESC"""
    return [Action(*row) for row in store.query(sql, INCARNATE, *parameters)]


def moves(store: Store) -> list[tuple[str, str | None, str | None]]:
    """The type and both ends of every jump and rewind, oldest first."""
    sql = "SELECT action_type, from_node, to_node FROM action_log WHERE action_type IN (?, ?) ORDER BY id"
    return store.query(sql, INCARNATE, REWIND)
