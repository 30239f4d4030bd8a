"""A home's snapshots, as one side of an exchange."""

import hashlib
import re
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import groupby

from playfilo.config import Config
from playfilo.workspace.layout import SHARED
from playfilo.workspace.settings import SnapshotSettings
from playfilo.workspace.sharing.objects import Object
from playfilo.workspace.snapshot import SnapshotError
from playfilo.workspace.snapshot_store import SnapshotStore, work_tree_key

_HASH = re.compile("[0-9a-f]{40}")
_PACK_TYPES = {"commit": 1, "tree": 2, "blob": 3}
_WORTH_A_PACK = 100


class HomeSnapshots:
    def __init__(self, config: Config, store: str) -> None:
        """`store` is the location of the one for which snapshots are kept."""
        self._config, self._store = config, store
        self._shared = SnapshotStore(config, SHARED)
        self._timeout = config.section("snapshots", SnapshotSettings).timeout_seconds

    def commits(self, snapshot_ids: Sequence[str]) -> dict[str, str]:
        found = {}
        for snapshot_id in snapshot_ids:
            with suppress(FileNotFoundError, SnapshotError):
                found[snapshot_id] = self._shared.ref(snapshot_id).read_text(errors="replace").strip()
        return found

    def kinds(self, hashes: Sequence[str]) -> dict[str, str]:
        asked = "".join(f"{name}\n" for name in hashes if _HASH.fullmatch(name))
        if not (asked and (self._shared.folder / "HEAD").exists()):
            return {}
        answer = self._shared.git(
            "cat-file", "--batch-check=%(objectname) %(objecttype)", "--buffer", stdin=asked.encode()
        )
        return {name: kind for name, kind in map(str.split, answer.decode().splitlines()) if kind != "missing"}

    def read(self, hashes: Sequence[str]) -> Iterator[Object]:
        return self._shared.objects(held) if (held := self.kinds(hashes)) else iter(())

    def receiving(self) -> AbstractContextManager[object]:
        return self._shared.locked(self._timeout)

    def write(self, objects: Sequence[Object]) -> None:
        command = ("index-pack", "--stdin") if len(objects) >= _WORTH_A_PACK else ("unpack-objects", "-q")
        self._shared.git(*command, stdin=_pack(objects))

    def keep(self, commits: Mapping[str, str], needed: Sequence[str]) -> None:
        """Nothing that is `needed` can have gone: a sweep waits while we are receiving."""
        for snapshot_store, snapshot_ids in self._each_locked(commits):
            for snapshot_id in snapshot_ids:
                snapshot_store.keep_pulled(commits[snapshot_id], snapshot_id)

    def claim(self, snapshot_ids: Iterable[str]) -> None:
        for snapshot_store, its_own in self._each_locked(snapshot_ids):
            snapshot_store.claim(self._store, its_own)

    def _each_locked(self, snapshot_ids: Iterable[str]) -> Iterator[tuple[SnapshotStore, list[str]]]:
        for key, its_own in groupby(sorted(snapshot_ids, key=work_tree_key), work_tree_key):
            with (snapshot_store := SnapshotStore(self._config, key)).locked(self._timeout):
                yield snapshot_store, list(its_own)


def _pack(objects: Sequence[Object]) -> bytes:
    """As in gitformat-pack(5), with no deltas."""
    pack = bytearray(struct.pack(">4sII", b"PACK", 2, len(objects)))
    for _, kind, content in objects:
        byte, rest = _PACK_TYPES[kind] << 4 | len(content) & 0x0F, len(content) >> 4
        while rest:
            pack.append(byte | 0x80)
            byte, rest = rest & 0x7F, rest >> 7
        pack.append(byte)
        pack += zlib.compress(content, 1)
    return bytes(pack) + hashlib.sha1(pack, usedforsecurity=False).digest()
