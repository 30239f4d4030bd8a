"""Whether a session has left a node behind, and by which move."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from playfilo.memory.trace import Move, moves_of, traced_actions
from playfilo.memory.view import View
from playfilo.store import graph
from playfilo.store.actions import INCARNATE, REWIND
from playfilo.store.graph import Place

_MOST_ACTIONS = 200


@dataclass(frozen=True)
class Departure:
    by: str | None = None
    """`jump` or `rewind`. `None` if no move is on record, as for the branches of an imported session."""
    restored: bool = False
    """Whether a jump took the files back too."""
    note: str = ""
    note_node: str | None = None


class _Ends(NamedTuple):
    move: Move
    left: Place
    arrival: Place


class Departures:
    def __init__(self, view: View) -> None:
        self._view, self._ancestry = view, graph.Ancestry(view.store)
        self._moves: dict[str, list[_Ends]] = {}

    def of(self, node_id: str, session_head: str | None) -> Departure | None:
        """`None` for a node on the way to the reader's head or to that of its own session, if it has one."""
        store, leads_to = self._view.store, self._ancestry.leads_to
        place = graph.place(store, node_id)
        heads = [head for head in (session_head, self._view.head) if head]
        if not heads or any(leads_to(place, end) for end in graph.places(store, heads).values()):
            return None
        departure, note = Departure() if session_head else None, None
        for move, left, arrival in reversed(self._moves_to(heads[0])):
            if leads_to(place, arrival):
                continue
            is_undoing = move.restored or move.action.type == REWIND
            # Work that was folded into a note is undone when that note is.
            drops_note = note and leads_to(note, left) and not leads_to(note, arrival)
            if leads_to(place, left) or (drops_note and is_undoing):
                departure, note = _departure(move), None if is_undoing else arrival
            elif drops_note:
                note = arrival
        return departure

    def _moves_to(self, head: str) -> list[_Ends]:
        """Newest first."""
        if head not in self._moves:
            view = replace(self._view, head=head)
            made = [a for a in traced_actions(view, _MOST_ACTIONS, "default") if a.type in (INCARNATE, REWIND)]
            ends = [end for action in made for end in (action.from_node, action.to_node) if end]
            places = graph.places(view.store, view.reachable(ends))
            self._moves[head] = [
                _Ends(move, places[move.action.from_node], places[move.action.to_node])
                for move in moves_of(view.store, made)
                if move.action.from_node in places and move.action.to_node in places
            ]
        return self._moves[head]


def _departure(move: Move) -> Departure:
    if move.action.type == REWIND:
        return Departure("rewind")
    return Departure("jump", move.restored, move.note, move.action.to_node)
