"""Copying snapshots between a home and a store: only what the target lacks, all of it checked, and no secret.

The same walk takes a secret out of a store's snapshots, by copying them onto themselves.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple, Protocol

from playfilo.workspace.sharing.objects import (
    FOLDER,
    Commit,
    Object,
    TreeEntry,
    Unfit,
    encode_tree,
    is_sound,
    parse_commit,
    parse_tree,
)
from playfilo.workspace.snapshot import HoldsSecret, Reason, veil_secrets

MAX_FILE_BYTES = 128_000_000
MAX_PATHS = 2_000_000
"""Of one snapshot. A few folders that each hold the next many times over would otherwise fill a disk."""
MAX_DEPTH = 200

_EMPTY_FOLDER = encode_tree([])[0]
_PAGE = 100
_BATCH_BYTES = 16_000_000
_DAMAGED = "has a part that is missing or does not match its hash"


class Holder(Protocol):
    """A home's snapshots, or a store's. It leaves what it does not hold out of its answers."""

    def commits(self, snapshot_ids: Sequence[str]) -> dict[str, str]: ...

    def kinds(self, hashes: Sequence[str]) -> dict[str, str]: ...

    def read(self, hashes: Sequence[str]) -> Iterator[Object]: ...

    def receiving(self) -> AbstractContextManager[object]:
        """Around `write` and `keep`."""

    def write(self, objects: Sequence[Object]) -> None: ...

    def keep(self, commits: Mapping[str, str], needed: Sequence[str]) -> None:
        """Name each snapshot's commit. `needed` are the objects that it was seen to hold, or was given."""


class _Folder(NamedTuple):
    """A tree as the target gets it."""

    hash: str
    paths: int
    depth: int
    dropped: Sequence[tuple[str, Reason]]


class Exchange:
    def __init__(
        self, source: Holder, target: Holder, holds_secret: HoldsSecret | None, *, target_is_near: bool = False
    ) -> None:
        """With `target_is_near`, folders that both hold are read from the target."""
        self.tally: Counter[str] = Counter()
        """The `snapshots`, `files` and `bytes` sent, and the snapshots that were `cut`, and so lack a file."""
        self.refused: dict[str, str] = {}
        """Why, for each snapshot."""
        self.withheld: dict[str, Reason] = {}
        """The blobs that stay behind."""
        self._source, self._target, self._holds_secret = source, target, holds_secret
        self._is_secret_name = cache(self._is_secret)
        self._readers = [target, source] if target_is_near else [source]
        self._folders: dict[str, _Folder] = {}
        self._blobs: set[str] = set()
        self._waiting: list[Object] = []
        self._waiting_bytes = 0
        self._needed: list[str] = []

    def copy(self, commits: Mapping[str, str]) -> None:
        """Each of the source's snapshots, with its commit. One that is cut keeps its id."""
        pairs = list(commits.items())
        for start in range(0, len(pairs), _PAGE):
            with self._target.receiving():
                self._copy_page(dict(pairs[start : start + _PAGE]))

    def _copy_page(self, commits: Mapping[str, str]) -> None:
        contents, parsed, kept = self._read(commits.values(), "commit"), {}, {}
        for snapshot_id, commit in commits.items():
            try:
                parsed[snapshot_id] = parse_commit(_found(contents, commit))
            except Unfit as error:
                self.refused[snapshot_id] = str(error)
        trees = self._read_trees({commit.tree for commit in parsed.values()})
        sound = (entries for entries in trees.values() if isinstance(entries, list))
        self._copy_blobs({entry.hash for entries in sound for entry in entries if self._is_wanted_file(entry)})
        made: list[Object] = []
        for snapshot_id, snapshot in parsed.items():
            try:
                made.append(self._commit(snapshot, trees, made))
            except Unfit as error:
                self.refused[snapshot_id] = str(error)
            else:
                kept[snapshot_id] = made[-1][0]
                self.tally.update(snapshots=1, cut=int(made[-1][0] != commits[snapshot_id]))
        held = self._target.kinds([name for name, _, _ in made])
        for new in {each[0]: each for each in made if each[0] not in held}.values():
            self._send(new)
        self._flush()
        needed, self._needed = [*self._needed, *held], []
        self._target.keep(kept, needed)

    def _read(self, hashes: Iterable[str], kind: str) -> dict[str, bytes]:
        wanted, contents = set(hashes), dict[str, bytes]()
        for reader in self._readers:
            found = reader.read([name for name in wanted if name not in contents])
            contents |= {each[0]: each[2] for each in found if each[1] == kind and is_sound(each)}
        return contents

    def _read_trees(self, level: set[str]) -> dict[str, list[TreeEntry] | Unfit]:
        """A level at a time, since each question to a server costs a round trip."""
        trees: dict[str, list[TreeEntry] | Unfit] = {}
        for _ in range(MAX_DEPTH + 1):
            if not (level := {name for name in level if name not in trees and name not in self._folders}):
                break
            contents, below = self._read(level, "tree"), set[str]()
            for name in level:
                try:
                    trees[name] = entries = parse_tree(_found(contents, name))
                except Unfit as error:
                    trees[name] = error
                else:
                    below.update(
                        each.hash for each in entries if each.mode == FOLDER and not self._is_secret_name(each.name)
                    )
            level = below
        return trees

    def _is_wanted_file(self, entry: TreeEntry) -> bool:
        is_known = entry.hash in self._blobs or entry.hash in self.withheld
        return entry.mode != FOLDER and not is_known and not self._is_secret_name(entry.name)

    def _copy_blobs(self, hashes: Collection[str]) -> None:
        held = [name for name, kind in self._target.kinds(list(hashes)).items() if kind == "blob"]
        self._blobs.update(held)
        self._needed += held
        for found in self._source.read([name for name in hashes if name not in self._blobs]):
            name, kind, content = found
            if kind != "blob" or not is_sound(found):
                continue
            if len(content) > MAX_FILE_BYTES or self._is_secret(content):
                self.withheld[name] = "large" if len(content) > MAX_FILE_BYTES else "secret"
            else:
                self._blobs.add(name)
                self._send(found)

    def _commit(self, commit: Commit, trees: Mapping[str, list[TreeEntry] | Unfit], made: list[Object]) -> Object:
        top = self._folder(commit.tree, trees, made, 0)
        left_out = {**commit.left_out, **dict(top.dropped)}
        left_out = veil_secrets(left_out, self._holds_secret) if self._holds_secret else left_out
        return Commit(top.hash, commit.git_head, left_out).encode()

    def _folder(self, name: str, trees: Mapping[str, list[TreeEntry] | Unfit], made: list[Object], at: int) -> _Folder:
        if name in self._folders:
            return self._folders[name]
        if at > MAX_DEPTH:
            raise Unfit(f"has folders more than {MAX_DEPTH} deep")
        if isinstance(entries := trees[name], Unfit):
            raise entries
        kept, dropped, paths, depth = [], list[tuple[str, Reason]](), len(entries), 0
        for entry in entries:
            if reason := "secret" if self._is_secret_name(entry.name) else self.withheld.get(entry.hash):
                dropped.append((os.fsdecode(entry.name), reason))
            elif entry.mode == FOLDER:
                inner = self._folder(entry.hash, trees, made, at + 1)
                paths, depth = paths + inner.paths, max(depth, inner.depth + 1)
                if paths > MAX_PATHS or depth > MAX_DEPTH:
                    raise Unfit(f"has more than {MAX_PATHS:,} paths, or folders more than {MAX_DEPTH} deep")
                dropped += [(f"{os.fsdecode(entry.name)}/{path}", why) for path, why in inner.dropped]
                kept += [entry._replace(hash=inner.hash)] * (inner.hash != _EMPTY_FOLDER)
            elif entry.hash in self._blobs:
                kept.append(entry)
            else:
                raise Unfit(_DAMAGED)
        made.append(encode_tree(kept))
        self._folders[name] = _Folder(made[-1][0], paths, depth, dropped)
        return self._folders[name]

    def _is_secret(self, data: bytes) -> bool:
        return bool(self._holds_secret and self._holds_secret(data))

    def _send(self, new: Object) -> None:
        self._waiting.append(new)
        self._needed.append(new[0])
        self._waiting_bytes += len(new[2])
        self.tally.update(files=int(new[1] == "blob"), bytes=len(new[2]))
        if self._waiting_bytes > _BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if waiting:
            self._target.write(waiting)


def _found(contents: Mapping[str, bytes], name: str) -> bytes:
    if name not in contents:
        raise Unfit(_DAMAGED)
    return contents[name]
