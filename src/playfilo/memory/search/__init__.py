"""`search`: the nodes of any branch that best match a query."""

from dataclasses import dataclass
from typing import Literal

from playfilo.errors import PlayfiloError
from playfilo.history.describe import archive, speaker
from playfilo.history.entries import iso_time
from playfilo.history.nodes import Node, short
from playfilo.memory.search.query import parse
from playfilo.memory.search.ranking import rank
from playfilo.memory.search.snippets import snippet
from playfilo.memory.view import OUT_OF_REACH, View, nearest_target
from playfilo.store import sessions
from playfilo.store.fulltext.matching import Filter
from playfilo.text import one_line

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
    if scope == "all" and view.confined:
        raise PlayfiloError(f"Other projects are out of reach. {OUT_OF_REACH}")
    if scope == "session" and session is None:
        session = view.session_id or ""
    project = view.project if view.confined or (scope == "project" and session is None) else None
    wanted, within = parse(query), Filter(project, view.session_id, session, role, since, until)
    return [
        Hit(
            found.node,
            session or _session_of(view, found.node),
            snippet(found.text, wanted),
            nearest_target(view, found.node),
            found.direct,
        )
        for found in rank(view.store, wanted, within, limit)
    ]


def describe_hits(view: View, query: str, hits: list[Hit]) -> str:
    lines = [line for hit in hits for line in (_heading(view, hit), f"    {hit.snippet}")]
    return archive(f"hits for {one_line(query, 80)!r}, best first", lines or ["Nothing was found."])


def _session_of(view: View, node: Node) -> str | None:
    """The session that made the node. Where that is another project's, one of ours that has a copy comes first."""
    holders = sessions.holding(view.store, node.id)
    ours = [held for held in holders if held.project in (view.project, None) or held.id == view.session_id]
    return next((held.id for held in (ours if ours or view.confined else holders)), None)


def _heading(view: View, hit: Hit) -> str:
    facts = [f"[{short(hit.node.id)}] {iso_time(hit.node.timestamp)[:10]} {speaker(hit.node)}"]
    if hit.session:
        facts.append("this session" if hit.session == view.session_id else f"session {one_line(hit.session, 80)}")
    if not hit.direct:
        facts.append("beside a match")
    if hit.target and hit.target != hit.node.id:
        facts.append(f"to go on from here use [{short(hit.target)}]")
    return ", ".join(facts)
