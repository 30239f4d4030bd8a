"""Reading commits of the user's own repository."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from playfilo.workspace.repository.user_git import UserGit
from playfilo.workspace.snapshot import FILE, PROGRAM

_COMMITTED = re.compile(rb"^committer .* (\d+) [+-]\d+$", re.MULTILINE)
_PARENT = re.compile(rb"^parent (\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str | None
    """The first."""
    time: int
    """In milliseconds, at the end of its second."""
    subject: str


class CommittedFile(NamedTuple):
    old_path: str
    path: str
    old: str | None
    """A blob's id."""
    new: str | None


class UserCommits(UserGit):
    def find(self, name: str) -> Commit | None:
        """By any name that git knows."""
        if name.startswith("-") or "\0" in name:
            return None
        found = self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}").decode().strip()
        if not found.isalnum():
            return None
        headers, _, message = self.ask("cat-file", "commit", found).partition(b"\n\n")
        parent, committed = _PARENT.search(headers), _COMMITTED.search(headers)
        time = (int(committed[1]) + 1) * 1000 if committed else 0
        subject = message.strip().partition(b"\n")[0].decode(errors="replace")
        return Commit(found, parent[1].decode() if parent else None, time, subject)

    def files(self, commit: Commit) -> list[CommittedFile]:
        """The regular files in which it differs from its first parent."""
        ends = (commit.parent, commit.id) if commit.parent else ("--root", commit.id)
        fields = iter(os.fsdecode(self.ask("diff-tree", "-r", "-z", "-M", "--no-commit-id", *ends)).split("\0")[:-1])
        found = []
        for summary in fields:
            old_mode, new_mode, old, new, status = summary[1:].split()
            old_path = next(fields)
            path = next(fields) if status.startswith("R") else old_path
            blobs = [blob if mode in (FILE, PROGRAM) else None for mode, blob in ((old_mode, old), (new_mode, new))]
            if any(blobs):
                found.append(CommittedFile(old_path, path, *blobs))
        return found

    def content(self, name: str | None) -> bytes:
        """Of a blob, named by its id or as `COMMIT:PATH`. Empty if there is none."""
        return self.ask("cat-file", "blob", name) if name else b""
