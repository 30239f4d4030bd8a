"""Guarding the protected paths on which nothing can be mounted: those that do not exist, and symlinks."""

import fcntl
import os
import stat
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from playfilo.sandbox.layout import link_target

# The sticky bit tells a placeholder from an empty folder of the user's, also after a kill.
_MODE = stat.S_ISVTX | 0o755


class Placeholders:
    """Empty folders, which git does not see.

    Removing one would unmount it for every running command, so all sandboxes on a project share a lock while they
    have any, and the last one out removes them.
    """

    def __init__(self, project: Path) -> None:
        self._project = project
        self._lock: int | None = None
        self._folders: set[Path] = set()

    def hold(self, paths: Iterable[Path]) -> set[Path]:
        """Those of the paths that now are placeholders."""
        if self._lock is None:
            self._lock = os.open(self._project, os.O_RDONLY)
            with suppress(OSError):  # NFS cannot lock a folder.
                fcntl.flock(self._lock, fcntl.LOCK_SH)
        held = {path for path in paths if self._make(path)}
        self._folders |= held
        return held

    def release(self) -> None:
        if self._lock is None:
            return
        if _is_last(self._lock):
            for folder in sorted(self._folders, reverse=True):
                with suppress(OSError):  # The user has put something in it.
                    folder.rmdir()
            self._folders.clear()
        os.close(self._lock)
        self._lock = None

    def _make(self, path: Path) -> bool:
        with suppress(OSError):
            if not os.path.lexists(path):
                if not os.path.lexists(path.parent) and self._make(path.parent):
                    self._folders.add(path.parent)
                path.mkdir(exist_ok=True)
                path.chmod(_MODE)
        return is_placeholder(path)


def is_placeholder(path: Path) -> bool:
    with suppress(OSError):
        return path.lstat().st_mode == stat.S_IFDIR | _MODE and not any(path.iterdir())
    return False


def _is_last(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def put_back(expected: dict[Path, Path | None]) -> list[Path]:
    """Make each path the symlink that it was, or absent. Returns those that were not. What stood there is renamed."""
    changed = [
        path for path, target in expected.items() if (link_target(path) != target if target else os.path.lexists(path))
    ]
    for path in changed:
        with suppress(OSError):
            path.rename(path.with_name(f"{path.name}.blocked-{uuid.uuid4().hex[:6]}"))
        if target := expected[path]:
            with suppress(OSError):
                path.symlink_to(target)
    return changed
