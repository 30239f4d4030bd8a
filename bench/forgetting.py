"""What it costs to keep forgotten texts out, and to check a store."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from bench.harness import Row, median_seconds, messages
from bench.importing import import_all, new_database, write_sessions
from playfilo.config import load_config
from playfilo.redaction.fingerprints import Fingerprint
from playfilo.store.base import StoreSettings
from playfilo.store.forgotten import add_fingerprints
from playfilo.store.sqlite import SqliteStore
from playfilo.upkeep.check import check

FILES, ENTRIES_PER_FILE, SECRETS = 10, 200, 10


def rows(scratch: Path) -> Iterator[Row]:
    folder = write_sessions(scratch / "sessions", FILES, ENTRIES_PER_FILE)
    secrets = [Fingerprint.of(f"{text[:20]} is no secret".encode()) for text in islice(messages(), SECRETS)]

    def import_with(fingerprints: list[Fingerprint]) -> Path:
        with SqliteStore(database := new_database(scratch), StoreSettings()) as store:
            add_fingerprints(store, fingerprints)
        import_all(folder, database)
        return database

    work = f"{FILES * ENTRIES_PER_FILE:,} messages"
    plain, masking = (median_seconds(partial(import_with, known), repeat=3) for known in ([], secrets))
    yield Row(f"Import {work}, with {SECRETS} texts forgotten", masking, plain, "with none")

    config = load_config(scratch / "home", {})
    with SqliteStore(import_with([]), StoreSettings()) as store:
        yield Row(f"`fsck` of {work}", median_seconds(lambda: list(check(config, store)), 3), plain, "importing them")
