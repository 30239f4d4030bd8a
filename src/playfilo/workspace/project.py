"""Which project a folder belongs to. Reads git's pointer files, since starting `git` would double `playfilo life`."""

import os
from pathlib import Path


def work_tree_of(folder: Path) -> Path:
    """The top of the git work tree that holds the folder, else the folder."""
    folder = Path(os.path.realpath(folder))
    return next((top for top in (folder, *folder.parents) if os.path.lexists(top / ".git")), folder)


def project_of(folder: Path) -> str:
    """The same name for all work trees of a repository: the path of its main one."""
    top = work_tree_of(folder)
    try:
        git_dir = top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
        common = (git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()).resolve()
    except (OSError, ValueError):  # Only a linked work tree has both files.
        return str(top)
    return str(common.parent if common.name == ".git" else common)
