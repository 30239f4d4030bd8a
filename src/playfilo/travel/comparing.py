"""How the files at a node differ from those at another, or from the present, with the private copies between them.

The store belongs to one thread and git is slow, so `between` and `since` read the store, and the rest may run anywhere.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from playfilo.config import Config
from playfilo.memory.files import mark_of, require_project
from playfilo.session.services import SessionServices
from playfilo.store.base import Store
from playfilo.store.snapshots import StoredMark
from playfilo.travel.evidence import copies_by_path
from playfilo.travel.recorder import DiskReader
from playfilo.travel.timeline import copies_since
from playfilo.workspace import diff
from playfilo.workspace.copies import Copy, load_copy
from playfilo.workspace.diff import Change, FileDiff
from playfilo.workspace.snapshot_store import SnapshotStore


@dataclass(frozen=True)
class Comparison:
    config: Config
    old: str
    new: str
    copies: Sequence[StoredMark]
    """From the old end to the new."""
    copy_now: Callable[[str], Copy] | None = None
    """Given if the new end is the present."""

    @classmethod
    def between(cls, config: Config, store: Store, node_id: str, other_id: str) -> "Comparison":
        old, new = mark_of(store, node_id), mark_of(store, other_id)
        earlier, later = sorted([old, new])
        copies = [mark for mark in copies_since(store, earlier, later.snapshot) if mark.seq < later.seq]
        return cls(config, old.snapshot, new.snapshot, copies if old is earlier else copies[::-1])

    @classmethod
    def since(cls, services: SessionServices, old: StoredMark, present: str, reader: DiskReader) -> "Comparison":
        config, store = services.config, services.store
        require_project(config, store, services.project, old, present)
        return cls(config, old.snapshot, present, copies_since(store, old, present), reader.copy)

    def changes(self) -> list[Change]:
        return [change for ends in self._ends() for change in diff.changes(self.config, *ends)]

    def diffs(self) -> list[FileDiff]:
        return [each for ends in self._ends() for each in diff.diffs(self.config, *ends)]

    def _ends(self) -> list[tuple[str, str]]:
        snapshot_store = SnapshotStore.of_snapshot(self.config, self.old)
        old, new = snapshot_store.load_all([self.old, self.new])
        ends = [(self.old, self.new)]
        for path, history in copies_by_path(partial(load_copy, snapshot_store), self.copies).items():
            if old.leaves_out(path) or new.leaves_out(path):
                last = self.copy_now(path) if self.copy_now else history[-1][1]
                ends.append((history[0][1].id, last.id))
        return ends
