"""A session's graph as the page draws it: a short row for each node. Nodes are referred to by their row's number."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from playfilo.history.context import live_path
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import is_note
from playfilo.history.text import one_line, printable
from playfilo.history.tokens import context_tokens, message_tokens
from playfilo.history.totals import usage_of
from playfilo.memory.describe import is_shown, preview, speaker
from playfilo.store import graph, sessions
from playfilo.store.actions import INCARNATE, REWIND
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.web.listing import session_json, title_of

_PAGE = 500
_PREVIEW_LENGTH = 100
_RULE = re.compile(r"([-=_*~─])\1{3,}")
_MEMBERS = "SELECT p.seq, p.id, n.parent_id, p.line FROM pf_nodes p JOIN nodes n ON n.id = p.id"


class Member(NamedTuple):
    seq: int
    id: str
    parent_id: str | None
    line: int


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
        "rows": [_row(store, node, number) for node in in_pages(store, list(number)[start:])],
        "head": number.get(session.head or ""),
        "steps": [number[node_id] for node_id in steps if node_id in number],
        "moves": _moves(store, number),
        "changed": _changed(store, members),
        "labels": [[number[node_id], printable(label)] for node_id, label in labels.items() if node_id in number],
        "others": _other_heads(store, session, number) if relatives else [],
    }


def in_pages(store: Store, node_ids: Sequence[str]) -> Iterator[Node]:
    for start in range(0, len(node_ids), _PAGE):
        yield from graph.nodes(store, node_ids[start : start + _PAGE])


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


def _row(store: Store, node: Node, number: dict[str, int]) -> JsonObject:
    row: JsonObject = {"id": node.id, "parent": number.get(node.parent_id or ""), "time": node.timestamp}
    row |= {
        "kind": _kind(node),
        "speaker": printable(speaker(node)),
        "preview": _preview(node),
    }
    if (usage := usage_of(node)) and usage.cost:
        row["cost"] = usage.cost.total
    return row | _size(store, node)


def _preview(node: Node) -> str:
    return printable(one_line(_RULE.sub(r"\1\1\1", preview(node, 2 * _PREVIEW_LENGTH)), _PREVIEW_LENGTH))


def _kind(node: Node) -> str:
    match node.message:
        case AssistantMessage(failed=True) | ToolResultMessage(is_error=True):
            return "error"
        case AssistantMessage():
            return "reply"
        case ToolResultMessage():
            return "result"
    if node.kind == "user":
        return "note" if is_note(node) else "prompt"
    return "compaction" if node.kind == "compaction" else "other" if is_shown(node, "default") else "internal"


def _size(store: Store, node: Node) -> JsonObject:
    """The context at a node: as the provider `counted` it, `estimated` afresh, or what it `adds` to its parent's."""
    message = node.message
    if node.kind == "compaction":
        return {"estimated": context_tokens(live_path(graph.ancestors(store, node.id)))}
    if isinstance(message, AssistantMessage) and message.usage and not message.failed:
        return {"counted": message.usage.tokens}
    return {"adds": message_tokens(message) if message else 0}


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


def _other_heads(store: Store, session: SessionInfo, number: dict[str, int]) -> list[JsonObject]:
    heads = store.query("SELECT id, head FROM pf_sessions WHERE id <> ?", session.id)
    others = (sessions.get(store, other_id) for other_id, head in heads if head in number)
    return [
        {"head": number[other.head], "title": one_line(title_of(other), 40)}
        for other in others
        if other and other.head in number
    ]
