"""Which `git` to start. Ours runs outside the sandbox, so it never comes from where a confined command can write."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from playfilo.workspace.project import work_tree_of

_work_trees: set[Path] = set()
"""All that this process has opened, since one work tree's snapshots are also read on behalf of another."""


def distrust(work_tree: Path) -> None:
    _work_trees.add(work_tree)


def git_program(environ: Mapping[str, str]) -> str:
    """The first on the PATH that lies in no project, as one in an active `.venv/bin` would."""
    with suppress(OSError):
        distrust(work_tree_of(Path.cwd()))
    user_home = Path(os.path.realpath(environ.get("HOME", "/")))
    for folder in os.get_exec_path(environ):
        if folder.startswith("/") and (program := shutil.which("git", path=folder)):
            around = {*Path(os.path.realpath(folder), "git").parents, *Path(os.path.realpath(program)).parents}
            if all(user_home.is_relative_to(work_tree) for work_tree in around & _work_trees):
                return program
    raise FileNotFoundError("git is not on the PATH, outside the project")
