"""What all of an agent's sessions have in common."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from playfilo.config import Config
from playfilo.redaction import Redactor
from playfilo.redaction.fingerprints import Fingerprints
from playfilo.store import forgotten
from playfilo.store.base import Store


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

    def mask(self, text: str) -> str:
        return self.redactor.mask(text)


def now() -> int:
    return time.time_ns() // 1_000_000
