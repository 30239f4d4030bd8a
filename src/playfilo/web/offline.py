"""One session as a single HTML file that needs no server."""

from playfilo.config import Config
from playfilo.history.nodes import short
from playfilo.memory.view import View, nearest_target
from playfilo.store import graph
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.web.captions import caption
from playfilo.web.entries import changes_json, entry_json
from playfilo.web.listing import title_of
from playfilo.web.outline import outline
from playfilo.web.page import page


def offline_page(store: Store, session: SessionInfo, config: Config) -> str:
    """It holds the nodes of the session's file and their diffs, and nothing of other sessions."""
    drawn = outline(store, session, relatives=False)
    view = View(store, session.project or "", session.id, session.head)
    node_ids = [row["id"] for row in drawn["rows"]]
    changed = {node_ids[number] for number in drawn["changed"]}
    captions, entries, changes, targets = {}, {}, {}, {}
    for node in graph.nodes(store, node_ids):
        captions[node.id], entries[node.id] = caption(store, node), entry_json(node)
        if node.id in changed:
            changes[node.id] = changes_json(config, store, node)
        if (target := nearest_target(view, node)) != node.id:
            targets[node.id] = target and short(target)
    data = {"outline": drawn, "captions": captions, "entries": entries, "changes": changes, "targets": targets}
    return page(title_of(session), data).html
