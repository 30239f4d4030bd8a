"""The shape of a session's graph, from the indexes alone, so that it is quick at any size.

Each node has a row, and is referred to by its row's number.
"""

from collections.abc import Sequence

from playfilo.history.jsontext import JsonObject
from playfilo.store import actions, sessions
from playfilo.store import outline as shape
from playfilo.store.actions import INCARNATE
from playfilo.store.base import Store
from playfilo.store.outline import Member
from playfilo.store.sessions import SessionInfo
from playfilo.text import one_line, printable
from playfilo.web.listing import session_json

_TAG_LENGTH = 100
_KINDS = {"user": "prompt", "assistant": "reply", "toolResult": "result", "compaction": "compaction"}


def outline(store: Store, session: SessionInfo, *, relatives: bool, known: int = 0, last: str = "") -> JsonObject:
    """With `relatives`, all that hangs together with the session's nodes, such as its forks.

    A page that has `known` rows, of which `last` is the last, gets only the rest if those still stand.
    """
    entries = sessions.entries(store, session.id)
    members = shape.members(
        store, [entry.node_id for entry in entries] or list(filter(None, [session.head])), relatives
    )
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


def _steps(entries: Sequence[sessions.Entry]) -> list[str]:
    """What the session lived through: the path that it began with, then its own nodes, but no path it jumped onto."""
    begun = next((index for index, entry in enumerate(entries) if not entry.copied), len(entries))
    return [entry.node_id for index, entry in enumerate(entries) if index < begun or not entry.copied]


def _row(member: Member, number: dict[str, int]) -> JsonObject:
    kind = _KINDS.get(member.kind, "other")
    return {"id": member.id, "parent": number.get(member.parent_id or ""), "time": member.time, "kind": kind}


def _moves(store: Store, number: dict[str, int]) -> list[JsonObject]:
    """`arrival` is the node that the move wrote under its target."""
    return [
        {"kind": "jump" if kind == INCARNATE else "rewind", "left": number.get(left or ""), "arrival": number[arrival]}
        for kind, left, arrival in actions.moves(store)
        if arrival in number
    ]


def _changed(store: Store, members: Sequence[Member]) -> list[int]:
    """The nodes whose snapshot is not the one before it on their path."""
    own = shape.own_snapshots(store, [member.id for member in members])
    files: dict[str | None, str | None] = {}
    changed = []
    for index, member in enumerate(members):
        before = files.get(member.parent_id)
        files[member.id] = after = own.get(member.id, before)
        if before and after and before != after:
            changed.append(index)
    return changed


def _other_heads(store: Store, session: SessionInfo, number: dict[str, int]) -> list[tuple[int, str]]:
    heads = sessions.heads(store).items()
    others = (sessions.get(store, other_id) for other_id, head in heads if head in number and other_id != session.id)
    # Not the title: a fork has the same one.
    return [
        (number[other.head], printable(one_line(other.name or f"session {other.id}", _TAG_LENGTH)))
        for other in others
        if other and other.head in number
    ]
