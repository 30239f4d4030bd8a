"""The sessions of tasks. Each has no file, and holds only its own nodes: the path before `start` is its parent's."""

from playfilo.history.entries import as_text
from playfilo.store import sessions
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo

PARENT = "parentSessionId"
FILES = "playfiloTaskFiles"
"""In a task's header: `read` or `own`."""


def is_task(session: SessionInfo) -> bool:
    return FILES in session.header


def tasks_of(store: Store, parent: SessionInfo) -> list[SessionInfo]:
    """Oldest first, with the tasks of tasks. It reads all the project's sessions."""
    family, found = {parent.id}, []
    for session in sorted(filter(is_task, sessions.recent(store, parent.project)), key=lambda each: each.created):
        if as_text(session.header.get(PARENT)) in family:
            family.add(session.id)
            found.append(session)
    return found


def task_that_made(store: Store, node_id: str) -> SessionInfo | None:
    maker = next(iter(sessions.holding(store, node_id)), None)
    return maker if maker and is_task(maker) else None
