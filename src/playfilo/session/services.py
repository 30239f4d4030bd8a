"""What all of an agent's sessions have in common."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from playfilo.config import Config
from playfilo.formats.session_file import project_folder
from playfilo.memory.projects import author_at
from playfilo.redaction import Redactor
from playfilo.store import session_files
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.workspace.project import work_tree_of
from playfilo.workspace.repository.branch import branch_of
from playfilo.workspace.repository.identity import current_commit


@dataclass(frozen=True)
class SessionServices:
    config: Config
    store: Store
    cwd: Path
    project: str
    persistent: bool
    """False with `--no-session`: nothing is left on disk."""
    warn: Callable[[str], None]
    keeps_unused: bool = True
    """Of the sessions that the agent begins. One that it resumes always stays: someone has kept its id."""

    @property
    def redactor(self) -> Redactor:
        return self.store.redactor

    @cached_property
    def work_tree(self) -> Path:
        return work_tree_of(self.cwd)

    def files_folder(self, project: str | None = None) -> Path:
        """Where this store keeps the session files of a project, by default this one."""
        prefix = session_files.folder_prefix(self.config.home, self.store.location)
        return project_folder(self.config.home, project or self.project, prefix)

    def used_here(self, info: SessionInfo) -> SessionInfo:
        """A session that is opened from another project stays with its own work tree."""
        if info.project != self.project:
            return info
        branch = branch_of(self.work_tree)
        work_tree, branch = str(self.work_tree), branch and self.redactor.mask(branch)
        is_noted = (info.work_tree, info.branch) == (work_tree, branch)
        return info if is_noted else replace(info, work_tree=work_tree, branch=branch)

    def begun_here(self, info: SessionInfo) -> SessionInfo:
        if not self.persistent:
            return info
        environ = self.config.environ
        author, commit = author_at(self.store, self.cwd, environ), current_commit(self.work_tree, environ)
        return replace(info, author=author, base_commit=commit)


def now() -> int:
    return time.time_ns() // 1_000_000
