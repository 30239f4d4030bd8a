"""git's objects as snapshots use them. Those from elsewhere are taken only in exactly the form that we write."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from playfilo.workspace.snapshot import LINK, Reason, is_git_name

Object = tuple[str, str, bytes]
"""Its hash, its kind and its content."""

FOLDER = "40000"

_ENTRY = re.compile(rb"(100644|100755|120000|40000) ([^\0]*)\0(.{20})", re.DOTALL)
# The user's commit is later passed to their git, so nothing else may stand in its place.
_COMMIT = re.compile(
    rb"tree ([0-9a-f]{40})\nauthor (playfilo <(|none|[0-9a-f]{40}|[0-9a-f]{64})> 0 \+0000)\ncommitter \2\n\n(\{.*\})"
)
_VEILED = re.compile("/[0-9a-f]{64}")


class Unfit(ValueError):
    """Completes "The snapshot …"."""


class TreeEntry(NamedTuple):
    mode: str
    name: bytes
    hash: str


class Commit(NamedTuple):
    tree: str
    git_head: str
    left_out: Mapping[str, Reason]

    def encode(self) -> Object:
        who, message = f"playfilo <{self.git_head}> 0 +0000", json.dumps(self.left_out, sort_keys=True)
        return make_object("commit", f"tree {self.tree}\nauthor {who}\ncommitter {who}\n\n{message}".encode())


def make_object(kind: str, content: bytes) -> Object:
    digest = hashlib.sha1(b"%b %d\0" % (kind.encode(), len(content)), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest(), kind, content


def is_sound(found: Object) -> bool:
    return found[1] in ("commit", "tree", "blob") and make_object(*found[1:])[0] == found[0]


def parse_commit(content: bytes) -> Commit:
    """The private copy of an ignored file has another committer, and so never passes."""
    try:
        if match := _COMMIT.fullmatch(content):
            left_out = json.loads(match[4])
            if all(isinstance(reason, str) and _is_inside(path) for path, reason in left_out.items()):
                return Commit(match[1].decode(), match[3].decode(), left_out)
    except (ValueError, RecursionError):
        pass
    raise Unfit("is not one that Playfilo takes of a project")


def parse_tree(content: bytes) -> list[TreeEntry]:
    entries, position = [], 0
    while match := _ENTRY.match(content, position):
        entries.append(TreeEntry(match[1].decode(), match[2], match[3].hex()))
        position = match.end()
    for mode, name, _ in entries:
        if name in (b"", b".", b"..") or b"/" in name:
            raise Unfit("has a path that could lead out of the project")
        if is_git_name(os.fsdecode(name)) or (mode == LINK and name.lower() == b".gitmodules"):
            raise Unfit("has a path that is git's own")
    order = [name + b"/" * (mode == FOLDER) for mode, name, _ in entries]
    is_ordered = all(one < other for one, other in pairwise(order))
    if position < len(content) or not is_ordered or len({entry.name for entry in entries}) < len(entries):
        raise Unfit("has a malformed folder")
    return entries


def encode_tree(entries: Iterable[TreeEntry]) -> Object:
    return make_object("tree", b"".join(b"%b %b\0%b" % (m.encode(), name, bytes.fromhex(h)) for m, name, h in entries))


def _is_inside(path: str) -> bool:
    name = os.fsencode(path)
    return bool(_VEILED.fullmatch(path)) or (b"\0" not in name and {b"", b".", b".."}.isdisjoint(name.split(b"/")))
