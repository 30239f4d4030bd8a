"""`trace`: the resumes and jumps that led to a head, or those of a whole project."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from playfilo.history.describe import archive
from playfilo.history.entries import HEAD_MARKER, iso_time
from playfilo.history.nodes import Node, short
from playfilo.history.notes import is_note, restored_files
from playfilo.memory.view import View
from playfilo.store import actions, graph
from playfilo.store.actions import BOOT, INCARNATE, REWIND, SESSION_SWITCH, Action
from playfilo.store.base import Store
from playfilo.text import clip_middle, count

TraceMode = Literal["default", "switches", "all"]
TraceScope = Literal["session", "project"]

MAX_ACTIONS = 50

_NOTE_LENGTH = 1000
_ASIDE_LENGTH = 200
_MOVES = (INCARNATE, REWIND)
_SHOWN = {"default": (BOOT, *_MOVES), "switches": (BOOT, *_MOVES, SESSION_SWITCH)}
_VERBS = {BOOT: "resumed", INCARNATE: "jumped", REWIND: "the user rewound", SESSION_SWITCH: "the user switched"}


class Move(NamedTuple):
    action: Action
    target: str | None
    """Where the head was sent. The action's `to_node` is the note or marker that was added there."""
    restored: bool
    """Whether a jump took the files back, which makes the branch that it left a dead end."""

    @property
    def note(self) -> str:
        return str(self.action.details.get("carryover_message") or "")


def trace(view: View, *, limit: int = 15, filter_mode: TraceMode = "default", scope: TraceScope = "session") -> str:
    if scope == "project":
        return archive("the dead ends of this project's sessions, newest first", _dead_ends(project_jumps(view), limit))
    lines = [_describe(move, _NOTE_LENGTH) for move in moves_of(view.store, traced_actions(view, limit, filter_mode))]
    return archive("what led to HEAD, newest first", lines or ["No resume or jump led here."])


def project_jumps(view: View) -> list[Move]:
    """Dead ends first, and then newest first."""
    jumps = moves_of(view.store, actions.jumps_of_project(view.store, view.project, view.session_id))
    return sorted(jumps, key=lambda jump: not jump.restored)


def moves_of(store: Store, made: Sequence[Action]) -> list[Move]:
    ends = [action.to_node for action in made if action.type in _MOVES and action.to_node]
    arrivals: dict[str | None, Node] = {node.id: node for node in graph.nodes(store, ends)}
    return [_move(action, arrivals.get(action.to_node)) for action in made]


def traced_actions(view: View, limit: int, mode: TraceMode) -> list[Action]:
    return list(islice((action for action in _walk(view) if mode == "all" or action.type in _SHOWN[mode]), limit))


def _walk(view: View) -> Iterator[Action]:
    """Back through time as the session lived it: up the path, and across each jump to the branch that it left."""
    position, before = view.head, 2**62
    while position and (found := actions.last_arrival(view.store, position, before)):
        before, action = found
        yield action
        came_from = view.reachable([action.from_node]) if action.type in _MOVES and action.from_node else []
        position = came_from[0] if came_from and graph.places(view.store, came_from) else action.to_node


def _move(action: Action, arrival: Node | None) -> Move:
    if arrival and action.type == INCARNATE and is_note(arrival):
        return Move(action, arrival.parent_id, restored_files(arrival))
    if arrival and action.type == REWIND and arrival.entry.get("customType") == HEAD_MARKER:
        return Move(action, arrival.parent_id, False)
    return Move(action, action.to_node, False)


def _dead_ends(jumps: Sequence[Move], limit: int) -> list[str]:
    """Other jumps fill what room is left, since a try that changed no file can have failed too."""
    shown = jumps[:limit]
    lines = [_describe(jump, _NOTE_LENGTH) for jump in shown if jump.restored] or ["No jump has restored files."]
    if others := [_describe(jump, _ASIDE_LENGTH) for jump in shown if not jump.restored]:
        lines += ["", "Other jumps, which kept their files:", *others]
    if rest := jumps[limit:]:
        dead_ends = count(sum(jump.restored for jump in rest), "dead end")
        lines.append(f"Beyond limit={limit}: {count(len(rest), 'more jump')}, with {dead_ends}.")
    return lines


def _describe(move: Move, note_length: int) -> str:
    action = move.action
    origin = f" from [{short(action.from_node)}] to" if action.from_node else " at"
    line = f"{iso_time(action.timestamp)[:19]}Z {action.type}: {_VERBS.get(action.type, 'moved')}{origin}"
    line += f" [{short(move.target)}]" + ", files restored" * move.restored
    line += f"; the whole note is [{short(action.to_node)}]" * (len(move.note) > note_length)
    return f"{line}\n{textwrap.indent(clip_middle(move.note, note_length), '    > ')}".rstrip()
