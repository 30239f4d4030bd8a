"""Importing again what an earlier release may have misread.

An ordinary import passes over the entries that it knows, and so would mend nothing. Here the session is built anew.
What was read rightly hashes to the nodes that it had, and the rest takes the place of what was wrong.
"""

from collections.abc import Iterator
from dataclasses import replace

from playfilo.formats.source import Source
from playfilo.history.entries import as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node
from playfilo.store import graph, sessions
from playfilo.store.base import Store
from playfilo.store.sessions import OURS
from playfilo.store.upkeep import superseding
from playfilo.text import MASK
from playfilo.transfer.ingest import Ingested, ingest


def reread(store: Store, source: Source) -> Ingested:
    known = sessions.get(store, source.header["id"])
    if not known or known.origin == OURS or _has_masks(store, known.id):
        return ingest(store, source)
    with store.transaction():
        old_nodes = set(sessions.node_ids(store, known.id).values())
        old_id = superseding.set_aside(store, known.id)
        sessions.save(store, replace(known, origin=source.origin, head=None, title=None))
        read = ingest(store, source).session
        ingest(store, replace(source, entries=_not_read_again(store, old_id, known.id)))
        new_nodes = sessions.node_ids(store, known.id)
        if known.updated > max((node.timestamp for node in graph.nodes(store, [read.head or ""])), default=0):
            # The session went on in another file.
            old_head = sessions.entry_id_of(store, old_id, known.head or "")
            read = replace(read, head=new_nodes.get(old_head or "", read.head))
        sessions.save(store, read)
        superseding.discard(store, old_id)
    return Ingested(read, len(set(new_nodes.values()) - old_nodes))


def _has_masks(store: Store, session_id: str) -> bool:
    """The file still has the secret, and we may no longer know it for one."""
    return any(MASK in blob.content for record in sessions.records(store, session_id) for blob in record.node.blobs)


def _not_read_again(store: Store, old_id: str, new_id: str) -> Iterator[JsonObject]:
    """The old entries that the new reading has nothing for, such as another file's. None of them is lost."""
    ids, times, said = set(), set(), set()
    for record in sessions.records(store, new_id):
        ids.add(record.entry_id)
        times.add(record.node.timestamp)
        said |= _sayings(record.node)
    kept: set[str] = set()
    stand_ins: dict[str | None, str | None] = {}
    for record in sessions.records(store, old_id):
        parent = as_text(record.line.get("parentId"))
        parent = stand_ins.get(parent, parent)
        if record.entry_id in ids:
            continue
        # Some ids are made from the parent's, so an entry may have been read again under another.
        if parent not in kept and _sayings(record.node) <= said and record.node.timestamp in times:
            stand_ins[record.entry_id] = parent
        else:
            kept.add(record.entry_id)
            yield record.line | {"parentId": parent}


def _sayings(node: Node) -> set[int]:
    return {hash(repr(part)) for part in node.message.content} if node.message else set()
