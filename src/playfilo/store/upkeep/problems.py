"""What can be wrong with a store's rows. Nothing here writes."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from playfilo.history.nodes import short
from playfilo.store import graph, sessions
from playfilo.store.base import Store, StoreError
from playfilo.store.fulltext import index as fulltext
from playfilo.store.graph import NODE_COLUMNS
from playfilo.store.tasks import FILES
from playfilo.store.upkeep.integrity import blob_pages, damaged_blobs, is_sound_node, pages

Kind = Literal[
    "database", "blob", "node", "session", "ref", "action", "index", "snapshot", "pushed snapshot", "unchecked"
]


@dataclass(frozen=True)
class Problem:
    kind: Kind
    id: str
    """Of the thing that is damaged or missing."""
    text: str


def lost(column: str) -> str:
    """SQL for whether a column names a node that the store lacks."""
    return f"{column} IS NOT NULL AND NOT EXISTS (SELECT 1 FROM nodes there WHERE there.id = {column})"


LOOSE_ENTRY = """NOT EXISTS (SELECT 1 FROM pf_nodes p LEFT JOIN nodes n ON n.id = p.id
    WHERE p.seq = e.node AND (e.links IS NOT NULL OR COALESCE(n.external_id, e.entry_id) = e.entry_id))"""

# Each query gives the id of what is wrong, and then whatever else its sentence needs.
_LINKS: tuple[tuple[Kind, str, str], ...] = (
    (
        "node",
        "node {0:.12} is missing: it is the parent of {1:.12}",
        f"SELECT n.parent_id, n.id FROM nodes n WHERE {lost('n.parent_id')}",
    ),
    (
        "node",
        "node {0:.12} is missing",
        f"""SELECT p.id FROM pf_nodes p WHERE {lost("p.id")}
        AND NOT EXISTS (SELECT 1 FROM nodes child WHERE child.parent_id = p.id)""",
    ),
    (
        "session",
        "session {0} has its head at node {1:.12}, which is missing",
        f"SELECT s.id, s.head FROM pf_sessions s WHERE {lost('s.head')}",
    ),
    (
        "session",
        "session {0} has no entry for its head, node {1:.12}",
        """SELECT s.id, s.head FROM pf_sessions s JOIN pf_nodes p ON p.id = s.head
        WHERE NOT EXISTS (SELECT 1 FROM pf_entries e WHERE e.node = p.seq AND e.session = s.seq)""",
    ),
    (
        "session",
        "session {0} has an entry without its node: {1}",
        f"SELECT s.id, e.entry_id FROM pf_entries e JOIN pf_sessions s ON s.seq = e.session WHERE {LOOSE_ENTRY}",
    ),
    (
        "session",
        "session {0} has no entry for node {1:.12}, which is on its path",
        # A task's own entries begin after its `start`.
        f"""SELECT s.id, up.id FROM pf_entries e JOIN pf_sessions s ON s.seq = e.session
        JOIN pf_nodes p ON p.seq = e.node JOIN nodes n ON n.id = p.id JOIN pf_nodes up ON up.id = n.parent_id
        WHERE NOT EXISTS (SELECT 1 FROM pf_entries o WHERE o.node = up.seq AND o.session = e.session)
        AND NOT (s.details LIKE '%"{FILES}"%' AND s.details LIKE '%' || up.id || '%')""",
    ),
    (
        "session",
        "session number {0} is missing, though it has entries",
        """SELECT DISTINCT e.session FROM pf_entries e
        WHERE NOT EXISTS (SELECT 1 FROM pf_sessions s WHERE s.seq = e.session)""",
    ),
    (
        "ref",
        "{0} points to node {1:.12}, which is missing",
        f"SELECT r.name, r.node_id FROM refs r WHERE {lost('r.node_id')}",
    ),
    (
        "action",
        "row {0} of the action log names a node that is missing",
        # A move may come from a session that was not pushed. A node that this store has lost still has its place.
        f"""SELECT a.id FROM action_log a WHERE {lost("a.to_node")}
        OR {lost("a.from_node")} AND EXISTS (SELECT 1 FROM pf_nodes p WHERE p.id = a.from_node)""",
    ),
    (
        "index",
        "node {0:.12} is not in the index of paths",
        "SELECT n.id FROM nodes n WHERE NOT EXISTS (SELECT 1 FROM pf_nodes p WHERE p.id = n.id)",
    ),
    (
        "index",
        "node {0:.12} has the wrong place in the index of paths",
        """SELECT p.id FROM pf_nodes p JOIN nodes n ON n.id = p.id LEFT JOIN pf_nodes up ON up.id = n.parent_id
        LEFT JOIN pf_lines l ON l.line = p.line
        WHERE n.parent_id IS NULL AND (p.depth <> 0 OR p.line <> p.seq OR l.line IS NOT NULL)
        OR p.depth <> up.depth + 1
        OR p.line <> up.line AND (l.line IS NULL OR l.parent_line <> up.line OR l.parent_depth <> up.depth)
        OR EXISTS (SELECT 1 FROM pf_nodes q WHERE q.line = p.line AND q.depth = p.depth AND q.seq < p.seq)""",
    ),
    (
        "index",
        "row {0} of the action log has the wrong place in the index of paths",
        """SELECT a.id FROM action_log a JOIN pf_nodes p ON p.id = a.to_node WHERE NOT EXISTS
        (SELECT 1 FROM pf_arrivals r WHERE r.action = a.id AND r.line = p.line AND r.depth = p.depth)""",
    ),
)


def check_file(store: Store) -> Iterator[Problem]:
    if store.dialect != "sqlite":
        return
    try:
        findings = [line for (text,) in store.query("PRAGMA integrity_check(10)") for line in text.splitlines()]
    except StoreError as error:
        if not is_corruption(error):
            raise
        findings = [str(error.__cause__)]
    for finding in findings:
        if finding != "ok" and not finding.startswith("***"):
            yield Problem("database", store.location, f"the database file is damaged: {finding}")


def is_corruption(error: StoreError) -> bool:
    return getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def check_blobs(store: Store) -> Iterator[Problem]:
    for blobs in blob_pages(store):
        for blob in damaged_blobs(store, blobs):
            yield Problem("blob", blob.id, f"blob {short(blob.id)} ({blob.type}) does not match its hash")


def check_nodes(store: Store) -> Iterator[Problem]:
    # A system prompt or a tool set may be absent: a session file names them, but does not hold them.
    for rows in pages(store, NODE_COLUMNS, "nodes n"):
        users: dict[str, str] = {}
        for row in rows:
            if is_sound_node(row):
                users |= dict.fromkeys(graph.part_ids(row[3]), str(row[0]))
            else:
                yield Problem("node", row[0], f"node {short(row[0])} does not match its hash")
        for (present,) in store.query_among("SELECT hash FROM blobs WHERE hash IN ({})", list(users)):
            del users[present]
        for blob_id, node_id in users.items():
            yield Problem("blob", blob_id, f"blob {short(blob_id)} is missing: it is part of node {short(node_id)}")


def check_links(store: Store) -> Iterator[Problem]:
    for kind, sentence, sql in _LINKS:
        for row in store.query(sql):
            yield Problem(kind, str(row[0]), sentence.format(*map(str, row)))


def check_words(store: Store) -> Iterator[Problem]:
    if not fulltext.is_sound(store):
        with store.transaction():  # Another writer may have moved it during the first look.
            sound = fulltext.is_sound(store)
        if not sound:
            yield Problem("index", "search", "the search index does not match the nodes")


def check_sessions(store: Store) -> Iterator[Problem]:
    for session_id in sessions.all_ids(store):
        try:
            sessions.get(store, session_id)
        except (ValueError, TypeError):
            yield Problem("session", session_id, f"the details of session {session_id} cannot be read")
