"""Which branch a work tree is on. Reads git's own file, since this is asked for every entry."""

# ruff: noqa: PTH113, PTH123 - `Path` takes several times longer than the reading.

import os
from contextlib import suppress
from pathlib import Path

from playfilo.workspace.project import git_folder

_BRANCH = "ref: refs/heads/"
_IN_A_REFTABLE = ".invalid"


def branch_of(work_tree: Path) -> str | None:
    """`None` outside git, on a detached head, and in a repository that keeps its refs in a reftable."""
    with suppress(OSError, ValueError):
        if file := _head_file(work_tree):
            with open(file, "rb", buffering=0) as stream:
                head = stream.read().decode("utf-8", "replace").strip()
            if head.startswith(_BRANCH) and (name := head.removeprefix(_BRANCH)) != _IN_A_REFTABLE:
                return name
    return None


def _head_file(work_tree: Path) -> str | None:
    if os.path.isfile(file := f"{work_tree}/.git/HEAD"):
        return file
    git_dir = git_folder(work_tree)
    return file if git_dir and os.path.isfile(file := f"{git_dir}/HEAD") else None
