"""One session as a single HTML file that needs no server. It holds nothing of other sessions."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from playfilo.config import Config
from playfilo.history.messages import AssistantMessage, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.store import forgotten, graph
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.web.captions import caption
from playfilo.web.changes import Changes
from playfilo.web.entries import entry_json
from playfilo.web.measures import measure
from playfilo.web.outline import outline
from playfilo.web.page import page_with

_NODES_AT_ONCE = 200


def offline_page(store: Store, session: SessionInfo, config: Config) -> str:
    return "".join(offline_pieces(store, session, config))


def offline_pieces(store: Store, session: SessionInfo, config: Config) -> Iterator[str]:
    """To write one after another, so that a long session is never in memory as a whole."""
    drawn = outline(store, session, relatives=False)
    return page_with(drawn["title"], _records(store, config, drawn))


def _records(store: Store, config: Config, drawn: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Those of one kind add up to one list or object."""
    rows = drawn.pop("rows")
    yield "outline", drawn
    owed: dict[str | None, set[str]] = {}
    waiting = iter(rows)
    while some := list(islice(waiting, _NODES_AT_ONCE)):
        nodes = graph.nodes(store, [row[0] for row in some])
        yield "rows", some
        yield "captions", {node.id: caption(node) for node in nodes}
        yield "measures", {node.id: measure(store, node) for node in nodes}
        yield "entries", {node.id: entry_json(node) for node in nodes}
        for node in nodes:
            if calls := _unanswered(node, owed.get(node.parent_id, set())):
                owed[node.id] = calls
    yield "unanswered", list(owed)
    if drawn["changed"]:
        forgotten.refresh(store)
        for key, changes in Changes(config, store).for_export(drawn["id"], {row[0] for row in rows}):
            yield "changes", {key: changes}


def _unanswered(node: Node, before: set[str]) -> set[str]:
    """`history.context.unanswered_calls`, from those at the parent."""
    match node.message:
        case AssistantMessage(calls=calls):
            return {call.id for call in calls}
        case ToolResultMessage(call_id=call_id):
            return before - {call_id}
    return set() if node.message else before
