"""What the page can open: sessions, and the first Playfilo's trees, which belong to no session."""

from itertools import islice

from playfilo.errors import PlayfiloError
from playfilo.history.describe import preview
from playfilo.history.jsontext import JsonObject
from playfilo.store import graph, outline, sessions
from playfilo.store.base import Store, sql_text
from playfilo.store.graph import Place
from playfilo.store.index import has_foreign_nodes
from playfilo.store.sessions import SessionInfo
from playfilo.store.tasks import PARENT, is_task
from playfilo.text import one_line, printable

TREE = "tree-"
"""With a root's id after it, this stands in for a session's id."""

TITLE_LENGTH = 100
_PROMPT_WITHIN = 20


def recent(store: Store, project: str | None, limit: int) -> list[SessionInfo]:
    """Newest first. A tree has no project, and so is listed in all. A task shows under its call instead."""
    found = [each for each in sessions.recent(store, project, limit) if not is_task(each)]
    if len(found) < limit:
        found = [each for each in sessions.recent(store, project) if not is_task(each)]
    if has_foreign_nodes(store):
        found += [_tree(store, root) for root in outline.loose_roots(store, limit)]
    return sorted(found, key=lambda session: -session.updated)[:limit]


def named(store: Store, session_id: str) -> SessionInfo:
    """By its id, or the start of it."""
    if session := sessions.get(store, session_id):
        return session
    found = sessions.with_prefix(store, session_id, 2) if session_id else []
    if not found and (root := sql_text(session_id.removeprefix(TREE))):
        found = [_tree(store, place) for place in graph.places_with_prefix(store, root, 2) if not place.depth]
    if len(found) == 1:
        return found[0]
    if found:
        raise PlayfiloError(f"Several sessions begin with {one_line(session_id, 80)!r}. Give more of the id.")
    raise PlayfiloError(f"There is no session {one_line(session_id, 80)!r} in this store. Pick one from the list.")


def home_of(store: Store, node_id: str) -> str:
    """The id of the session that made a node, or of its tree."""
    if holders := sessions.holding(store, node_id):
        return listed_as(store, holders[0]).id
    *_, first = graph.spans(store, graph.place(store, node_id))
    return TREE + outline.start_of_line(store, first.line, 1)[0]


def listed_as(store: Store, session: SessionInfo) -> SessionInfo:
    """A task shows in the session that started it."""
    while is_task(session) and (parent := sessions.get(store, str(session.header.get(PARENT)))):
        session = parent
    return session


def session_json(session: SessionInfo, title: str) -> JsonObject:
    fields = {"id": session.id, "title": printable(title), "origin": session.origin, "updated": session.updated}
    return fields | {"folder": printable(session.cwd or ""), "fork": bool(session.start) and not is_task(session)}


def _tree(store: Store, root: Place) -> SessionInfo:
    newest = graph.subtree(store, root)[1]
    first = graph.nodes(store, outline.start_of_line(store, root.line, _PROMPT_WITHIN))
    prompts = (node for node in first if node.kind == "user")
    title = "".join(preview(node, TITLE_LENGTH) for node in islice(prompts, 1))
    updated = graph.node(store, newest.id).timestamp
    return SessionInfo(TREE + root.id, None, head=newest.id, updated=updated, origin="no session", title=title)
