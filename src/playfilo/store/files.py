"""The snapshots that were pushed to a store, as one side of `workspace/exchange.py`."""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from playfilo.store.base import Store, StoreError

_MAX_BYTES = 256_000_000
"""Above what is ever sent. An object that unpacks to more is cut, and then fails its hash."""
_BATCH_BYTES = 16_000_000
_BATCH_OBJECTS = 500


class StoredSnapshots:
    def __init__(self, store: Store) -> None:
        self._store = store

    def commits(self, snapshot_ids: Sequence[str]) -> dict[str, str]:
        return dict(
            self._store.query_among("SELECT id, commit_hash FROM pf_file_snapshots WHERE id IN ({})", snapshot_ids)
        )

    def all_commits(self) -> dict[str, str]:
        return dict(self._store.query("SELECT id, commit_hash FROM pf_file_snapshots"))

    def kinds(self, hashes: Sequence[str]) -> dict[str, str]:
        return dict(self._store.query_among("SELECT hash, kind FROM pf_file_objects WHERE hash IN ({})", hashes))

    def all_kinds(self) -> dict[str, str]:
        return dict(self._store.query("SELECT hash, kind FROM pf_file_objects"))

    def read(self, hashes: Sequence[str]) -> Iterator[tuple[str, str, bytes]]:
        for batch in self._batches(hashes):
            sql = "SELECT hash, kind, content FROM pf_file_objects WHERE hash IN ({})"
            for name, kind, packed in self._store.query_among(sql, batch):
                with suppress(zlib.error, TypeError):
                    yield name, kind, zlib.decompressobj().decompress(packed, _MAX_BYTES)

    def receiving(self) -> AbstractContextManager[object]:
        """No transaction: it would hold up the agents that use the store."""
        return nullcontext()

    def write(self, objects: Sequence[tuple[str, str, bytes]]) -> None:
        rows = [(name, kind, zlib.compress(content, 1)) for name, kind, content in objects]
        with self._store.transaction():
            self._store.write_many("INSERT INTO pf_file_objects VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def keep(self, commits: Mapping[str, str], needed: Sequence[str]) -> None:
        with self._store.transaction():
            if set(needed) - self.kinds(needed).keys():
                raise StoreError(f"`gc` or `forget` ran on {self._store.location} meanwhile. Run this command again.")
            sql = """INSERT INTO pf_file_snapshots VALUES (?, ?)
                ON CONFLICT (id) DO UPDATE SET commit_hash = excluded.commit_hash"""
            self._store.write_many(sql, list(commits.items()))

    def delete(self, snapshot_ids: Collection[str], hashes: Collection[str]) -> None:
        with self._store.transaction():
            self._store.query_among("DELETE FROM pf_file_snapshots WHERE id IN ({})", list(snapshot_ids))
            self._store.query_among("DELETE FROM pf_file_objects WHERE hash IN ({})", list(hashes))

    def size(self) -> int:
        return int(self._store.value("SELECT COALESCE(SUM(LENGTH(content)), 0) FROM pf_file_objects"))

    def _batches(self, hashes: Sequence[str]) -> Iterator[list[str]]:
        batch, size = list[str](), 0
        sql = "SELECT hash, LENGTH(content) FROM pf_file_objects WHERE hash IN ({})"
        for name, length in self._store.query_among(sql, hashes):
            batch.append(name)
            if (size := size + length) > _BATCH_BYTES or len(batch) == _BATCH_OBJECTS:
                yield batch
                batch, size = [], 0
        yield batch
