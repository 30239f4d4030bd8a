"""The shape of a session's graph, from the indexes alone, so that it is quick at any size.

Each node has a row, and is referred to by its row's number. A row is the node's id, its parent's row, time and kind.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from playfilo.history.entries import as_object
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node
from playfilo.history.tasks import task_mark
from playfilo.memory.titles import title_of
from playfilo.store import actions, graph, review, sessions
from playfilo.store import outline as shape
from playfilo.store.actions import INCARNATE
from playfilo.store.base import Store
from playfilo.store.outline import Member
from playfilo.store.sessions import SessionInfo
from playfilo.store.tasks import PARENT, is_task, task_that_made
from playfilo.text import one_line, printable
from playfilo.travel.ledger import intervals_of
from playfilo.web.entries import shown
from playfilo.web.listing import TITLE_LENGTH, session_json
from playfilo.web.measures import overhead

_FIRST_REPLIES = 5
_CHECK_LINES, _CHECK_WIDTH = 10, 500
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
        "moves": list(_moves(store, members, number)),
        "changed": _changed(store, number, with_others=relatives),
        "labels": [[number[node_id], printable(label)] for node_id, label in labels.items() if node_id in number],
        "others": [[number[each.head or ""], printable(title_of(store, each, TITLE_LENGTH))] for each in others],
        "tasks": sorted(_tasks(store, list(filter(is_task, kin)), number), key=lambda task: task["steps"][0]),
    }


def _row(member: Member, number: dict[str, int]) -> tuple[str, int | None, int, str]:
    return member.id, number.get(member.parent_id or ""), member.time, _KINDS.get(member.kind, "other")


def _moves(store: Store, members: Sequence[Member], number: dict[str, int]) -> Iterator[JsonObject]:
    """`arrival` is the node that the move wrote under its target."""
    for action, left, arrival in actions.moves(store):
        if arrival in number:
            name = kind = "jump" if action == INCARNATE else "rewind"
            if kind == "rewind" and _ends_a_task(store, members[number[arrival]].parent_id):
                name = "adoption"
            yield {"kind": kind, "name": name, "left": number.get(left or ""), "arrival": number[arrival]}


def _ends_a_task(store: Store, node_id: str | None) -> bool:
    return bool(node_id and (task := task_that_made(store, node_id)) and task.head == node_id)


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
    """`steps` are all of a task's own nodes, the first of which is its mark."""
    for task in tasks:
        steps = [node_id for node_id, _ in review.own_kinds(store, task.id) if node_id in number]
        if steps and (mark := task_mark(graph.node(store, steps[0]))):
            yield {
                "session": task.id,
                "parent": task.header.get(PARENT),
                "call": mark.call,
                "name": printable(one_line(mark.name, 50)),
                "text": printable(one_line(mark.text, TITLE_LENGTH)),
                "steps": [number[node_id] for node_id in steps],
                "head": number[task.head or ""],
                "check": _check(graph.node(store, steps[-1])),
            }


def _check(last: Node) -> JsonObject | None:
    """Nobody can type a shell command in a task, so one at its end is the `--check` of an attempt."""
    if last.kind != "bashExecution":
        return None
    done = as_object(last.entry.get("message"))
    lines = str(done.get("output", "")).rstrip().splitlines()
    end = ["…"] * (len(lines) > _CHECK_LINES) + [line[:_CHECK_WIDTH] for line in lines[-_CHECK_LINES:]]
    verdict = {0: "passed", None: "timed out"}.get(done.get("exitCode"), "failed")
    return {"verdict": verdict, "text": shown("\n".join([f"$ {done.get('command')}", *end]))}
