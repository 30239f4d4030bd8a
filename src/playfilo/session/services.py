"""What all of an agent's sessions have in common."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from playfilo.config import Config
from playfilo.redaction.fingerprints import Fingerprints
from playfilo.redaction.masks import mask_keys
from playfilo.store.base import Store, StoreError
from playfilo.store.forgotten import fingerprints


@dataclass
class Forgotten:
    """The texts that the store was told to forget, as last read. Another process may add to them at any time."""

    texts: Fingerprints = field(default_factory=Fingerprints)
    was_read: bool = False

    def refresh(self, store: Store) -> Fingerprints:
        with suppress(StoreError):
            self.texts, self.was_read = fingerprints(store), True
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
    forgotten: Forgotten = field(default_factory=Forgotten, repr=False)

    def mask(self, text: str) -> str:
        """The text as it may be stored."""
        return self.forgotten.texts.mask(mask_keys(text, self.keys))


def now() -> int:
    return time.time_ns() // 1_000_000
