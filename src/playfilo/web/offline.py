"""One session as a single HTML file that needs no server. It holds nothing of other sessions."""

from collections.abc import Iterator
from typing import Any

from playfilo.config import Config
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.store import forgotten, graph
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.web.captions import caption
from playfilo.web.changes import Changes
from playfilo.web.entries import entry_json, texts_of
from playfilo.web.measures import measure
from playfilo.web.outline import outline
from playfilo.web.own_changes import own_changes
from playfilo.web.page import page_with

_NODES_AT_ONCE = 200


def offline_page(store: Store, session: SessionInfo, config: Config) -> str:
    return "".join(offline_pieces(store, session, config))


def offline_pieces(store: Store, session: SessionInfo, config: Config) -> Iterator[str]:
    """To write one after another, so that a long session is never in memory as a whole."""
    drawn = outline(store, session, relatives=False)
    return page_with(drawn["title"], _records(store, config, session, drawn))


def _records(store: Store, config: Config, session: SessionInfo, drawn: JsonObject) -> Iterator[tuple[str, Any]]:
    """Those of one kind add up to one list or object."""
    rows = drawn.pop("rows")
    yield "outline", drawn
    owed: dict[str | None, set[str]] = {}
    for some, nodes in _pages(store, rows):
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
        transcript = (text for _, nodes in _pages(store, rows) for node in nodes for text in texts_of(entry_json(node)))
        for key, changes in own_changes(Changes(config, store), session, {row[0] for row in rows}, transcript):
            yield "changes", {key: changes}


def _pages(store: Store, rows: list[Any]) -> Iterator[tuple[list[Any], list[Node]]]:
    for start in range(0, len(rows), _NODES_AT_ONCE):
        some = rows[start : start + _NODES_AT_ONCE]
        yield some, graph.nodes(store, [row[0] for row in some])


def _unanswered(node: Node, before: set[str]) -> set[str]:
    """`history.context.unanswered_calls`, from those at the parent."""
    match node.message:
        case AssistantMessage(calls=calls):
            return {call.id for call in calls}
        case ToolResultMessage(call_id=call_id):
            return before - {call_id}
    return set() if node.message else before
