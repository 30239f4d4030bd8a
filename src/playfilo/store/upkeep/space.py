"""The store's space: what takes it, which blobs nothing needs, and giving free pages back."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from playfilo.history.blobs import ENVELOPE
from playfilo.store import graph
from playfilo.store.base import Store, StoreError
from playfilo.store.graph import NODE_COLUMNS
from playfilo.store.upkeep.integrity import is_sound_node, pages

_HASH = re.compile("[0-9a-f]{64}")
_UNUSED = "FROM blobs WHERE NOT EXISTS (SELECT 1 FROM pf_used u WHERE u.hash = blobs.hash)"
_OUR_TABLES = """SELECT tablename FROM pg_tables WHERE schemaname = current_schema()
    AND (tablename IN ('blobs', 'nodes', 'refs', 'action_log') OR LEFT(tablename, 3) = 'pf_')"""


class DamagedStore(StoreError):
    def __init__(self) -> None:
        super().__init__("A node is damaged or missing, so its blobs would seem unused. Run `playfilo fsck --repair`.")


def size(store: Store) -> int:
    if store.dialect != "sqlite":
        sql = f"SELECT SUM(pg_total_relation_size(CAST(quote_ident(tablename) AS regclass))) FROM ({_OUR_TABLES}) ours"
        return int(store.value(sql))
    total = 0
    for ending in ("", "-wal"):
        with suppress(FileNotFoundError):
            total += Path(store.location + ending).stat().st_size
    return total


def counts(store: Store) -> dict[str, int]:
    tables = {"node": "nodes", "blob": "blobs", "session": "pf_sessions"}
    return {noun: int(store.value(f"SELECT COUNT(*) FROM {table}")) for noun, table in tables.items()}


def content_sizes(store: Store) -> dict[str, int]:
    """Bytes by type of blob."""
    length = "LENGTH(CAST(content AS BLOB))" if store.dialect == "sqlite" else "OCTET_LENGTH(content)"
    # One pass for each type, since grouping would have SQLite sort the content itself.
    kinds = [kind for (kind,) in store.query("SELECT DISTINCT type FROM blobs")]
    sums = ", ".join([f"SUM(CASE WHEN type = ? THEN {length} END)"] * len(kinds))
    return dict(zip(kinds, map(int, store.query(f"SELECT {sums} FROM blobs", *kinds)[0]), strict=True)) if kinds else {}


def used_blobs(store: Store, *, strict: bool) -> Iterator[set[str]]:
    """The ids that nodes refer to, a page at a time. With `strict`, a damaged node is an error."""
    for rows in pages(store, NODE_COLUMNS, "nodes n"):
        if strict and not all(map(is_sound_node, rows)):
            raise DamagedStore
        replies = [blob_id for row in rows if row[2] == "assistant" for blob_id in graph.part_ids(row[3])[-1:]]
        envelopes = store.query_among("SELECT content FROM blobs WHERE type = ? AND hash IN ({})", replies, ENVELOPE)
        yield references(*(row[3] for row in rows), *(row[6] or "" for row in rows), *(row[0] for row in envelopes))


def references(*texts: str) -> set[str]:
    """In lists of parts, and in the envelopes of replies, which alone name their tool sets."""
    return {found for text in texts for found in _HASH.findall(text)}


def delete_unused_blobs(store: Store) -> int:
    with store.transaction():
        if store.value("SELECT 1 FROM pf_nodes p WHERE NOT EXISTS (SELECT 1 FROM nodes n WHERE n.id = p.id) LIMIT 1"):
            raise DamagedStore
        store.query("CREATE TEMP TABLE pf_used (hash TEXT PRIMARY KEY)")  # On disk, so that memory stays level.
        for used in used_blobs(store, strict=True):
            store.write_many("INSERT INTO pf_used VALUES (?) ON CONFLICT DO NOTHING", [(blob_id,) for blob_id in used])
        unused = int(store.value(f"SELECT COUNT(*) {_UNUSED}"))
        store.query(f"DELETE {_UNUSED}")
        store.query("DELETE FROM pf_masked WHERE NOT EXISTS (SELECT 1 FROM blobs b WHERE b.hash = pf_masked.hash)")
        store.query("DROP TABLE pf_used")
    return unused


def vacuum(store: Store) -> None:
    """Write the live rows anew, so that no free page and no log keeps what was deleted or changed."""
    if store.dialect != "sqlite":
        for (table,) in store.query(_OUR_TABLES):
            store.query(f'VACUUM (FULL, ANALYZE) "{table}"')  # Its statistics hold samples of the values.
        return
    store.query("VACUUM")
    if store.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise StoreError(
            f"Another program is in the middle of reading {store.location}, so old pages are still in the file. "
            "Run this command again when that is done."
        )


def copy_tables(store: Store) -> str:
    """A backup on PostgreSQL: a new schema with a copy of each table. Returns its name."""
    name = f"{_backup_prefix(store)}{time.time_ns() // 10**6}"
    with store.transaction():
        store.query(f"CREATE SCHEMA {name}")
        for (table,) in store.query(_OUR_TABLES):
            store.query(f'CREATE TABLE {name}."{table}" AS SELECT * FROM "{table}"')
    return name


def table_copies(store: Store) -> list[str]:
    if store.dialect == "sqlite":
        return []
    sql = "SELECT nspname FROM pg_namespace WHERE nspname ~ ? ORDER BY 1"
    return [name for (name,) in store.query(sql, f"^{_backup_prefix(store)}[0-9]+$")]


def drop_table_copies(store: Store) -> None:
    for name in table_copies(store):
        store.query(f"DROP SCHEMA {name} CASCADE")


def _backup_prefix(store: Store) -> str:
    """One database can have a store in each of its schemas."""
    return f"playfilo_backup_{store.value('SELECT oid FROM pg_namespace WHERE nspname = current_schema()')}_"
