"""Which work tree a folder is in. Reads git's pointer files, since starting `git` would double `playfilo life`."""

import os
from contextlib import suppress
from pathlib import Path


def work_tree_of(folder: Path) -> Path:
    """The top of the git work tree that holds the folder, else the folder."""
    folder = Path(os.path.realpath(folder))
    return next((top for top in (folder, *folder.parents) if os.path.lexists(top / ".git")), folder)


def main_folder_of(folder: Path) -> Path:
    """The same for all work trees of one clone: the main one, or their bare repository."""
    top = work_tree_of(folder)
    if not (common := main_git_folder(top)):
        return top
    common = Path(os.path.realpath(common))
    return common.parent if common.name == ".git" else common


def git_folder(work_tree: Path) -> Path | None:
    marker = work_tree / ".git"
    try:
        return work_tree / os.fsdecode(marker.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    except IsADirectoryError:
        return marker
    except (OSError, ValueError):
        return None


def common_folder(git_dir: Path) -> Path:
    """The git dir that a linked work tree shares with the main one."""
    with suppress(OSError, ValueError):
        return git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).rstrip("\r\n")
    return git_dir


def main_git_folder(work_tree: Path) -> Path | None:
    """Only a linked work tree has one."""
    git_dir = git_folder(work_tree)
    return common if git_dir and (common := common_folder(git_dir)) != git_dir else None
