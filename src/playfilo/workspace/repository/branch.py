"""Which branch a work tree is on. Reads git's own file, since this is asked for every entry."""

from contextlib import suppress
from pathlib import Path

from playfilo.workspace.project import git_folder

_BRANCH = "ref: refs/heads/"
_IN_A_REFTABLE = ".invalid"


def branch_of(work_tree: Path) -> str | None:
    """`None` outside git, on a detached head, and in a repository that keeps its refs in a reftable."""
    with suppress(OSError, ValueError):
        if (git_dir := git_folder(work_tree)) and (git_dir / "HEAD").is_file():
            head = (git_dir / "HEAD").read_text("utf-8", "replace").strip()
            if head.startswith(_BRANCH) and (name := head.removeprefix(_BRANCH)) != _IN_A_REFTABLE:
                return name
    return None
