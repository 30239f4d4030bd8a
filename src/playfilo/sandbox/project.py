"""The folders that make up a project, and the files among them that other programs run unasked."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from playfilo.sandbox.environment import real

RUN_UNASKED = (".mcp.json", ".envrc", ".vscode", ".pi", ".claude")


@dataclass(frozen=True)
class Repository:
    own: Path
    common: Path
    """Another folder than `own` in a linked work tree."""
    hooks: Path


@dataclass(frozen=True)
class Project:
    root: Path
    cwd: Path
    repository: Repository | None

    @property
    def folders(self) -> set[Path]:
        return {self.root, self.repository.common} if self.repository else {self.root}

    def protected(self) -> Iterator[Path]:
        """Whether they exist or not."""
        for folder in (self.cwd, *self.cwd.parents):
            if folder.is_relative_to(self.root):
                yield from (folder / name for name in RUN_UNASKED)
        git = self.repository
        if not git or git.own != self.root / ".git":
            yield self.root / ".git"
        if git:
            yield git.hooks
            for folder in (git.common, *_submodules(git.common / "modules"), *_submodules(git.own / "modules")):
                yield from (folder / "config", folder / "hooks")
            for name in ("config.worktree", "worktrees/*/config.worktree", "worktrees/*/commondir"):
                yield from git.common.glob(name)

    def forbidden(self) -> list[Path]:
        """With this file, git would take its settings from another folder. It also fails on a placeholder for it."""
        return [self.repository.common / "commondir"] if self.repository else []


def find_project(cwd: Path, variables: Mapping[str, str]) -> Project:
    top = next((folder for folder in (cwd, *cwd.parents) if os.path.lexists(folder / ".git")), cwd)
    # A repository of dotfiles does not make the whole home the project.
    if user_home(variables).is_relative_to(top) or not (git := trusted_program("git", variables, top)):
        return Project(cwd, cwd, None)
    asked = subprocess.run(
        [git, "rev-parse", "--git-dir", "--git-common-dir", "--git-path", "hooks"],
        cwd=top,
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if asked.returncode or len(lines := asked.stdout.splitlines()) != 3:
        return Project(cwd, cwd, None)
    own, common, hooks = (top / os.fsdecode(line) for line in lines)
    return Project(top, cwd, Repository(real(own), real(common), hooks))


def user_home(variables: Mapping[str, str]) -> Path:
    return real(variables.get("HOME") or Path.home())


def trusted_program(name: str, variables: Mapping[str, str], project: Path) -> str | None:
    """Never from the project, where a confined command could put its own, as in an active `.venv/bin`."""
    folders = [folder for folder in os.get_exec_path(variables) if Path(folder).is_absolute()]
    outside = [folder for folder in folders if project == Path("/") or not real(folder).is_relative_to(project)]
    return shutil.which(name, path=os.pathsep.join(outside))


def _submodules(folder: Path) -> Iterator[Path]:
    for parent, names, files in os.walk(folder):
        if "HEAD" in files:
            yield Path(parent)
            names[:] = {"modules"} & set(names)
