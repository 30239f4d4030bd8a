"""Checking the snapshots of every project, freeing their space, and purging a secret from them."""

import os
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from playfilo.config import Config
from playfilo.workspace import layout
from playfilo.workspace.diff import tree_changes
from playfilo.workspace.journal import read_journal
from playfilo.workspace.settings import SnapshotSettings
from playfilo.workspace.snapshot import HoldsSecret, Reason, Snapshot, SnapshotError, veil_secrets
from playfilo.workspace.snapshot_store import SnapshotStore

_LEFTOVERS = ("fast_import_crash_*", "objects/**/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep")


@dataclass(frozen=True)
class Collected:
    kept: int
    removed: int
    bytes_before: int
    bytes_after: int


def verify(config: Config, snapshot_ids: Iterable[str]) -> dict[str, str]:
    """Re-hash everything. Returns what is wrong with each of these snapshots that is not whole."""
    problems = dict.fromkeys(snapshot_ids, "missing")
    if not (stores := SnapshotStore.all(config)):
        return problems
    with _shared(config, "share") as shared:
        commits = _gather_refs(shared, stores)
        report = shared.run("fsck", "--full", "--no-dangling", "--no-progress", check=False)
        suspects = _damaged_objects(report.stdout + report.stderr) if report.returncode else None
        for snapshot_id in problems.keys() & commits.keys():
            if commits[snapshot_id] and (suspects is None or _is_whole(shared, snapshot_id, suspects)):
                del problems[snapshot_id]
            else:
                problems[snapshot_id] = "damaged"
    return problems


def discard(config: Config, damaged: Collection[str]) -> None:
    """Delete damaged snapshots, and with them the bad objects that later ones would otherwise share."""
    for snapshot_store in _each_locked(config):
        for snapshot_id in set(damaged).intersection(snapshot_store.ids()):
            snapshot_store.delete(snapshot_id)
    _sweep(config)


def collect(
    config: Config, live: Collection[str], store: str = "", grace_seconds: float = 3600, at_once: Collection[str] = ()
) -> Collected:
    """Free the snapshots that this store no longer needs. Young ones stay: a session may be about to record them."""
    before, kept, removed = size(config), 0, 0
    journals = (read_journal(snapshot_store.journal) for snapshot_store in SnapshotStore.all(config))
    being_restored = {snapshot_id for journal in journals if journal for snapshot_id in journal.snapshots}
    for snapshot_store in _each_locked(config):
        claims = snapshot_store.claims(store)
        in_use = {name for other in claims.parent.iterdir() if other != claims for name in other.read_text().split()}
        ids, too_young = snapshot_store.ids(), time.time() - grace_seconds
        young = {name for name in ids if name not in at_once and snapshot_store.ref(name).stat().st_mtime > too_young}
        needed = [name for name in ids if name in live or name in young]
        snapshot_store.write(f"claims/{claims.name}", "".join(f"{name}\n" for name in needed).encode())
        unused = set(ids).difference(needed, in_use, being_restored)
        for snapshot_id in unused:
            snapshot_store.delete(snapshot_id)
        kept, removed = kept + len(ids) - len(unused), removed + len(unused)
    _sweep(config)
    return Collected(kept, removed, before, size(config))


def purge(config: Config, holds_secret: HoldsSecret, *, dry_run: bool = False) -> int:
    """Make each file with the secret in its bytes or name count as skipped. Returns how many snapshots had one.

    Snapshots keep their ids. If this is interrupted, running it again completes it.
    """
    if not (stores := SnapshotStore.all(config)):
        return 0
    with _shared(config, "alone") as shared:  # Waits for the snapshots under way, which may not know the secret yet.
        _gather_refs(shared, stores)
    with _shared(config, "share") as shared:
        blobs = {name for name, kind, content in shared.objects() if kind == "blob" and holds_secret(content)}
    total = 0
    for snapshot_store in _each_locked(config):
        tainted = list(_tainted(snapshot_store, holds_secret, blobs))
        total += len(tainted)
        if not dry_run:
            for snapshot, paths, left_out in tainted:
                drops = [(path, None) for path in paths]
                commit = snapshot_store.commit(
                    snapshot.commit, drops, partial(dict, left_out), snapshot.git_head, is_copy=snapshot.is_copy
                )
                snapshot_store.keep(commit, snapshot.id)
            (snapshot_store.folder / "info" / "exclude").unlink(missing_ok=True)
    if not dry_run:
        _sweep(config)
    return total


def size(config: Config) -> int:
    """The disk space that all snapshots take."""
    total = 0
    for path in config.home.glob("snapshots/**/*"):
        with suppress(FileNotFoundError):
            total += path.lstat().st_blocks * 512
    return total


def _each_locked(config: Config, objects: Literal["share", "held"] = "share") -> Iterator[SnapshotStore]:
    for snapshot_store in SnapshotStore.all(config):
        with snapshot_store.locked(config.section("snapshots", SnapshotSettings).timeout_seconds, objects):
            yield snapshot_store


@contextmanager
def _shared(config: Config, objects: Literal["share", "alone"]) -> Iterator[SnapshotStore]:
    shared = SnapshotStore(config, layout.SHARED)
    with shared.locked(config.section("snapshots", SnapshotSettings).timeout_seconds, objects):
        yield shared


def _gather_refs(shared: SnapshotStore, stores: Iterable[SnapshotStore]) -> dict[str, str | None]:
    """Let git see the snapshots of all work trees at once. Returns each one's commit, or `None` for a damaged ref."""
    commits: dict[str, str | None] = {}
    for snapshot_store in stores:
        for snapshot_id in snapshot_store.ids():
            with suppress(FileNotFoundError):
                commit = snapshot_store.ref(snapshot_id).read_text(errors="replace").strip()
                commits[snapshot_id] = commit if re.fullmatch("[0-9a-f]{40}", commit) else None
    lines = (f"{commit} refs/all/{snapshot_id}\n" for snapshot_id, commit in commits.items() if commit)
    shared.write("packed-refs", "".join(lines).encode())
    return commits


def _tainted(
    snapshot_store: SnapshotStore, holds_secret: HoldsSecret, blobs: Collection[str]
) -> Iterator[tuple[Snapshot, list[str], dict[str, Reason]]]:
    """Each snapshot that knows the secret, which `blobs` hold: itself, the files to drop, and what it then lacks."""
    previous, paths = None, set()
    for snapshot_id in snapshot_store.ids():
        snapshot = snapshot_store.load(snapshot_id)
        # Neighbours differ little, so following the changes is far cheaper than listing every snapshot.
        for change in tree_changes(snapshot_store, previous, snapshot.commit):
            if change.new and (change.new.blob in blobs or holds_secret(os.fsencode(change.path))):
                paths.add(change.path)
            else:
                paths.discard(change.path)
        previous = snapshot.commit
        left_out = veil_secrets({**snapshot.left_out, **dict.fromkeys(paths, "secret")}, holds_secret)
        if paths or left_out != snapshot.left_out:
            yield snapshot, list(paths), left_out


def _sweep(config: Config) -> None:
    """Delete every object that no snapshot needs, and what a killed git left behind."""
    if not SnapshotStore.all(config):
        return
    with _shared(config, "alone") as shared:
        in_use = {each.key for each in SnapshotStore.all(config) if each.baseline()}  # Not so one that was pulled.
        for snapshot_store in _each_locked(config, "held"):
            snapshot_store.drop_baseline()
            layout.share_objects(config.home, snapshot_store.key)
            _remove_leftovers(snapshot_store.folder)
        _remove_leftovers(shared.folder)
        commits = _gather_refs(shared, SnapshotStore.all(config))
        if damaged := next((snapshot_id for snapshot_id, commit in commits.items() if not commit), None):
            raise SnapshotError(f"The snapshot {damaged} is damaged. Run `playfilo fsck --repair`.")
        shared.git("repack", "-a", "-d", "-n", "-q", "--no-write-bitmap-index")
        # All that is needed is now in the pack. `git prune` would stop at a damaged object, and spare one dated ahead.
        for loose in list(shared.folder.glob("objects/[0-9a-f][0-9a-f]")):
            shutil.rmtree(loose)
    for snapshot_store in _each_locked(config):
        newest_first = map(snapshot_store.load, snapshot_store.ids()[::-1])
        needs_one = snapshot_store.key in in_use and not snapshot_store.baseline()
        if needs_one and (latest := next((s for s in newest_first if not s.is_copy), None)):
            snapshot_store.set_baseline(latest.commit)


def _remove_leftovers(git_dir: Path) -> None:
    for leftover in [file for pattern in _LEFTOVERS for file in git_dir.glob(pattern)]:
        leftover.unlink()
    for pack in list(git_dir.glob("objects/pack/*.pack")):
        if not pack.with_suffix(".idx").exists():
            pack.unlink()


def _damaged_objects(report: bytes) -> set[str]:
    # fsck names a loose object by its id or by its path, which has a slash after two digits.
    return {(start + rest).decode() for start, rest in re.findall(rb"([0-9a-f]{2})/?([0-9a-f]{38})", report)}


def _is_whole(snapshot_store: SnapshotStore, snapshot_id: str, damaged: set[str]) -> bool:
    try:
        listed = snapshot_store.git(
            "rev-list", "--objects", "--no-object-names", snapshot_store.load(snapshot_id).commit
        )
    except SnapshotError:
        return False
    return damaged.isdisjoint(listed.decode().split())
