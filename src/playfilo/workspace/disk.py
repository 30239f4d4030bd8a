"""Reading and writing the project's files without ever following a symlink."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playfilo.fs import replacing
from playfilo.workspace.snapshot import FILE, LINK, PROGRAM, Version

PARTIAL = ".playfilo-draft"
"""A file is written under this name, then renamed."""

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EISDIR)


class SpecialFile(OSError):
    """A pipe, socket or device."""


def signature(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def read(root: Path, path: str, limit: int = -1) -> tuple[str, bytes] | None:
    """The mode and content of a file or symlink. None if the path is neither, or lies behind a symlink."""
    with _if_present(), _parent(root, path) as (folder, name):
        mode = os.lstat(name, dir_fd=folder).st_mode
        if stat.S_ISLNK(mode):
            return LINK, os.readlink(os.fsencode(name), dir_fd=folder)
        if stat.S_ISREG(mode):
            with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
                size = os.fstat(file.fileno()).st_size
                return PROGRAM if mode & stat.S_IXUSR else FILE, file.read(limit if 0 <= limit < size else -1)
        if not stat.S_ISDIR(mode):
            raise SpecialFile(errno.EINVAL, "Not a regular file", path)
    return None


def version(root: Path, path: str) -> Version | None:
    file = read(root, path)
    return Version.of(*file) if file else None


def write(root: Path, path: str, mode: str, content: bytes) -> None:
    """Put a file in place in one step. Folders that hold no file give way to it."""
    with _parent(root, path, create=True) as (folder, name):
        old_mode = 0
        with suppress(FileNotFoundError):
            old_mode = os.lstat(name, dir_fd=folder).st_mode
        if stat.S_ISDIR(old_mode):
            for _, subfolders, _, inner in os.fwalk(name, topdown=False, dir_fd=folder):
                for subfolder in subfolders:
                    os.rmdir(subfolder, dir_fd=inner)
            os.rmdir(name, dir_fd=folder)
        if mode == LINK:
            os.symlink(content, PARTIAL, dir_fd=folder)
            os.replace(PARTIAL, name, src_dir_fd=folder, dst_dir_fd=folder)
            return
        permissions = 0o777 if mode == PROGRAM else 0o666
        with replacing(name, PARTIAL, mode=permissions, durable=False, dir_fd=folder) as file:
            if stat.S_ISREG(old_mode):
                os.fchmod(file.fileno(), _permissions(old_mode, mode))
            file.write(content)


def remove(root: Path, path: str) -> None:
    with _if_present(), _parent(root, path) as (folder, name):
        os.unlink(name, dir_fd=folder)


def remove_if_empty(root: Path, path: str) -> None:
    with suppress(OSError), _parent(root, path) as (folder, name):
        os.rmdir(name, dir_fd=folder)


def _permissions(old_mode: int, mode: str) -> int:
    """A private file stays private: only the executable bits follow the snapshot."""
    kept = old_mode & 0o777
    if (mode == PROGRAM) == bool(kept & stat.S_IXUSR):
        return kept
    return kept | (kept & 0o444) >> 2 | stat.S_IXUSR if mode == PROGRAM else kept & 0o666


@contextmanager
def _if_present() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _ABSENT:
            raise


@contextmanager
def _parent(root: Path, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """A descriptor of the folder that holds the path, reached through real folders only, and the last name."""
    *folders, name = parts = path.split("/")
    if not {"", ".", "..", ".git"}.isdisjoint(parts):
        raise PermissionError(errno.EPERM, "Not a file of the project", path)
    descriptor = os.open(root, _FOLDER)
    try:
        for folder in folders:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(folder, dir_fd=descriptor)
            outer, descriptor = descriptor, os.open(folder, _FOLDER, dir_fd=descriptor)
            os.close(outer)
        yield descriptor, name
    finally:
        os.close(descriptor)
