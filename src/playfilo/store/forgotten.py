"""What the user had this store forget, and keeping it from coming back."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from playfilo.errors import PlayfiloError
from playfilo.history.blobs import Blob
from playfilo.redaction.fingerprints import Fingerprint, Fingerprints
from playfilo.store.base import Store, StoreError, sql_text
from playfilo.store.upkeep.integrity import rehash
from playfilo.text import MASK


class SessionForgotten(PlayfiloError):
    def __init__(self, session_id: str) -> None:
        super().__init__(
            f"Session {session_id} was removed with `playfilo forget`, and this store does not take it back."
        )


def fingerprints(store: Store) -> Fingerprints:
    return Fingerprints(frozenset(map(Fingerprint._make, store.query("SELECT * FROM pf_secrets"))))


def refresh(store: Store) -> Fingerprints | None:
    """Bring the store's redactor up to date, if the store answers. Another process may forget a text at any time."""
    with suppress(StoreError):
        store.redactor.forgotten = fingerprints(store)
    return store.redactor.forgotten


def add_fingerprints(store: Store, new: Iterable[Fingerprint]) -> None:
    with store.transaction():
        store.write_many("INSERT INTO pf_secrets VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", list(new))


def spread(source: Store, target: Store) -> None:
    """From now on the target masks what the source does. What it already holds stays as it is."""
    if new := fingerprints(source).known - fingerprints(target).known:
        add_fingerprints(target, new)


def is_dropped(store: Store, session_id: str) -> bool:
    return bool(store.value("SELECT 1 FROM pf_dropped WHERE id = ?", sql_text(session_id)))


def dropped_with_prefix(store: Store, prefix: str) -> list[str]:
    rows = store.query("SELECT id FROM pf_dropped WHERE SUBSTR(id, 1, ?) = ?", len(prefix), sql_text(prefix))
    return [session_id for (session_id,) in rows]


def vouch_for(store: Store, blobs: Sequence[Blob]) -> None:
    """Inside a transaction, once these blobs are stored: note what the masked ones hash to, so that they verify."""
    masked = [blob for blob in blobs if MASK in blob.content]
    rows = [(digest, blob.id, blob.content) for blob in masked if (digest := rehash(blob)) not in (None, blob.id)]
    if rows:
        sql = """INSERT INTO pf_masked SELECT hash, ? FROM blobs WHERE hash = ? AND content = ?
            ON CONFLICT (hash) DO UPDATE SET digest = excluded.digest"""
        store.write_many(sql, rows)
