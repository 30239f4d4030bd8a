"""The shape of a session's graph, from the indexes alone, so that it is quick at any size.

Each node has a row, and is referred to by its row's number. A row is the node's id, its parent's row, time and kind.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from playfilo.history.jsontext import JsonObject
from playfilo.history.tasks import task_mark
from playfilo.memory.titles import title_of
from playfilo.store import actions, graph, review, sessions
from playfilo.store import outline as shape
from playfilo.store.actions import INCARNATE
from playfilo.store.base import Store
from playfilo.store.outline import Member
from playfilo.store.sessions import SessionInfo
from playfilo.store.tasks import is_task
from playfilo.text import one_line, printable
from playfilo.travel.ledger import intervals_of
from playfilo.web.listing import TITLE_LENGTH, session_json
from playfilo.web.measures import overhead

_FIRST_REPLIES = 5
_KINDS = {"user": "prompt", "assistant": "reply", "toolResult": "result", "compaction": "compaction"}


def outline(store: Store, session: SessionInfo, *, relatives: bool, known: int = 0, last: str = "") -> JsonObject:
    """With `relatives`, all that hangs together with the session's nodes, such as its forks, and what others changed.

    A page that has `known` rows, of which `last` is the last, gets only the rest if those still stand.
    """
    entries = sessions.entries(store, session.id)
    node_ids = [entry.node_id for entry in entries] or list(filter(None, [session.head]))
    members = shape.members(store, node_ids, relatives)
    number = {member.id: index for index, member in enumerate(members)}
    start = known if number.get(last) == known - 1 else 0
    labels = sessions.labels(store, session.id)
    begun = next((index for index, entry in enumerate(entries) if not entry.copied), len(entries))
    # What the session lived through: the path that it began with, then its own nodes, but no path it jumped onto.
    steps = [entry.node_id for index, entry in enumerate(entries) if index < begun or not entry.copied] or list(number)
    replies = (member.id for member in members if member.kind == "assistant")
    first_replies = review.first_own(store, session.id, "assistant", _FIRST_REPLIES) or islice(replies, _FIRST_REPLIES)
    kin = _kin(store, number) if relatives else []
    others = (each for each in kin if each.id != session.id and not is_task(each))
    return session_json(session, title_of(store, session, TITLE_LENGTH)) | {
        "start": start,
        "rows": [_row(member, number) for member in members[start:]],
        "head": number.get(session.head or ""),
        "steps": [number[node_id] for node_id in steps if node_id in number],
        "inherited": begun,
        "overhead": overhead(store, list(first_replies)),
        "moves": _moves(store, number),
        "changed": _changed(store, number, with_others=relatives),
        "labels": [[number[node_id], printable(label)] for node_id, label in labels.items() if node_id in number],
        "others": [[number[each.head or ""], printable(title_of(store, each, TITLE_LENGTH))] for each in others],
        "tasks": list(_tasks(store, [each for each in kin if is_task(each)], number)),
    }


def _row(member: Member, number: dict[str, int]) -> tuple[str, int | None, int, str]:
    return member.id, number.get(member.parent_id or ""), member.time, _KINDS.get(member.kind, "other")


def _moves(store: Store, number: dict[str, int]) -> list[JsonObject]:
    """`arrival` is the node that the move wrote under its target."""
    return [
        {"kind": "jump" if kind == INCARNATE else "rewind", "left": number.get(left or ""), "arrival": number[arrival]}
        for kind, left, arrival in actions.moves(store)
        if arrival in number
    ]


def _changed(store: Store, number: dict[str, int], *, with_others: bool) -> list[tuple[int, str]]:
    """Each node that shows changes, with their cause. A session's own work outranks that of others."""
    found = (each for taker in review.snapshot_takers(store, list(number)) for each in intervals_of(store, taker))
    ranked = sorted(found, key=lambda each: each.cause != "others")
    causes = {number[each.node]: each.cause for each in ranked if each.node in number}
    return sorted((row, cause) for row, cause in causes.items() if with_others or cause != "others")


def _kin(store: Store, number: dict[str, int]) -> list[SessionInfo]:
    """The sessions whose heads are in the graph."""
    found = (sessions.get(store, session_id) for session_id, head in sessions.heads(store).items() if head in number)
    return [session for session in found if session and session.head in number]


def _tasks(store: Store, tasks: Sequence[SessionInfo], number: dict[str, int]) -> Iterator[JsonObject]:
    firsts = {node_id: task for task in tasks for node_id in review.first_own(store, task.id, "custom", 1)}
    for node in graph.nodes(store, sorted(firsts.keys() & number.keys(), key=number.__getitem__)):
        if mark := task_mark(node):
            task = firsts[node.id]
            words = {"name": printable(one_line(mark.name, 50)), "text": printable(one_line(mark.text, TITLE_LENGTH))}
            ends = {"first": number[node.id], "head": number[task.head or ""]}
            yield {"session": task.id, "call": mark.call} | words | ends
