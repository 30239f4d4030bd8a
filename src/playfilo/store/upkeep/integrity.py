"""Whether what is stored still hashes to its name."""

import json
from collections.abc import Iterator, Sequence

from playfilo.history.blobs import Blob, make_blob
from playfilo.history.nodes import hash_node
from playfilo.store.base import Row, Store
from playfilo.text import MASK

_PAGE = 200


def pages(store: Store, columns: str, table: str) -> Iterator[list[Row]]:
    """A whole table, a few rows at a time. The first column must be a unique key. Rows may be changed on the way."""
    key = columns.partition(",")[0]
    rows = store.query(f"SELECT {columns} FROM {table} ORDER BY {key} LIMIT {_PAGE}")
    while rows:
        yield rows
        rows = store.query(f"SELECT {columns} FROM {table} WHERE {key} > ? ORDER BY {key} LIMIT {_PAGE}", rows[-1][0])


def blob_pages(store: Store) -> Iterator[list[Blob]]:
    # As bytes, or one flipped bit that is no UTF-8 would fail the whole page.
    content = "CAST(content AS BLOB)" if store.dialect == "sqlite" else "convert_to(content, 'UTF8')"
    for rows in pages(store, f"hash, type, {content}", "blobs"):
        yield [Blob(blob_id, kind, str(data, errors="replace")) for blob_id, kind, data in rows]


def rehash(blob: Blob) -> str | None:
    try:
        return make_blob(blob.type, json.loads(blob.content)).id
    except (ValueError, TypeError, RecursionError):
        return None


def damaged_blobs(store: Store, blobs: Sequence[Blob]) -> list[Blob]:
    """Of blobs read from this store, those that are neither as they were written nor as `forget` left them."""
    changed = [(blob, digest) for blob in blobs if (digest := rehash(blob)) != blob.id]
    sql = "SELECT hash, digest FROM pf_masked WHERE hash IN ({})"
    masked = set(store.query_among(sql, [blob.id for blob, _ in changed]))
    return [blob for blob, digest in changed if (blob.id, digest) not in masked or MASK not in blob.content]


def is_sound_node(row: Row) -> bool:
    """For a row that begins with `NODE_COLUMNS`."""
    node_id, parent_id, role, parts, timestamp, _, prompt, entry_id, *_ = row
    try:
        return bool(hash_node(parent_id, role, json.loads(parts), timestamp, entry_id, prompt) == node_id)
    except (ValueError, TypeError, RecursionError):
        return False
