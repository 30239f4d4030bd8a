"""What the user had this store forget, and keeping it from coming back."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from playfilo.errors import PlayfiloError
from playfilo.history.blobs import ENVELOPE, Blob
from playfilo.history.jsontext import dumps
from playfilo.history.nodes import Node, read_entry
from playfilo.history.settings import config_json, read_config_json
from playfilo.redaction.fingerprints import Fingerprint, Fingerprints
from playfilo.store.base import Store, sql_text
from playfilo.store.integrity import rehash
from playfilo.text import MASK

Mask = Callable[[str], str]


class SessionForgotten(PlayfiloError):
    def __init__(self, session_id: str) -> None:
        super().__init__(
            f"Session {session_id} was removed with `playfilo forget`, and this store does not take it back."
        )


def fingerprints(store: Store) -> Fingerprints:
    return Fingerprints(frozenset(map(Fingerprint._make, store.query("SELECT * FROM pf_secrets"))))


def add_fingerprints(store: Store, new: Iterable[Fingerprint]) -> None:
    with store.transaction():
        store.write_many("INSERT INTO pf_secrets VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", list(new))


def spread(source: Store, target: Store) -> None:
    """From now on the target masks what the source does. What it already holds stays as it is."""
    if new := fingerprints(source).known - fingerprints(target).known:
        add_fingerprints(target, new)


def is_dropped(store: Store, session_id: str) -> bool:
    return bool(store.value("SELECT 1 FROM pf_dropped WHERE id = ?", sql_text(session_id)))


def vouch_for(store: Store, blobs: Sequence[Blob]) -> None:
    """Inside a transaction, once these blobs are stored: note what the masked ones hash to, so that they verify."""
    masked = [blob for blob in blobs if MASK in blob.content]
    rows = [(digest, blob.id, blob.content) for blob in masked if (digest := rehash(blob)) not in (None, blob.id)]
    if rows:
        sql = """INSERT INTO pf_masked SELECT hash, ? FROM blobs WHERE hash = ? AND content = ?
            ON CONFLICT (hash) DO UPDATE SET digest = excluded.digest"""
        store.write_many(sql, rows)


def masked_node(node: Node, mask: Mask) -> Node:
    """It keeps its id, as its blobs keep theirs."""
    blobs = tuple(masked_blob(blob, mask) for blob in node.blobs)
    entry = node.entry if blobs == node.blobs else read_entry(node.role, blobs, node.timestamp, node.entry_id)
    settings = read_config_json(masked_json(config_json(node.settings), mask))
    return replace(node, blobs=blobs, entry=entry, settings=settings)


def masked_blob(blob: Blob, mask: Mask) -> Blob:
    # An envelope is JSON inside a JSON string.
    inner = (lambda text: masked_json(text, mask)) if blob.type == ENVELOPE else mask
    return blob._replace(content=masked_json(blob.content, inner))


def masked_json(text: str, mask: Mask) -> str:
    """Masking the values, not their spelling, leaves the JSON valid. Text that is no JSON is masked as it is."""
    try:
        value = json.loads(text)
        masked = masked_value(value, mask)
    except (ValueError, RecursionError):
        return mask(text)
    return text if masked == value else dumps(masked)


def masked_value(value: Any, mask: Mask) -> Any:
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {mask(key): masked_value(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_value(item, mask) for item in value]
    if type(value) is int and MASK in (digits := mask(str(value))):  # Such as a card number in a tool's arguments.
        return digits
    return value
