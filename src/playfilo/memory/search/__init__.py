"""`search`: the nodes of any branch that best match a query."""

from dataclasses import dataclass
from typing import Literal

from playfilo.errors import PlayfiloError
from playfilo.history.messages import ToolCall
from playfilo.history.nodes import Node
from playfilo.memory.calls import calls_behind, exchanges
from playfilo.memory.contexts import in_context
from playfilo.memory.departures import Departure, Departures
from playfilo.memory.search.query import Query, parse
from playfilo.memory.search.ranking import Ranked, rank
from playfilo.memory.search.snippets import snippet
from playfilo.memory.view import OUT_OF_REACH, View, nearest_target
from playfilo.store import graph, sessions
from playfilo.store.fulltext.documents import call_text
from playfilo.store.fulltext.matching import Filter
from playfilo.store.sessions import SessionInfo

_MOST_RESULTS = 3

Scope = Literal["session", "project", "all"]


@dataclass(frozen=True)
class Hit:
    node: Node
    session: str | None
    snippet: str
    target: str | None
    """The nearest node that a conversation can go on from."""
    direct: bool
    """False for one that has none of the words, but stands beside a node that has."""
    left: Departure | None = None
    """How its session left it behind, if it did."""
    call: ToolCall | None = None
    """For a tool's result, the call that it answers."""
    results: tuple[Node, ...] = ()
    """For a reply, the results of its first few calls that have words of the query."""


def search(
    view: View,
    query: str,
    *,
    limit: int = 10,
    scope: Scope = "project",
    role: str | None = None,
    session: str | None = None,
    since: int | None = None,
    until: int | None = None,
) -> list[Hit]:
    """Best first. `role` is a node's kind, and `session` a whole id. Times are in ms, and `until` is left out."""
    wanted, within = parse(query), _filter(view, scope, role, session, since, until)
    return _hits(view, wanted, rank(view.store, wanted, within, limit, ())[0], within.session)


def search_beyond_context(view: View, query: str, *, limit: int, scope: Scope) -> tuple[list[Hit], int]:
    """The hits that the model cannot see from the view's head, and how many others there are."""
    wanted, within = parse(query), _filter(view, scope)
    seen = {place.seq for place in graph.places(view.store, in_context(view.store, view.head)).values()}
    ranked, left_out = rank(view.store, wanted, within, limit, seen)
    return _hits(view, wanted, ranked, within.session), left_out


def _filter(
    view: View,
    scope: Scope,
    role: str | None = None,
    session: str | None = None,
    since: int | None = None,
    until: int | None = None,
) -> Filter:
    if scope == "all" and view.confined:
        raise PlayfiloError(f"Other projects are out of reach. {OUT_OF_REACH}")
    if scope == "session" and session is None:
        session = view.session_id or ""
    project = view.project if view.confined or (scope == "project" and session is None) else None
    return Filter(project, view.session_id, session, role, since, until)


def _hits(view: View, query: Query, ranked: list[Ranked], session_id: str | None) -> list[Hit]:
    calls, departures = calls_behind(view.store, (found.node for found in ranked)), Departures(view)
    searched = sessions.get(view.store, session_id) if session_id else None

    def hit(found: Ranked) -> Hit:
        node, session = found.node, searched or _session_of(view, found.node)
        results = [result for call, result in exchanges(view, node) if query.touches(call_text(call))]
        return Hit(
            node,
            session.id if session else None,
            snippet(found.text, query),
            nearest_target(view, node),
            found.direct,
            departures.of(node.id, session.head if session else None),
            calls.get(node.id),
            tuple(results[:_MOST_RESULTS]),
        )

    return list(map(hit, ranked))


def _session_of(view: View, node: Node) -> SessionInfo | None:
    """The session that made the node. Where that is another project's, one of ours that has a copy comes first."""
    holders = sessions.holding(view.store, node.id)
    ours = [held for held in holders if held.project in (view.project, None) or held.id == view.session_id]
    return next(iter(ours if ours or view.confined else holders), None)
