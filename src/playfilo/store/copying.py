"""Copying nodes from one store to another, verifying each on arrival."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from playfilo.errors import PlayfiloError
from playfilo.history.blobs import Blob
from playfilo.history.messages import AssistantMessage
from playfilo.history.nodes import Node, is_bare, short
from playfilo.redaction.nodes import masked_json
from playfilo.store import forgotten, graph
from playfilo.store.base import Row, Store
from playfilo.store.commit import add_nodes
from playfilo.store.graph import NODE_COLUMNS
from playfilo.store.upkeep import integrity


class Refused(PlayfiloError):
    def __init__(self, what: str, source: Store) -> None:
        super().__init__(f"{what} does not match its hash, and was refused. Run `playfilo fsck` on {source.location}.")


@dataclass(frozen=True)
class Parcel:
    nodes: list[Node]
    prompts: list[Blob]
    """The system prompts and tool sets that they were made with."""
    bare_rows: list[Row]
    """What the first Playfilo's nodes have in columns that ours would fill otherwise."""
    signatures: list[Row]


def fetch(source: Store, target: Store, node_ids: Sequence[str]) -> Parcel:
    """Those of the nodes that the target lacks."""
    present = graph.places(target, node_ids)
    wanted = [node_id for node_id in dict.fromkeys(node_ids) if node_id not in present]
    sql = f"SELECT {NODE_COLUMNS}, n.thought_signatures FROM nodes n WHERE n.id IN ({{}})"
    found = {row[0]: row for row in source.query_among(sql, wanted)}
    for node_id in wanted:
        if node_id not in found or not integrity.is_sound_node(found[node_id]):
            raise Refused(f"Node {short(node_id)}", source)
    nodes = graph.load(source, [found[node_id] for node_id in wanted])
    prompts = _missing_prompts(source, target, nodes)
    for blob in integrity.damaged_blobs(source, [*prompts, *(blob for node in nodes for blob in node.blobs)]):
        owner = next((f"Node {short(node.id)}" for node in nodes if blob in node.blobs), f"Blob {short(blob.id)}")
        raise Refused(owner, source)
    bare = [node for node in nodes if is_bare(node)]
    sql = "SELECT thought_signature, hash FROM blobs WHERE thought_signature IS NOT NULL AND hash IN ({})"
    signatures = source.query_among(sql, [blob.id for node in bare for blob in node.blobs])
    return Parcel(nodes, prompts, [found[node.id] for node in bare], signatures)


def loose_nodes(store: Store) -> Iterator[list[str]]:
    """The ids of the nodes that no session holds, a page at a time, parents first."""
    loose = "(SELECT * FROM pf_nodes p WHERE NOT EXISTS (SELECT 1 FROM pf_entries e WHERE e.node = p.seq)) loose"
    return ([node_id for _, node_id in rows] for rows in integrity.pages(store, "seq, id", loose))


def deliver(target: Store, parcel: Parcel) -> None:
    """Inside a transaction."""
    add_nodes(target, parcel.nodes, parcel.prompts)
    if parcel.bare_rows:
        mask = forgotten.fingerprints(target).mask
        rows = [
            (config and masked_json(config, mask), entry_id, signatures, node_id)
            for node_id, *_, config, _, entry_id, signatures in parcel.bare_rows
        ]
        target.write_many(
            "UPDATE nodes SET config_json = ?, external_id = ?, thought_signatures = ? WHERE id = ?", rows
        )
        target.write_many("UPDATE blobs SET thought_signature = ? WHERE hash = ?", parcel.signatures)
        target.query("INSERT INTO pf_meta VALUES ('foreign_nodes', 'yes') ON CONFLICT DO NOTHING")


def _missing_prompts(source: Store, target: Store, nodes: Sequence[Node]) -> list[Blob]:
    bindings = {node.message.made_with for node in nodes if isinstance(node.message, AssistantMessage)}
    named = {blob_id for binding in bindings if binding for blob_id in (binding.system_prompt, binding.tools)}
    named |= {node.system_prompt_hash for node in nodes if node.system_prompt_hash}
    named = {blob_id for blob_id in named if blob_id.isalnum()}
    named -= {blob_id for (blob_id,) in target.query_among("SELECT hash FROM blobs WHERE hash IN ({})", [*named])}
    return [*map(Blob._make, source.query_among("SELECT hash, type, content FROM blobs WHERE hash IN ({})", [*named]))]
