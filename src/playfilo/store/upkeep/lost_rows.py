"""Putting damaged and missing rows back from another store. A row is taken only if it has the hash that is wanted."""

from collections.abc import Collection

from playfilo.history.blobs import Blob
from playfilo.redaction.nodes import masked_blob
from playfilo.store import forgotten, graph
from playfilo.store.base import Store
from playfilo.store.graph import NODE_COLUMNS
from playfilo.store.upkeep.integrity import blob_pages, rehash

_COLUMNS = NODE_COLUMNS.replace("n.", "")


def restore(store: Store, scratch: Store, nodes: set[str], blobs: set[str]) -> int:
    """Takes the ids that it finds in `scratch` out of the two sets. Returns how many rows were put back."""
    with store.transaction():
        return _restore_nodes(store, scratch, nodes, blobs) + _restore_blobs(store, scratch, blobs)


def _restore_nodes(store: Store, scratch: Store, nodes: set[str], blobs: set[str]) -> int:
    """Takes what it finds out of `nodes`, and adds what those in turn lack to both sets."""
    restored = 0
    while rows := scratch.query_among(f"SELECT {_COLUMNS} FROM nodes WHERE id IN ({{}})", list(nodes)):
        store.query_among("DELETE FROM nodes WHERE id IN ({})", [row[0] for row in rows])
        store.write_many(f"INSERT INTO nodes ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        nodes -= {row[0] for row in rows}
        nodes |= _absent(store, "nodes", "id", {row[1] for row in rows if row[1]})
        blobs |= _absent(store, "blobs", "hash", {blob_id for row in rows for blob_id in graph.part_ids(row[3])})
        restored += len(rows)
    return restored


def _restore_blobs(store: Store, scratch: Store, blobs: set[str]) -> int:
    """One that `forget` masked comes back as it was left, be it from our masked file or from a source that is not."""
    sql = "SELECT hash, digest FROM pf_masked WHERE hash IN ({})"
    masked: dict[str, str] = dict(store.query_among(sql, list(blobs)))
    wanted = {masked.get(blob_id, blob_id): blob_id for blob_id in blobs}
    secrets, found = forgotten.fingerprints(store), []
    for page in blob_pages(scratch):
        for blob in (masked_blob(blob, secrets.mask) if blob.id in masked else blob for blob in page):
            if blob_id := wanted.pop((blob.id in masked and rehash(blob)) or blob.id, None):
                found.append(Blob(blob_id, blob.type, blob.content))
    sql = """INSERT INTO blobs (hash, type, content) VALUES (?, ?, ?)
        ON CONFLICT (hash) DO UPDATE SET type = excluded.type, content = excluded.content"""
    store.write_many(sql, found)
    blobs -= {blob.id for blob in found}
    return len(found)


def make_readable(store: Store, blob_ids: Collection[str]) -> None:
    """What is left of them stays, and still fails the check. But bytes that are no UTF-8 would jam their sessions."""
    for page in blob_pages(store) if blob_ids else ():
        if rows := [(blob.content, blob.id) for blob in page if blob.id in blob_ids]:
            with store.transaction():
                store.write_many("UPDATE blobs SET content = ? WHERE hash = ?", rows)


def _absent(store: Store, table: str, key: str, ids: set[str]) -> set[str]:
    return ids - {
        found for (found,) in store.query_among(f"SELECT {key} FROM {table} WHERE {key} IN ({{}})", list(ids))
    }
