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
from playfilo.text import one_line, printable

TREE = "tree-"
"""With a root's id after it, this stands in for a session's id."""

_TITLE_LENGTH = 100
_PROMPT_WITHIN = 20


def recent(store: Store, project: str | None, limit: int) -> list[SessionInfo]:
    """Newest first. A tree has no project, and so is listed in all."""
    found = sessions.recent(store, project, limit)
    if has_foreign_nodes(store):
        found += [_tree(store, root) for root in outline.loose_roots(store, limit)]
    return sorted(found, key=lambda session: -session.updated)[:limit]


def named(store: Store, session_id: str) -> SessionInfo:
    if session := sessions.get(store, session_id):
        return session
    if root := next(iter(graph.places(store, [sql_text(session_id.removeprefix(TREE))]).values()), None):
        return _tree(store, root)
    raise PlayfiloError(f"There is no session {one_line(session_id, 80)!r} in this store. Pick one from the list.")


def home_of(store: Store, node_id: str) -> str:
    """The id of the session that made a node, or of its tree."""
    if holders := sessions.holding(store, node_id):
        return holders[0].id
    *_, first = graph.spans(store, graph.place(store, node_id))
    return TREE + outline.start_of_line(store, first.line, 1)[0]


def title_of(session: SessionInfo) -> str:
    return printable(one_line(session.name or session.title or "(no prompt)", _TITLE_LENGTH))


def session_json(session: SessionInfo) -> JsonObject:
    fields = {"id": session.id, "title": title_of(session), "origin": session.origin, "updated": session.updated}
    return fields | {"folder": printable(session.cwd or ""), "fork": session.start is not None}


def _tree(store: Store, root: Place) -> SessionInfo:
    newest = graph.subtree(store, root)[1]
    first = graph.nodes(store, outline.start_of_line(store, root.line, _PROMPT_WITHIN))
    prompts = (node for node in first if node.kind == "user")
    title = "".join(preview(node, _TITLE_LENGTH) for node in islice(prompts, 1))
    updated = graph.node(store, newest.id).timestamp
    return SessionInfo(TREE + root.id, None, head=newest.id, updated=updated, origin="no session", title=title)
