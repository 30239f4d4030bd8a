"""The shape of a session's graph, from the indexes alone, so that it is quick at any size.

Each node has a row, and is referred to by its row's number.
"""

from collections.abc import Sequence
from typing import NamedTuple

from playfilo.history.jsontext import JsonObject
from playfilo.store import graph, sessions
from playfilo.store.actions import INCARNATE, REWIND
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.text import one_line, printable
from playfilo.web.listing import session_json

_TAG_LENGTH = 100
_KINDS = {"user": "prompt", "assistant": "reply", "toolResult": "result", "compaction": "compaction"}
_MEMBERS = "SELECT p.seq, p.id, n.parent_id, p.kind, n.timestamp FROM pf_nodes p JOIN nodes n ON n.id = p.id"


class Member(NamedTuple):
    seq: int
    id: str
    parent_id: str | None
    kind: str
    time: int


def outline(store: Store, session: SessionInfo, *, relatives: bool, known: int = 0, last: str = "") -> JsonObject:
    """With `relatives`, all that hangs together with the session's nodes, such as its forks.

    A page that has `known` rows, of which `last` is the last, gets only the rest if those still stand.
    """
    entries = _entries(store, session.id)
    members = _members(store, [node_id for node_id, _ in entries] or list(filter(None, [session.head])), relatives)
    number = {member.id: index for index, member in enumerate(members)}
    start = known if number.get(last) == known - 1 else 0
    labels = sessions.labels(store, session.id)
    steps = _steps(entries) or list(number)
    return session_json(session) | {
        "start": start,
        "rows": [_row(member, number) for member in members[start:]],
        "head": number.get(session.head or ""),
        "steps": [number[node_id] for node_id in steps if node_id in number],
        "moves": _moves(store, number),
        "changed": _changed(store, members),
        "labels": [[number[node_id], printable(label)] for node_id, label in labels.items() if node_id in number],
        "others": _other_heads(store, session, number) if relatives else [],
    }


def _entries(store: Store, session_id: str) -> list[tuple[str, int]]:
    sql = """SELECT p.id, e.copied FROM pf_sessions s JOIN pf_entries e ON e.session = s.seq
        JOIN pf_nodes p ON p.seq = e.node WHERE s.id = ? ORDER BY e.seq"""
    return store.query(sql, session_id)


def _steps(entries: Sequence[tuple[str, int]]) -> list[str]:
    """What the session lived through: the path that it began with, then its own nodes, but no path it jumped onto."""
    begun = next((index for index, (_, copied) in enumerate(entries) if not copied), len(entries))
    return [node_id for index, (node_id, copied) in enumerate(entries) if index < begun or not copied]


def _members(store: Store, node_ids: Sequence[str], relatives: bool) -> list[Member]:
    """Parents first."""
    if relatives:
        lines = _joined_lines(store, {place.line for place in graph.places(store, node_ids).values()})
        rows = store.query_among(f"{_MEMBERS} WHERE p.line IN ({{}})", list(lines))
    else:
        rows = store.query_among(f"{_MEMBERS} WHERE p.id IN ({{}})", node_ids)
    return sorted(set(map(Member._make, rows)))


def _joined_lines(store: Store, lines: set[int]) -> set[int]:
    found, new = set(lines), list(lines)
    while new:
        above = store.query_among("SELECT parent_line FROM pf_lines WHERE line IN ({})", new)
        below = store.query_among("SELECT line FROM pf_lines WHERE parent_line IN ({})", new)
        new = list({line for (line,) in above + below} - found)
        found.update(new)
    return found


def _row(member: Member, number: dict[str, int]) -> JsonObject:
    kind = _KINDS.get(member.kind, "other")
    return {"id": member.id, "parent": number.get(member.parent_id or ""), "time": member.time, "kind": kind}


def _moves(store: Store, number: dict[str, int]) -> list[JsonObject]:
    """`arrival` is the node that the move wrote under its target."""
    sql = "SELECT action_type, from_node, to_node FROM action_log WHERE action_type IN (?, ?) ORDER BY id"
    return [
        {"kind": "jump" if kind == INCARNATE else "rewind", "left": number.get(left), "arrival": number[arrival]}
        for kind, left, arrival in store.query(sql, INCARNATE, REWIND)
        if arrival in number
    ]


def _changed(store: Store, members: Sequence[Member]) -> list[int]:
    """The nodes whose snapshot is not the one before it on their path."""
    sql = "SELECT node, snapshot FROM pf_snapshots WHERE node IN ({}) ORDER BY seq DESC"
    own: dict[str, str | None] = dict(store.query_among(sql, [member.id for member in members]))
    files: dict[str | None, str | None] = {}
    changed = []
    for index, member in enumerate(members):
        before = files.get(member.parent_id)
        files[member.id] = after = own.get(member.id, before)
        if before and after and before != after:
            changed.append(index)
    return changed


def _other_heads(store: Store, session: SessionInfo, number: dict[str, int]) -> list[tuple[int, str]]:
    heads = store.query("SELECT id, head FROM pf_sessions WHERE id <> ?", session.id)
    others = (sessions.get(store, other_id) for other_id, head in heads if head in number)
    # Not the title: a fork has the same one.
    return [
        (number[other.head], printable(one_line(other.name or f"session {other.id}", _TAG_LENGTH)))
        for other in others
        if other and other.head in number
    ]
