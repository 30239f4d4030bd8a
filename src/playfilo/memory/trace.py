"""`trace`: the resumes and jumps that led to a head."""

import textwrap
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from playfilo.history.describe import archive
from playfilo.history.entries import iso_time
from playfilo.history.nodes import short
from playfilo.memory.view import View
from playfilo.store import actions, graph
from playfilo.store.actions import BOOT, INCARNATE, REWIND, SESSION_SWITCH, Action
from playfilo.text import clip_middle

TraceMode = Literal["default", "switches", "all"]

MAX_ACTIONS = 50

_NOTE_LENGTH = 1000
_MOVES = (INCARNATE, REWIND)
_SHOWN = {"default": (BOOT, *_MOVES), "switches": (BOOT, *_MOVES, SESSION_SWITCH)}
_VERBS = {BOOT: "resumed", INCARNATE: "jumped", REWIND: "the user rewound", SESSION_SWITCH: "the user switched"}


def trace(view: View, *, limit: int = 15, filter_mode: TraceMode = "default") -> str:
    lines = [_describe(action) for action in traced_actions(view, limit, filter_mode)]
    return archive("what led to HEAD, newest first", lines or ["No resume or jump led here."])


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


def _describe(action: Action) -> str:
    origin = f" from [{short(action.from_node)}] to" if action.from_node else " at"
    line = f"{iso_time(action.timestamp)[:19]}Z {action.type}: {_VERBS.get(action.type, 'moved')}{origin}"
    note = clip_middle(str(action.details.get("carryover_message") or ""), _NOTE_LENGTH)
    return f"{line} [{short(action.to_node)}]\n{textwrap.indent(note, '    > ')}".rstrip()
