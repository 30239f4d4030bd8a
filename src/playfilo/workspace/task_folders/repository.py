"""A git dir for a copy, so that a task can stash, commit and check out without touching the user's."""

import shutil
from contextlib import suppress
from pathlib import Path

from playfilo.workspace.project import common_folder, git_folder

_OF_THE_WORK_TREE = ("HEAD", "index", "sharedindex.*")
_SHARED = ("config", "packed-refs", "refs", "reftable", "shallow", "info")
# The last value holds. The user's may say that the repository is bare, or name the original work tree.
_SETTINGS = "\n[core]\n\tbare = false\n\tworktree = ..\n\tfsmonitor = false\n"


def objects_of(project: Path) -> Path | None:
    git_dir = git_folder(project)
    return (common_folder(git_dir) / "objects").resolve() if git_dir and (git_dir / "HEAD").is_file() else None


def imitate_repository(project: Path, copy: Path, objects: Path) -> None:
    """With the project's branches and staged changes. Old objects are read from `objects`, and none is copied."""
    git_dir, new = git_folder(project), copy / ".git"
    assert git_dir
    for name in ("objects/info", "refs"):
        (new / name).mkdir(parents=True)
    for folder, patterns in ((common_folder(git_dir), _SHARED), (git_dir, _OF_THE_WORK_TREE)):
        for source in (found for pattern in patterns for found in folder.glob(pattern)):
            with suppress(FileNotFoundError, shutil.Error):  # The user's git may be at work.
                if source.is_dir():
                    shutil.copytree(
                        source, new / source.name, ignore=shutil.ignore_patterns("*.lock"), dirs_exist_ok=True
                    )
                else:
                    shutil.copy2(source, new / source.name)
    (new / "objects" / "info" / "alternates").write_bytes(bytes(objects) + b"\n")
    with (new / "config").open("a") as config:
        config.write(_SETTINGS)
