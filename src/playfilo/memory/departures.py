"""Whether a session has left a node behind, and by which move."""

from dataclasses import dataclass, field, replace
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


@dataclass(frozen=True)
class Departures:
    view: View
    _moves: dict[str, list[_Ends]] = field(default_factory=dict)

    def of(self, node_id: str, session_head: str | None) -> Departure | None:
        """`None` for a node on the way to the reader's head or to that of its own session, if it has one."""
        store, place = self.view.store, graph.place(self.view.store, node_id)
        heads = [head for head in (session_head, self.view.head) if head]
        if not heads or any(graph.is_ancestor(store, place, end) for end in graph.places(store, heads).values()):
            return None
        for move, left, arrival in self._moves_to(heads[0]):
            if graph.is_ancestor(store, place, left) and not graph.is_ancestor(store, place, arrival):
                if move.action.type == REWIND:
                    return Departure("rewind")
                return Departure("jump", move.restored, move.note, arrival.id)
        return Departure() if session_head else None

    def _moves_to(self, head: str) -> list[_Ends]:
        """Newest first."""
        if head not in self._moves:
            view = replace(self.view, head=head)
            made = [a for a in traced_actions(view, _MOST_ACTIONS, "default") if a.type in (INCARNATE, REWIND)]
            ends = [end for action in made for end in (action.from_node, action.to_node) if end]
            places = graph.places(view.store, view.reachable(ends))
            self._moves[head] = [
                _Ends(move, places[move.action.from_node], places[move.action.to_node])
                for move in moves_of(view.store, made)
                if move.action.from_node in places and move.action.to_node in places
            ]
        return self._moves[head]
