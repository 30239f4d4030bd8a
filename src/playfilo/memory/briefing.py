"""A project's latest sessions, for a new session's briefing."""

from collections.abc import Iterator
from dataclasses import replace

from playfilo.history.describe import age
from playfilo.history.entries import as_list
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node, short
from playfilo.history.notes import carryover, is_note, restored_files
from playfilo.memory.trace import traced_actions
from playfilo.memory.view import View
from playfilo.store import graph, sessions
from playfilo.store.actions import INCARNATE
from playfilo.store.sessions import SessionInfo
from playfilo.text import one_line

_SESSIONS = 3
_CANDIDATES = 40
_JUMPS_SEEN = 10
_NOTES = 2


def recent_sessions(view: View) -> Iterator[JsonObject]:
    """Newest first, as a briefing names them."""
    others = [found for found in sessions.recent(view.store, view.project, _CANDIDATES) if _is_news(found, view)]
    told: set[str] = set()
    for session in others[:_SESSIONS]:
        notes = [note.id for note in _notes(replace(view, head=session.head)) if note.id not in told][:_NOTES]
        told.update(notes)
        yield {"id": session.id, "head": session.head, "age": age(session.updated), "notes": notes}


def lines_about(view: View, named: JsonObject) -> list[str]:
    """The session's own line and one for each note. None if it is forgotten or out of reach."""
    session, head = sessions.get(view.store, str(named.get("id"))), str(named.get("head"))
    if not (session and view.reachable([head])):
        return []
    when = "just now" if named.get("age") == "now" else f"{named.get('age')} ago"
    notes = graph.nodes(view.store, view.reachable([*map(str, as_list(named.get("notes")))]))
    return [f"- [{short(head)}] {when}: {one_line(session.title or '', 70)}", *map(_line, notes)]


def _is_news(session: SessionInfo, view: View) -> bool:
    """A subagent's session is its parent's business."""
    return session.title is not None and "parentSessionId" not in session.header and session.id != view.session_id


def _notes(view: View) -> list[Node]:
    """Dead ends first, since a note that only folded work is less of a warning."""
    arrivals = [action.to_node for action in traced_actions(view, _JUMPS_SEEN, "default") if action.type == INCARNATE]
    notes = filter(is_note, graph.nodes(view.store, [*filter(None, arrivals)]))
    return sorted(notes, key=lambda note: not restored_files(note))


def _line(note: Node) -> str:
    return f"  {'dead end' if restored_files(note) else 'note'} [{short(note.id)}]: {one_line(carryover(note), 110)}"
