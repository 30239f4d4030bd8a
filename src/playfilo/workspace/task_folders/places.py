"""Taking a place for a copy, and clearing those that no process holds."""

import hashlib
import itertools
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from playfilo.fs import lock, private_folder


@dataclass(frozen=True)
class Place:
    """A folder that is ours until we clear it, or die."""

    folder: Path
    _lock: int

    def clear(self) -> None:
        remove(self.folder)
        os.close(self._lock)


def places_folder(home: Path) -> Path:
    return home.resolve() / "tasks"


def take_place(home: Path, project: Path) -> Place:
    """The lowest free number. Each name gets a git dir for its snapshots, so names are used again."""
    name = hashlib.sha256(bytes(project)).hexdigest()[:8]
    folders = (private_folder(places_folder(home) / f"{name}-{number}") for number in itertools.count(1))
    place = next(filter(None, map(_held, folders)))
    for left in place.folder.iterdir():
        remove(left)
    return place


def clear_abandoned(home: Path) -> None:
    with suppress(OSError):
        for place in filter(None, map(_held, places_folder(home).iterdir())):
            place.clear()


def remove(path: Path) -> None:
    """As far as can be. Tools leave folders that even their owner may not write, such as Go's cache."""
    if path.is_symlink() or not path.is_dir():
        with suppress(OSError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _open_up(path)
        shutil.rmtree(path, ignore_errors=True)


def _open_up(top: Path) -> None:
    with suppress(OSError):
        top.chmod(0o700)
    for parent, names, _ in os.walk(top):
        for folder in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not folder.is_symlink():
                    folder.chmod(0o700)


def _held(folder: Path) -> Place | None:
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except (FileNotFoundError, NotADirectoryError):
        return None
    # Its last holder may have cleared it since we opened it.
    with suppress(FileNotFoundError):
        if lock(descriptor, 0) and os.path.samestat(os.fstat(descriptor), folder.stat()):
            return Place(folder, descriptor)
    os.close(descriptor)
    return None
