"""Taking snapshots of one work tree."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from playfilo.workspace import disk
from playfilo.workspace.bulky_folders import heaviest
from playfilo.workspace.commits import Edit
from playfilo.workspace.scan import Scan, Scanner
from playfilo.workspace.settings import MEGABYTE, SnapshotSettings
from playfilo.workspace.snapshot import (
    LINK,
    HoldsSecret,
    Reason,
    Snapshot,
    SnapshotError,
    lineage,
    veil_secrets,
)
from playfilo.workspace.snapshot_store import SnapshotStore
from playfilo.workspace.vcs_data import is_repository, repositories_around

# Rewriting the index costs about as much as the scan, so the baseline moves only once
# reading again all that differs from it costs something too.
_REBASE_FILES = 50
_REBASE_BYTES = 200_000

_REFUSED_BY_GIT = re.compile(r"(^|/)\.git(/|$)", re.IGNORECASE)
_REFUSED_AS_LINK = re.compile(r"(^|/)\.gitmodules(/|$)", re.IGNORECASE)


class SnapshotTaker:
    """The caller holds the snapshot store's lock."""

    def __init__(
        self, snapshot_store: SnapshotStore, root: Path, environ: Mapping[str, str], settings: SnapshotSettings
    ) -> None:
        self._snapshot_store, self._root, self._settings = snapshot_store, root, settings
        self.scanner = Scanner(snapshot_store, root, environ, settings.timeout_seconds)
        self._max_size = int(min(settings.max_file_mb * MEGABYTE, 2**62))
        self._shunned: dict[str, Reason] = {}
        """Found once, and from then on not walked."""
        self._with_secret: dict[str, object] = {}

    def take(self, ours: Collection[str], holds_secret: HoldsSecret | None) -> Snapshot:
        try:
            return self._take(ours, holds_secret)
        except SnapshotError:
            # The baseline is only a cache, and a power cut may have damaged it.
            self._snapshot_store.drop_baseline()
            return self._take(ours, holds_secret)

    def _take(self, ours: Collection[str], holds_secret: HoldsSecret | None) -> Snapshot:
        known = self._shunned.items()
        shunned = {path: why for path, why in known if why == "crowded" or is_repository(self._root, path)}
        scan = self.scanner.scan({**shunned, **dict.fromkeys(ours, "ours")}, holds_secret)
        self._skip_repositories(scan)
        sizes = self._within_limits(scan)
        self._shunned = {path: why for path, why in scan.left_out.items() if why in ("crowded", "repository")}
        git_head = self.scanner.user_git.head()

        def left_out() -> dict[str, Reason]:
            return veil_secrets(scan.left_out, holds_secret) if holds_secret else scan.left_out

        baseline = self._snapshot_store.baseline()
        commit = self._snapshot_store.commit(baseline, self._edits(scan, sizes, holds_secret), left_out, git_head)
        snapshot = Snapshot(self._snapshot_store.keep(commit), commit, left_out(), git_head)
        read = [size for path, size in sizes.items() if path not in scan.left_out]
        if not baseline or len(read) + len(scan.dropped) > _REBASE_FILES or sum(read) > _REBASE_BYTES:
            self._snapshot_store.set_baseline(commit, self._root)
            self._snapshot_store.run("update-index", "-q", "--refresh", work_tree=self._root, check=False)
        return snapshot

    def _skip_repositories(self, scan: Scan) -> None:
        found = repositories_around(self._root, scan.changed)
        repositories = {top for top in found.values() if os.path.lexists(self._root / top)}
        inside = {path for path, top in found.items() if top in repositories}
        scan.changed -= inside
        scan.new -= inside
        scan.dropped |= repositories
        scan.left_out.update(dict.fromkeys(repositories, "repository"))

    def _within_limits(self, scan: Scan) -> dict[str, int]:
        """The sizes of the changed files that are worth reading. The others are marked in the scan."""
        sizes = dict.fromkeys(scan.changed, 0)

        def skip(paths: Collection[str], reason: Reason) -> None:
            scan.left_out.update(dict.fromkeys(paths, reason))
            scan.dropped.update(set(paths) - scan.new)
            for path in [path for path in sizes if any(name in paths for name in lineage(path))] if paths else ():
                del sizes[path]

        skip(set(heaviest(dict.fromkeys(scan.new, 1), self._settings.max_new_files)), "crowded")
        for path in sizes:
            with suppress(OSError):
                sizes[path] = os.lstat(f"{self._root}/{path}").st_size
        skip({path for path, size in sizes.items() if size > self._max_size}, "large")
        new_sizes = {path: size for path, size in sizes.items() if path in scan.new}
        skip(set(heaviest(new_sizes, self._settings.max_new_mb * MEGABYTE)), "crowded")
        return sizes

    def _edits(self, scan: Scan, paths: Collection[str], holds_secret: HoldsSecret | None) -> Iterator[Edit]:
        for path in scan.dropped:
            yield path, None
        for path in sorted(paths):
            found = self._read(path, holds_secret)
            if isinstance(found, str):
                scan.left_out[path] = found
            if isinstance(found, tuple):
                yield path, found
            elif path not in scan.new:
                yield path, None

    def _read(self, path: str, holds_secret: HoldsSecret | None) -> tuple[str, bytes] | Reason | None:
        # Looking for a secret is slow, so a file that holds one is searched again only when it changes.
        state = disk.signature(self._root / path) if holds_secret else None
        if state and self._with_secret.get(path) == state:
            return "secret"
        try:
            file = disk.read(self._root, path, self._max_size + 1)
        except OSError as error:
            return "special" if isinstance(error, disk.SpecialFile) else "unreadable"
        if file is None:
            return None
        if _REFUSED_BY_GIT.search(path) or (file[0] == LINK and _REFUSED_AS_LINK.search(path)):
            return "special"
        if len(file[1]) > self._max_size:
            return "large"
        if holds_secret and (holds_secret(os.fsencode(path)) or holds_secret(file[1])):
            self._with_secret[path] = state
            return "secret"
        return file
