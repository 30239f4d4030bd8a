"""What a snapshot knows besides its files: the paths that it left out, and why."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from playfilo.errors import PlayfiloError

Reason = Literal[
    "ignored", "large", "crowded", "unreadable", "special", "secret", "work tree", "repository", "ours", "absent"
]
"""Only a private copy has "absent": it names the file that was not there."""
HoldsSecret = Callable[[bytes], bool]

FILE, PROGRAM, LINK = "100644", "100755", "120000"
NO_COMMIT = "none"

_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_GIT_NAME = re.compile(r"(\.git|git~1)[. ]*([:\\].*)?", re.IGNORECASE | re.DOTALL)


class SnapshotError(PlayfiloError):
    """A snapshot cannot be taken, read or restored."""


class Version(NamedTuple):
    """One state of one file, in git's terms."""

    mode: str
    blob: str

    @classmethod
    def of(cls, mode: str, content: bytes) -> "Version":
        return cls(mode, hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest())


@dataclass(frozen=True)
class Snapshot:
    id: str
    """`<work tree's key>-<hash>`. It outlives a purge, which replaces the commit."""
    commit: str
    left_out: Mapping[str, Reason]
    """Files and folders that were there, but are not held."""
    git_head: str = ""
    """The commit that the user's repository was at, or `NO_COMMIT`. Empty if unknown, as in format 1."""
    is_copy: bool = False

    def leaves_out(self, path: str) -> bool:
        return any(
            self.left_out.get(name, "absent") != "absent" or (self._has_veiled_names and veiled(name) in self.left_out)
            for name in lineage(path)
        )

    @cached_property
    def _has_veiled_names(self) -> bool:
        return any(is_veiled(name) for name in self.left_out)


def lineage(path: str) -> Iterator[str]:
    """`a/b/c`, `a/b`, `a`."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def is_git_name(name: str) -> bool:
    """Whether some file system takes the name for `.git`, as those of macOS and Windows do with several."""
    return bool(_GIT_NAME.fullmatch(name if name.isascii() else _IGNORED_BY_HFS.sub("", name)))


def veiled(path: str) -> str:
    """Stands for a name that holds a secret. No relative path looks like it."""
    return "/" + hashlib.sha256(os.fsencode(path)).hexdigest()


def is_veiled(name: str) -> bool:
    return name.startswith("/")


def veil_secrets(left_out: Mapping[str, Reason], holds_secret: HoldsSecret) -> dict[str, Reason]:
    return {
        veiled(name) if not is_veiled(name) and holds_secret(os.fsencode(name)) else name: reason
        for name, reason in left_out.items()
    }
