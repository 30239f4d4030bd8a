"""The files of one work tree: take a snapshot, plan a restore, carry it out."""

import json
import os
import subprocess
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playfilo.config import Config
from playfilo.fs import private_opener
from playfilo.text import count, printable
from playfilo.workspace import restore
from playfilo.workspace.capture import SnapshotTaker
from playfilo.workspace.restore import Plan
from playfilo.workspace.settings import SnapshotSettings
from playfilo.workspace.snapshot import HoldsSecret, Snapshot, SnapshotError, is_veiled
from playfilo.workspace.snapshot_store import SnapshotStore

_WHY = {
    "large": "larger than {0.max_file_mb:g} MB (snapshots.max_file_mb)",
    "crowded": "too much at once (snapshots.max_new_files, snapshots.max_new_mb)",
    "unreadable": "not readable",
    "secret": "holding an API key or a forgotten secret",
    "special": "not something that git can hold",
}


@dataclass(frozen=True)
class Recovery:
    """A restore was cut short, and has been undone."""

    edited_since: list[str]


class Workspace:
    """Its methods block, and may be called from any thread."""

    def __init__(self, config: Config, root: Path, cwd: Path | None = None, store: str = "") -> None:
        self.root = root.resolve()
        self.settings = config.section("snapshots", SnapshotSettings)
        self._config = config
        self._store = store
        self._cwd = self._inside(cwd or root) or ""
        self._snapshot_store = SnapshotStore.of_work_tree(config, self.root)
        self._taker = SnapshotTaker(self._snapshot_store, self.root, config.environ, self.settings)
        self._told: set[str] = set()
        self._too_slow: str | None = None

    def snapshot(self, holds_secret: HoldsSecret | None = None, ours: Collection[Path] = ()) -> Snapshot:
        """`ours` are Playfilo's own files outside its home. `holds_secret` sees bytes and names first."""
        self._check_allowed()
        shunned = [path for file in (self._config.home, *ours) if (path := self._inside(file))]
        with self._locked():
            snapshot = self._taker.take(shunned, holds_secret)
            with open(self._snapshot_store.claims(self._store), "a", opener=private_opener) as claims:
                claims.write(f"{snapshot.id}\n")
            return snapshot

    def new_gaps(self, snapshot: Snapshot) -> list[str]:
        """Sentences on what the user might expect in the snapshot, but is not there. Each path is told of once."""
        paths = defaultdict(list)
        for path, reason in sorted(snapshot.left_out.items()):
            if reason in _WHY and path not in self._told and not is_veiled(path):
                self._told.add(path)
                paths[_WHY[reason].format(self.settings)].append(self.from_cwd(path))
        if self._cwd not in self._told and snapshot.leaves_out(self._cwd):
            self._told.add(self._cwd)
            paths[f"ignored by the repository at {self.root}"].append("the working folder")
        return [f"Snapshots skip {listing(names, 5)}: {why}." for why, names in paths.items()]

    def from_cwd(self, path: str) -> str:
        return os.path.relpath(f"/{path}", f"/{self._cwd}") if self._cwd else path

    @property
    def has_unsettled_restore(self) -> bool:
        return os.path.lexists(self._snapshot_store.journal)

    def plan(self, present_id: str, target_id: str) -> Plan:
        return restore.make_plan(
            self._snapshot_store, self.root, self._snapshot_store.load(present_id), self._snapshot_store.load(target_id)
        )

    @contextmanager
    def restoring(self, plan: Plan, ticket: str = "") -> Iterator[None]:
        """Restore the files, then run the body, which records `ticket` somewhere. If either fails, undo the restore."""
        with self._locked():
            if self._snapshot_store.journal.exists():
                raise SnapshotError(
                    f"An earlier restore is not settled. To give it up, delete {self._snapshot_store.journal}."
                )
            restore.check_intact(self._snapshot_store, plan)
            journal = {"present": plan.present, "target": plan.target, "ticket": ticket}
            self._snapshot_store.write(self._snapshot_store.journal.name, json.dumps(journal).encode())
            try:
                restore.apply(self._snapshot_store, self.root, plan.changes, self._cwd)
                yield
            except BaseException:
                self._undo(plan.present, plan.target)
                raise
            self._snapshot_store.journal.unlink()

    def recover(self, was_recorded: Callable[[str], bool]) -> Recovery | None:
        """Settle a restore whose process died: it stands if its ticket was recorded, and is undone if not."""
        with self._locked():
            try:
                journal = json.loads(self._snapshot_store.journal.read_bytes())
            except (FileNotFoundError, ValueError):  # Its process was alive after all, or lost power before it began.
                journal = None
            if journal and not (journal["ticket"] and was_recorded(journal["ticket"])):
                return Recovery(self._undo(journal["present"], journal["target"]))
            self._snapshot_store.journal.unlink(missing_ok=True)
            return None

    def _undo(self, present_id: str, target_id: str) -> list[str]:
        kept = restore.undo(
            self._snapshot_store,
            self.root,
            self._snapshot_store.load(present_id),
            self._snapshot_store.load(target_id),
            self._cwd,
        )
        self._snapshot_store.journal.unlink()
        return kept

    def _check_allowed(self) -> None:
        if self._too_slow:  # Trying again would stall every tool call.
            raise SnapshotError(self._too_slow)
        if not self.settings.enabled:
            raise SnapshotError("Snapshots are turned off (snapshots.enabled).")
        user_home = Path(self._config.environ.get("HOME", "/")).resolve()
        if user_home.is_relative_to(self.root) and not self.settings.home_folder:
            raise SnapshotError(
                f"{self.root} holds your whole home folder. Start in a project, or set snapshots.home_folder = true."
            )
        if self.root.is_relative_to(self._config.home.resolve()):
            raise SnapshotError(f"{self.root} is in Playfilo's own home. Start in a project.")

    def _inside(self, path: Path) -> str | None:
        real = path.resolve()
        return str(real.relative_to(self.root)) if self.root in real.parents else None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._snapshot_store.locked(self.settings.timeout_seconds):
                yield
        except subprocess.TimeoutExpired as error:
            self._too_slow = (
                f"Listing the files in {self.root} took over {error.timeout:g} s (snapshots.timeout_seconds)."
            )
            raise SnapshotError(self._too_slow) from None
        except OSError as error:
            raise SnapshotError(f"Snapshots of {self.root} failed: {error}") from error


def listing(names: Collection[str], limit: int) -> str:
    """The first few names, on one line."""
    shown = ", ".join(printable(name).replace("\n", "\\n") for name in list(names)[:limit])
    return shown if len(names) <= limit else f"{shown} and {count(len(names) - limit, 'other')}"
