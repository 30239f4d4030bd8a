"""A node of the graph: one entry, under one parent, named by its hash."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

from playfilo.history.blobs import ENVELOPE, INTERNAL, Blob, join, join_bare, role_of, split
from playfilo.history.canonical import canonical
from playfilo.history.entries import as_object, as_text, epoch_ms, iso_time, pi_message, read_message
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Message
from playfilo.history.settings import Settings

SHORT = 12


@dataclass(frozen=True)
class Node:
    id: str
    parent_id: str | None
    role: str
    timestamp: int
    """Milliseconds since 1970."""
    entry: JsonObject = field(repr=False, compare=False)
    """Pi's session entry. It always has a text `id`."""
    settings: Settings = field(repr=False, compare=False)
    blobs: tuple[Blob, ...] = field(repr=False, compare=False)
    system_prompt_hash: str | None = field(repr=False, compare=False)

    @cached_property
    def message(self) -> Message | None:
        """What a model is shown of this node, if anything."""
        return read_message(pi_message(self.entry))

    @property
    def entry_id(self) -> str:
        return str(self.entry["id"])

    @cached_property
    def kind(self) -> str:
        """The role of a message, or the type of any other entry."""
        return str(self.entry.get("type")) if self.role == INTERNAL else role_of(self.entry)


def is_bare(node: Node) -> bool:
    """Whether the first Playfilo wrote it: ours all end with an envelope."""
    return not (node.blobs and node.blobs[-1].type == ENVELOPE)


def short(node_id: str | None) -> str:
    return (node_id or "root")[:SHORT]


def hash_node(
    parent_id: str | None,
    role: str,
    parts: Sequence[str],
    timestamp: int,
    external_id: str | None,
    system_prompt_hash: str | None,
) -> str:
    """The `digest` of an object with these fields. It is written out, in the order of its keys, for speed."""
    external = f'"external_id":{canonical(external_id)},' if external_id else ""
    prompt = f'"system_prompt_hash":{canonical(system_prompt_hash)},' if system_prompt_hash else ""
    parent, listed = canonical(parent_id), ",".join(map(canonical, parts))
    fields = f'{external}"parent_id":{parent},"parts_list":[{listed}],"role":{canonical(role)},{prompt}'
    return sha256(f'{{{fields}"timestamp":{canonical(timestamp)}}}'.encode()).hexdigest()


def make_node(entry: JsonObject, parent: Node | None, *, imported: bool = False) -> Node:
    """The same entry under the same parent always gives the same node, so a session file can stand in for the graph."""
    parent_id, role, blobs = parent.id if parent else None, role_of(entry), split(entry)
    if (timestamp := epoch_ms(entry.get("timestamp"))) is None:
        timestamp = parent.timestamp if parent else 0
    made_with = as_object(as_object(entry.get("message")).get("madeWith"))
    prompt = None if imported else as_text(made_with.get("systemPrompt"))
    node_id = hash_node(parent_id, role, [blob.id for blob in blobs], timestamp, entry["id"], prompt)
    settings = (parent.settings if parent else Settings()).after(entry)
    return Node(node_id, parent_id, role, timestamp, entry, settings, blobs, prompt)


def read_entry(role: str, blobs: Sequence[Blob], timestamp: int, entry_id: str) -> JsonObject:
    """A stored node's entry. A damaged node gives what is left of it, so that it cannot jam a session."""
    if blobs and blobs[-1].type == ENVELOPE:
        try:
            if isinstance((entry := join(role, blobs))["id"], str):
                return entry
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
    entry = join_bare(role, blobs, timestamp)
    return {"type": "custom", "id": None, "parentId": None, "timestamp": iso_time(timestamp)} | entry | {"id": entry_id}
