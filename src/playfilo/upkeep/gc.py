"""Where the space goes, and freeing what nothing refers to. No history is deleted here."""

import time
from dataclasses import dataclass
from pathlib import Path

from playfilo.config import Config
from playfilo.store import snapshots
from playfilo.store.base import Store
from playfilo.store.fulltext import index as fulltext
from playfilo.store.upkeep import space
from playfilo.upkeep import home, pushed_files
from playfilo.upkeep.tool_outputs import output_names, unnamed_outputs
from playfilo.workspace import upkeep as snapshot_stores
from playfilo.workspace.task_folders.places import clear_abandoned

GRACE_SECONDS = 3600
"""A younger file stays, since a running session may be about to refer to it."""


@dataclass(frozen=True)
class Freed:
    blobs: int
    snapshots: int
    files: int


def sizes(config: Config, store: Store) -> dict[str, int]:
    """In bytes."""
    return {
        "store": space.size(store),
        "session_files": home.size_of(home.files_below(config.home / "sessions")),
        "snapshots": snapshot_stores.size(config),
        "tool_output": home.size_of(home.files_below(config.home / "output")),
        "backups": home.size_of(home.backups(store)),
    }


def collect(config: Config, store: Store) -> Freed:
    clear_abandoned(config.home)
    blobs = space.delete_unused_blobs(store)
    with store.transaction():
        fulltext.compact(store)
    collected = snapshot_stores.collect(config, snapshots.live(store), store.location, GRACE_SECONDS)
    pushed = pushed_files.collect(store)
    outputs = output_names(file.name for file in home.files_below(config.home / "output"))
    kept = (
        *home.files_below(config.home / "sessions"),
        *home.files_below(config.home / "output"),
        *home.backups(store),
    )
    partials = [file for file in kept if file.suffix == ".partial"]
    files = [file for file in (*unnamed_outputs(config.home, store, outputs), *partials) if _is_old(file)]
    for file in files:
        file.unlink(missing_ok=True)
    space.vacuum(store)
    return Freed(blobs, collected.removed + pushed, len(files))


def _is_old(file: Path) -> bool:
    return file.exists() and file.stat().st_mtime < time.time() - GRACE_SECONDS
