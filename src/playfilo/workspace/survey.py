"""What the disk knows about the files of a restore, and no snapshot does."""

import os
import stat
import struct
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from playfilo.workspace.diff import Change
from playfilo.workspace.snapshot import lineage
from playfilo.workspace.vcs_data import repositories_around

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x100, 0x800, 256, 80


@dataclass(frozen=True)
class Survey:
    in_the_way: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For a file to be made: what must be deleted first."""
    in_repository: Mapping[str, str] = field(default_factory=dict)
    """For a repository's own data: that repository."""
    moved_in: Collection[str] = ()
    """Files that existed under another name when the target's snapshot was taken."""
    touched: Collection[str] = ()
    """Of the paths that the target skipped: the files that have changed since, and all that is gone."""


def survey(root: Path, changes: Sequence[Change], target_time: float, skipped: Collection[str]) -> Survey:
    """`changes` lead from the present to the target, whose time is in seconds since 1970."""
    deleted = {change.path for change in changes if change.new is None}
    return Survey(
        {
            change.path: found
            for change in changes
            if not change.old and (found := obstacles(root, change.path, deleted))
        },
        repositories_around(root, (change.path for change in changes)),
        {change.path for change in changes if _was_moved_in(root, change, target_time)},
        [path for path in skipped if _was_touched(root / path, target_time)],
    )


def obstacles(root: Path, path: str, deleted: Collection[str] = ()) -> list[str]:
    """What is where a new file, or one of its folders, has to be. The list ends at the first that is not `deleted`."""
    found = []
    for obstacle in _occupants(root, path):
        found.append(obstacle)
        if obstacle not in deleted:
            break
    return found


def _occupants(root: Path, path: str) -> Iterator[str]:
    for name in reversed(list(lineage(path))):
        place = f"{root}/{name}"
        if not os.path.lexists(place):
            return
        if name.endswith("/.git") or os.path.islink(place) or not os.path.isdir(place):  # noqa: PTH112, PTH114 (these never raise)
            yield name
            return
    try:
        entries = [f"{path}/{entry.name}" for entry in (root / path).iterdir()]
    except OSError:
        yield path
    else:
        for entry in entries:
            yield from _occupants(root, entry)


def _was_touched(file: Path, target_time: float) -> bool:
    try:
        status = file.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return not stat.S_ISDIR(status.st_mode) and status.st_mtime > target_time


def _was_moved_in(root: Path, change: Change, target_time: float) -> bool:
    if not change.old or (change.new and change.new.blob == change.old.blob):
        return False
    try:
        status = os.lstat(root / change.path)
    except OSError:
        return False
    edited_in_place = change.new and status.st_mtime >= target_time
    born = None if edited_in_place or status.st_nlink > 1 else _birth_time(root / change.path, status)
    return born is not None and 0 < born < target_time


def _birth_time(file: Path, status: os.stat_result) -> float | None:
    """Unlike the other times, a move keeps it and no copy can. On Linux only `statx` has it, which Python lacks."""
    if sys.platform != "linux":
        return getattr(status, "st_birthtime", None)
    import ctypes  # Few restores get here.

    libc, answer = ctypes.CDLL(None), ctypes.create_string_buffer(_STATX_SIZE)
    if not hasattr(libc, "statx") or libc.statx(_AT_FDCWD, bytes(file), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer):
        return None
    (known,), (seconds, nanoseconds) = struct.unpack_from("I", answer), struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return seconds + nanoseconds / 1e9 if known & _STATX_BTIME else None
