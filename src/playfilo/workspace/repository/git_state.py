"""The state of the user's repository, in a sentence."""

import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from playfilo.text import count, one_line
from playfilo.workspace.project import git_folder, work_tree_of
from playfilo.workspace.repository.user_git import UserGit

_PATIENCE_SECONDS = 1
_NOTHING = "PLAYFILO_NOTHING"


def git_state(cwd: Path, environ: Mapping[str, str]) -> str:
    """Whatever git can say at once, since the first request waits for it."""
    if not git_folder(root := work_tree_of(cwd)):
        return "Not a git repository."
    git = UserGit(root, {**environ, _NOTHING: ""}, _PATIENCE_SECONDS)

    def ask(*arguments: str) -> list[str]:
        return git.ask(*arguments).decode(errors="replace").splitlines()

    parts = []
    with suppress(OSError, subprocess.TimeoutExpired):
        # `status` would run the programs that the repository's settings name as filters.
        unset = [
            f"--config-env={name}={_NOTHING}" for name in ask("config", "--name-only", "--get-regexp", r"^filter\.")
        ]
        if status := ask(*unset, "status", "--porcelain", "--branch", "--no-ahead-behind", "--ignore-submodules"):
            untracked = sum(line.startswith("??") for line in status)
            parts.append(one_line(status[0].removeprefix("## ").partition("...")[0], 60))
            parts.append(f"{count(len(status) - 1 - untracked, 'file')} changed, {untracked:,} untracked")
            parts += [
                f"last commit {one_line(line, 70)}"
                for line in ask("log", "-1", "--no-show-signature", "--format=%h %s")
            ]
    return f"Git: {'; '.join(parts) or 'state unknown'}."
