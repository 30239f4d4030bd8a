"""What all of an agent's sessions have in common."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from playfilo.config import Config
from playfilo.history.masks import mask_keys
from playfilo.store.base import Store


@dataclass(frozen=True)
class Site:
    config: Config
    store: Store
    cwd: Path
    project: str
    persistent: bool
    """False with `--no-session`: nothing is left on disk."""
    warn: Callable[[str], None]
    keys: set[str] = field(default_factory=set, repr=False)

    def mask(self, text: str) -> str:
        """The text as it may be stored."""
        return mask_keys(text, self.keys)


def now() -> int:
    return time.time_ns() // 1_000_000
