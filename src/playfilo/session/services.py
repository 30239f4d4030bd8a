"""What all of an agent's sessions have in common."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from playfilo.config import Config
from playfilo.redaction import Redactor
from playfilo.redaction.fingerprints import Fingerprints
from playfilo.store import forgotten, session_files
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.workspace.branch import branch_of
from playfilo.workspace.project import work_tree_of


@dataclass
class Forgotten:
    store: Store

    @property
    def texts(self) -> Fingerprints:
        return self.store.redactor.forgotten or Fingerprints()

    @property
    def was_read(self) -> bool:
        return self.store.redactor.forgotten is not None

    def refresh(self, store: Store) -> Fingerprints:
        forgotten.refresh(store)
        return self.texts


@dataclass(frozen=True)
class SessionServices:
    config: Config
    store: Store
    cwd: Path
    project: str
    persistent: bool
    """False with `--no-session`: nothing is left on disk."""
    warn: Callable[[str], None]
    keys: set[str] = field(default_factory=set, repr=False)

    @property
    def forgotten(self) -> Forgotten:
        return Forgotten(self.store)

    @property
    def redactor(self) -> Redactor:
        return self.store.redactor

    @cached_property
    def work_tree(self) -> Path:
        return work_tree_of(self.cwd)

    @property
    def files_folder(self) -> Path:
        return session_files.folder_of(self.config.home, self.store.location)

    def used_here(self, info: SessionInfo) -> SessionInfo:
        """A session that is opened from another project stays with its own work tree."""
        if info.project != self.project:
            return info
        branch = branch_of(self.work_tree)
        return replace(info, work_tree=str(self.work_tree), branch=branch and self.redactor.mask(branch))

    def mask(self, text: str) -> str:
        return self.redactor.mask(text)


def now() -> int:
    return time.time_ns() // 1_000_000
