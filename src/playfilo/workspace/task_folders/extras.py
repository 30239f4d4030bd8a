"""What a copy gets of the files and folders that snapshots leave out, such as `.env` and `node_modules`."""

import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from playfilo.workspace.settings import MEGABYTE
from playfilo.workspace.snapshot import Snapshot, is_veiled

MAX_BORROWED = 100
"""Each is a mount, which costs every command time."""
MAX_COPIED = 2000
MAX_COPIED_BYTES = 100 * MEGABYTE

_NEEDED = ("ignored", "large", "crowded", "secret", "repository")
_CACHE = re.compile(r"(^|/)(__pycache__|\.\w+_cache|\.hypothesis|\.coverage|\.DS_Store)$|\.(pyc|swp)$")


@dataclass
class Extras:
    copied: list[str] = field(default_factory=list)
    """Small files and symlinks."""
    borrowed: list[str] = field(default_factory=list)
    """Folders and large files, which stay where they are."""
    missing: list[str] = field(default_factory=list)
    """Those past the limits."""


def worth_having(snapshot: Snapshot) -> set[str]:
    paths = (path for path, reason in snapshot.left_out.items() if reason in _NEEDED)
    return {path for path in paths if not (is_veiled(path) or _CACHE.search(path))}


def holds_more_than_caches(top: Path) -> bool:
    for _, folders, files in os.walk(top):
        if not all(map(_CACHE.search, files)):
            return True
        folders[:] = [name for name in folders if not (_CACHE.search(name) or name == ".cache")]
    return False


def extras_of(project: Path, snapshot: Snapshot) -> Extras:
    """Those nearest the top come first."""
    extras, room = Extras(), MAX_COPIED_BYTES
    for path in sorted(worth_having(snapshot), key=lambda path: (path.count("/"), path)):
        with suppress(OSError):
            status = os.lstat(project / path)
            is_file = stat.S_ISREG(status.st_mode)
            fits = status.st_size <= room // 10 and len(extras.copied) < MAX_COPIED
            if stat.S_ISLNK(status.st_mode) or (is_file and fits):
                extras.copied.append(path)
                room -= status.st_size
            elif is_file or stat.S_ISDIR(status.st_mode):
                (extras.borrowed if len(extras.borrowed) < MAX_BORROWED else extras.missing).append(path)
    return extras
