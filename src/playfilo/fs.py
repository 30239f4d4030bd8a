"""Files: private folders, the one atomic write and the one lock."""

import fcntl
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

_POLL_SECONDS = 0.01


def user_path(text: str | os.PathLike[str]) -> Path:
    """As in a shell, `~nobody` stays as it is. `Path.expanduser` would raise."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def private_folder(folder: Path) -> Path:
    """Create a folder, and its missing parents, for the user's eyes only."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(mode=0o700, exist_ok=True)
    return folder


def private_opener(path: str, flags: int) -> int:
    """An `opener` for `open` that creates files with mode 0600."""
    return os.open(path, flags, 0o600)


@contextmanager
def replacing(
    file: Path | str, partial: Path | str, *, mode: int = 0o600, durable: bool = True, dir_fd: int | None = None
) -> Iterator[BinaryIO]:
    """Write a file whole or not at all. The caller names `partial`, since it must find one that a kill left behind."""

    def remove_partial() -> None:
        with suppress(FileNotFoundError):
            os.unlink(partial, dir_fd=dir_fd)

    remove_partial()
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode, dir_fd=dir_fd)) as stream:
            yield stream
            stream.flush()
            if durable:
                os.fsync(stream.fileno())
        os.replace(partial, file, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
    except BaseException:
        remove_partial()
        raise


def lock(file: IO[bytes] | int, wait: float = math.inf, *, shared: bool = False) -> bool:
    """Whether the lock was had within `wait` seconds. It lasts until the file is closed or the process dies."""
    deadline = time.monotonic() + wait
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
