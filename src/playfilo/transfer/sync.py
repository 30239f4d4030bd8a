"""`push` and `pull`: bringing one store's sessions to another. It only adds, and can be stopped and run again."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Literal

from playfilo.history.canonical import digest
from playfilo.redaction.nodes import masked_json
from playfilo.store import actions, forgotten, graph, sessions
from playfilo.store.actions import Action
from playfilo.store.base import Store, sql_text
from playfilo.store.commit import Change, advanced, commit
from playfilo.store.copying import deliver, fetch, loose_nodes
from playfilo.store.index import catch_up
from playfilo.store.sessions import OURS, Record, SessionInfo

DIVERGED_FROM = "divergedFrom"
"""In the header of the second session that one became: the id of the first."""

_BATCH = 250

State = Literal["sent", "unchanged", "diverged", "forgotten", "open"]
Lock = Callable[[str], AbstractContextManager[bool]]


@dataclass(frozen=True)
class Sent:
    state: State
    session_id: str
    """In the target."""
    nodes: int = 0


def send_session(
    source: Store, target: Store, session: SessionInfo, lock: Lock, advance: Callable[[int], None]
) -> Sent:
    """`lock` tells whether a session of the target is free to be moved. `advance` is told of the entries dealt with."""
    family = str(session.header.get(DIVERGED_FROM, session.id))
    if forgotten.is_dropped(target, session.id) or forgotten.is_dropped(target, family):
        return Sent("forgotten", session.id)
    theirs = sessions.get(target, session.id)
    if (
        theirs
        and theirs.head == session.head
        and sessions.entry_count(target, theirs.id) == sessions.entry_count(source, session.id)
    ):
        return Sent("unchanged", session.id)
    entries = sessions.entries(source, session.id)
    ours = {entry.id: entry.node_id for entry in entries}
    receiver, held = None, {}
    for relative in _relatives(target, session.id, family):
        has = sessions.node_ids(target, relative.id)
        if ours.keys() <= has.keys():
            return Sent("unchanged", relative.id)
        if receiver is None and has.items() <= ours.items():
            receiver, held = relative, has
    state: State = "diverged" if theirs and not receiver else "sent"
    receiver = receiver or _newcomer(session, family, taken=bool(theirs))
    receiver = replace(receiver, author=receiver.author or session.author)
    if session.work_tree and session.project == receiver.project:
        receiver = replace(receiver, work_tree=session.work_tree, branch=session.branch)
    with lock(receiver.id) as free:
        if not free:
            return Sent("open", receiver.id)
        missing = [entry for entry in entries if entry.id not in held]
        return Sent(state, receiver.id, _copy(source, target, session, receiver, missing, advance))


def send_loose_nodes(source: Store, target: Store) -> int:
    """The first Playfilo's nodes that no session holds, and the actions that arrived at them."""
    sent = 0
    for node_ids in loose_nodes(source):
        parcel = fetch(source, target, node_ids)
        known = {None, *graph.places(target, [node.parent_id or "" for node in parcel.nodes])}
        for node in parcel.nodes:
            if node.parent_id in known:  # Else it hangs under a session that the target has forgotten.
                known.add(node.id)
        parcel = replace(parcel, nodes=[node for node in parcel.nodes if node.id in known])
        with target.transaction():
            catch_up(target)
            deliver(target, parcel)
            for action in actions.arrivals(source, [node.id for node in parcel.nodes]):
                actions.log(target, _masked(target, action))
        sent += len(parcel.nodes)
    return sent


def _relatives(target: Store, session_id: str, family: str) -> list[SessionInfo]:
    """The sessions there that share this one's beginning, its namesake first. So a split does not multiply."""
    found = sessions.with_prefix(target, family, 1000)
    related = [other for other in found if family in (other.id, other.header.get(DIVERGED_FROM))]
    return sorted(related, key=lambda other: other.id != session_id)


def _newcomer(session: SessionInfo, family: str, *, taken: bool) -> SessionInfo:
    fresh = replace(session, head=None, name=None, title=None, file=None if session.origin == OURS else session.file)
    if not taken:
        return fresh
    new_id = f"{sql_text(family)}.{digest([session.id, session.head])[:6]}"
    return replace(fresh, id=new_id, header=session.header | {"id": new_id, DIVERGED_FROM: family})


def _copy(
    source: Store,
    target: Store,
    session: SessionInfo,
    receiver: SessionInfo,
    missing: Sequence[sessions.Entry],
    advance: Callable[[int], None],
) -> int:
    sent = 0
    for start in range(0, len(missing), _BATCH):
        batch = missing[start : start + _BATCH]
        node_ids = [entry.node_id for entry in batch]
        parcel = fetch(source, target, node_ids)
        nodes = {node.id: node for node in parcel.nodes}
        nodes |= {node.id: node for node in graph.nodes(target, [each for each in node_ids if each not in nodes])}
        records = tuple(
            Record(nodes[node_id], json.loads(links or "{}"), bool(copied)) for _, node_id, links, copied in batch
        )
        # With a size of nothing, the file is brought level when the session is next opened.
        moved = replace(advanced(receiver, records, session.updated), file_size=0)
        if start + _BATCH >= len(missing) and session.origin != OURS:  # Only ours always end with their head.
            moved = replace(moved, head=session.head)
        with target.transaction():
            catch_up(target)
            deliver(target, parcel)
            commit(target, Change(moved, receiver.head, records, tuple(actions.arrivals(source, node_ids))), live=False)
        receiver, sent = moved, sent + len(parcel.nodes)
        advance(len(batch))
    return sent


def _masked(store: Store, action: Action) -> Action:
    mask = forgotten.fingerprints(store).mask
    return replace(action, metadata=action.metadata and masked_json(action.metadata, mask))
