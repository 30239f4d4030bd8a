"""Finding what is wrong with a store. Nothing here writes."""

from collections.abc import Iterator

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.store import snapshots
from playfilo.store.base import Store
from playfilo.store.files import StoredSnapshots
from playfilo.store.upkeep.problems import (
    Problem,
    check_blobs,
    check_file,
    check_links,
    check_nodes,
    check_sessions,
    check_words,
)
from playfilo.upkeep import pushed_files
from playfilo.workspace import upkeep as snapshot_stores


def check(config: Config, store: Store) -> Iterator[Problem]:
    """Nothing, if the store is whole. What cannot be read is a problem too, and does not stop the other checks."""
    yield from check_file(store)
    parts = {
        "blobs": check_blobs(store),
        "nodes": check_nodes(store),
        "links": check_links(store),
        "search index": check_words(store),
        "sessions": check_sessions(store),
        "snapshots": _check_snapshots(config, store),
    }
    for name, problems in parts.items():
        try:
            yield from problems
        except (PlayfiloError, ValueError, TypeError, OverflowError) as error:  # A damaged row can hold anything.
            yield Problem("unchecked", name, f"the {name} cannot be checked: {error.__cause__ or error}")


def _check_snapshots(config: Config, store: Store) -> Iterator[Problem]:
    pushed = StoredSnapshots(store).all_commits()
    for snapshot_id, fault in snapshot_stores.verify(config, snapshots.live(store)).items():
        if not (fault == "missing" and snapshot_id in pushed):
            yield Problem("snapshot", snapshot_id, f"snapshot {snapshot_id} is {fault}")
    for snapshot_id, fault in pushed_files.verify(store).items():
        yield Problem("pushed snapshot", snapshot_id, f"the pushed snapshot {snapshot_id} {fault}")
