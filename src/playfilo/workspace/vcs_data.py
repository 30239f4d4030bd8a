"""Finding the data of version control systems, which no snapshot holds: to restore it would destroy commits."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from playfilo.workspace.snapshot import lineage

_NAMES = {".hg", ".sl", ".jj", ".svn", ".bzr", "_darcs", ".pijul", ".fslckout", "_FOSSIL_"}
_LAYOUTS = {"HEAD": ("objects", "refs"), "format": ("db/uuid", "hooks")}
"""A git dir and Subversion's repository may have any name. Each has a file, and more beside it."""


def repositories_around(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """For each path that is a repository's own data, the outermost folder or file of that repository."""
    is_folder_of_one = cache(lambda folder: is_repository(root, folder))
    found = {}
    for path in paths:
        if _has_the_name(path):
            found[path] = path
        for folder in lineage(path.rpartition("/")[0]):
            if is_folder_of_one(folder):
                found[path] = folder
    return found


def is_repository(root: Path, path: str) -> bool:
    def has(name: str) -> bool:
        return os.path.lexists(f"{root}/{path}/{name}")

    return _has_the_name(path) or any(has(file) and all(map(has, rest)) for file, rest in _LAYOUTS.items())


def _has_the_name(path: str) -> bool:
    return path.rpartition("/")[2] in _NAMES or path.endswith(".fossil")
