"""Where a reader stands in the graph, what it may reach, and what its names for nodes mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.history.context import unanswered_calls
from playfilo.history.describe import preview, speaker
from playfilo.history.nodes import Node, short
from playfilo.history.tasks import task_mark
from playfilo.memory.projects import project_at
from playfilo.memory.projects.latest import latest_session
from playfilo.store import graph, reach, sessions
from playfilo.store.base import Store, sql_text
from playfilo.text import one_line

OUT_OF_REACH = 'Only the user can widen your reach, with scope = "all" in config.toml.'

_HEX = re.compile("[0-9a-f]{1,64}")
_PASTED = re.compile(r"\b[0-9a-f]{12,64}\b")
_MAX_CANDIDATES = 10
_MAX_MATCHES = 200


@dataclass(frozen=True)
class View:
    store: Store
    project: str
    session_id: str | None
    head: str | None
    confined: bool = False
    """Whether other projects are out of reach, as they are for the model unless the user says otherwise."""

    def reachable(self, node_ids: Sequence[str]) -> list[str]:
        if not self.confined:
            return list(node_ids)
        allowed = reach.within_reach(self.store, node_ids, self.project, self.session_id)
        return [node_id for node_id in node_ids if node_id in allowed]


def is_confined(config: Config) -> bool:
    return bool(config.value("scope", Literal["project", "all"], "project") == "project")


def shell_view(store: Store, folder: Path | str, *, confined: bool = False) -> View:
    """HEAD is that of the work tree's latest session. In a project that has none, it is the head that moved last."""
    project = project_at(store, Path(folder))
    if session := latest_session(store, Path(folder), project):
        return View(store, project, session.id, session.head, confined)
    if any(sessions.conversations(store, project)):
        return View(store, project, None, None, confined)
    view, ref = View(store, project, None, None, confined), sessions.head_ref(store)
    return View(store, project, None, ref, confined) if ref and view.reachable([ref]) else view


def resolve(view: View, name: str) -> Node:
    """The node that a hash, a hash prefix, `pi:<entry id>`, a label or `HEAD` names."""
    name = name.strip()
    pasted = _PASTED.findall(name.lower())  # As in "[node 1a2b3c4d5e6f, context 12%]".
    matches = _matches(view, name) or _matches(view, pasted[0] if len(pasted) == 1 else name.strip("[]"))
    found = [node_id for node_id in view.reachable(matches) if _is_past_reachable(view, node_id)]
    if len(found) == 1:
        return graph.node(view.store, found[0])
    if found:
        candidates = graph.nodes(view.store, found[:_MAX_CANDIDATES])
        lines = "".join(f"\n  [{short(node.id)}] {speaker(node)}: {preview(node, 60)}" for node in candidates)
        more = "\n  and more" * (len(found) > _MAX_CANDIDATES)
        raise PlayfiloError(f"{name!r} names several nodes. Use one of these ids:{lines}{more}")
    if view.confined and view.project.startswith(reach.CONVERSATION):  # That a label exists is another person's secret.
        raise PlayfiloError(f"Node {one_line(name, 80)!r} was not found within this conversation's reach.")
    if matches:
        raise PlayfiloError(f"Node {name!r} belongs to another project. {OUT_OF_REACH}")
    if name.upper() == "HEAD":
        raise PlayfiloError("There is no HEAD: nothing has been recorded here yet.")
    raise PlayfiloError(f"Node {one_line(name, 80)!r} was not found. `life` and `search` show the ids of nodes.")


def is_target(store: Store, node_id: str) -> bool:
    """Whether a conversation can go on from this node."""
    return not unanswered_calls(graph.ancestors(store, node_id))


def nearest_target(view: View, node: Node) -> str | None:
    """The node itself, else the last result of its batch, else the node before that batch."""
    place = graph.place(view.store, node.id)
    while not is_target(view.store, place.id):
        following = [child for child in graph.children(view.store, place) if child.kind not in ("user", "assistant")]
        following = [child for child in following if not task_mark(graph.node(view.store, child.id))]
        if not following or not view.reachable([following[0].id]):
            earlier = graph.ancestor_places(view.store, node.id)
            return next((found.id for found in earlier if is_target(view.store, found.id)), None)
        place = following[0]
    return place.id


def resolve_target(view: View, name: str) -> Node:
    node = resolve(view, name)
    if (nearest := nearest_target(view, node)) != node.id:
        way_out = f" The nearest valid node is {short(nearest)}." if nearest else ""
        raise PlayfiloError(f"Node {short(node.id)} has tool calls that are not answered there.{way_out}")
    return node


def _is_past_reachable(view: View, node_id: str) -> bool:
    """The first Playfilo records no project, and writes under the head that moved last, whichever project's that is."""
    if not view.confined or view.project.startswith(reach.CONVERSATION):  # That one has a copy of its whole path.
        return True
    last = reach.last_with_project(view.store, node_id)
    return last is None or bool(view.reachable([last]))


def _matches(view: View, name: str) -> list[str]:
    store = view.store
    if name.upper() == "HEAD":
        return [view.head] if view.head else []
    if name.lower().startswith("pi:"):
        if own := sessions.node_id_of(store, view.session_id or "", name[3:]):
            return [own]
        return [node.id for node in graph.nodes_with_entry_id(store, sql_text(name[3:]))]
    labelled = sessions.labelled(store, name)
    if own_labels := [node_id for session_id, node_id in labelled if session_id == view.session_id]:
        return own_labels
    hashed = graph.places_with_prefix(store, name.lower(), _MAX_MATCHES) if _HEX.fullmatch(name.lower()) else []
    return list(dict.fromkeys([*(node_id for _, node_id in labelled), *(place.id for place in hashed)]))
