"""Checking the snapshots that were pushed to a store, freeing their space, and purging a secret from them."""

from collections.abc import Collection, Mapping, Sequence

from playfilo.store import snapshots
from playfilo.store.base import Store, StoreError
from playfilo.store.files import StoredSnapshots
from playfilo.workspace.sharing.exchange import Exchange
from playfilo.workspace.sharing.objects import FOLDER, Object, Unfit, is_sound, parse_commit, parse_tree
from playfilo.workspace.snapshot import HoldsSecret


class _Nowhere(StoredSnapshots):
    """The target of a trial run. It holds nothing, so all is read."""

    def kinds(self, hashes: Sequence[str]) -> dict[str, str]:
        return {}

    def write(self, objects: Sequence[Object]) -> None:
        pass

    def keep(self, commits: Mapping[str, str], needed: Sequence[str]) -> None:
        pass


def verify(store: Store) -> dict[str, str]:
    """What is wrong with each snapshot that a pull would refuse."""
    return _trial(store, None).refused


def discard(store: Store, damaged: Collection[str]) -> None:
    """With the damaged objects, so that the next push sends them again."""
    stored = StoredSnapshots(store)
    hashes = list(stored.all_kinds())
    sound = {found[0] for found in stored.read(hashes) if is_sound(found)}
    stored.delete(damaged, set(hashes) - sound)


def count_with(store: Store, holds_secret: HoldsSecret) -> int:
    return _trial(store, holds_secret).tally["cut"]


def purge(store: Store, holds_secret: HoldsSecret) -> None:
    """Each file with the secret in its bytes or name counts as skipped from now on. Snapshots keep their ids."""
    stored = StoredSnapshots(store)
    exchange = Exchange(stored, stored, holds_secret)
    exchange.withheld |= _trial(store, holds_secret).withheld
    exchange.copy(stored.all_commits())
    _require_whole(store, exchange.refused)
    collect(store)


def collect(store: Store) -> int:
    """Delete the snapshots that no node or session needs, and all objects that no other has. Returns how many."""
    stored = StoredSnapshots(store)
    with store.transaction():
        commits, live = stored.all_commits(), snapshots.live(store)
        used, level = set[str](), {commit for snapshot_id, commit in commits.items() if snapshot_id in live}
        while level:
            used |= level
            level = _step_down(store, level, used) - used
        stored.delete(commits.keys() - live, stored.all_kinds().keys() - used)
    return len(commits.keys() - live)


def _step_down(store: Store, level: set[str], used: set[str]) -> set[str]:
    """The trees right below these commits or trees. Their blobs are added to `used`."""
    below, unread = set(), set(level)
    for found in filter(is_sound, StoredSnapshots(store).read(list(level))):
        name, kind, content = found
        try:
            entries = parse_tree(content) if kind == "tree" else []
            below |= {parse_commit(content).tree} if kind == "commit" else {e.hash for e in entries if e.mode == FOLDER}
        except Unfit:
            continue
        used.update(entry.hash for entry in entries if entry.mode != FOLDER)
        unread.discard(name)
    _require_whole(store, unread)
    return below


def _trial(store: Store, holds_secret: HoldsSecret | None) -> Exchange:
    stored = StoredSnapshots(store)
    exchange = Exchange(stored, _Nowhere(store), holds_secret)
    exchange.copy(stored.all_commits())
    return exchange


def _require_whole(store: Store, faults: Collection[str]) -> None:
    if faults:
        raise StoreError(
            f"A snapshot in {store.location} is damaged. Run `playfilo fsck --repair` on it, then this again."
        )
