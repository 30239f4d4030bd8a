"""Where snapshots lie under the home: a git dir for each work tree, and one more that holds the objects of all."""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

from playfilo.fs import private_folder, private_opener, replacing

SHARED = "shared"
KEY = re.compile("[0-9a-f]{16}")

_OBJECT_FILES = ("[0-9a-f][0-9a-f]/" + "[0-9a-f]" * 38, "pack/pack-*.pack", "pack/pack-*.idx")
"""An index comes after its pack, since git takes it for a promise that the pack is there."""


def git_dir(home: Path, key: str) -> Path:
    return home / "snapshots" / key


def keys(home: Path) -> list[str]:
    return sorted(folder.name for folder in home.glob("snapshots/*") if KEY.fullmatch(folder.name))


def key_of(home: Path, work_tree: Path) -> str:
    """A hash of the path at which the work tree was first seen."""
    with suppress(OSError, ValueError):
        if KEY.fullmatch(key := _key_file(home, work_tree).read_text()):
            return key
    return _hash(work_tree)


def follow_move(home: Path, old: Path, new: Path) -> None:
    """The work tree keeps its key, and whatever comes to lie at the old path gets another.

    Not if it has had snapshots at the new path already.
    """
    if git_dir(home, key := key_of(home, old)).exists() and not git_dir(home, key_of(home, new)).exists():
        for work_tree, its_key in ((new, key), (old, secrets.token_hex(8))):
            file = _key_file(home, work_tree)
            with replacing(file, private_folder(file.parent) / f"{file.name}.{os.getpid()}") as stream:
                stream.write(its_key.encode())


def share_objects(home: Path, key: str) -> Path:
    """Returns the shared folder, after moving into it what format 1 kept in this work tree's own."""
    own, shared = git_dir(home, key) / "objects", git_dir(home, SHARED) / "objects"
    alternates = own / "info" / "alternates"
    if key != SHARED and own.is_dir() and (os.listdir(own) != ["info"] or not alternates.exists()):  # noqa: PTH208
        for folder in (shared / "pack", shared.parent / "refs", alternates.parent):
            private_folder(folder)
        with suppress(FileExistsError), open(shared.parent / "HEAD", "x", opener=private_opener) as head:
            head.write("ref: refs/heads/baseline\n")  # With this, git takes it for a git dir.
        alternates.touch(0o600)
        alternates.write_text(f"../../{SHARED}/objects\n")  # For a process of that release which still runs.
        for file in [file for pattern in _OBJECT_FILES for file in own.glob(pattern)]:
            with suppress(FileNotFoundError):  # Another process is at it too.
                file.replace(private_folder(shared / file.parent.name) / file.name)
        for folder in own.iterdir():
            with suppress(OSError):
                folder.rmdir()
    return shared


def _key_file(home: Path, work_tree: Path) -> Path:
    return home / "snapshots" / "moved" / _hash(work_tree)


def _hash(work_tree: Path) -> str:
    return hashlib.sha256(bytes(work_tree)).hexdigest()[:16]
