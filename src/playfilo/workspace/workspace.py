"""The files of one work tree: take a snapshot, compare two, and carry out a restore."""

import os
import subprocess
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from playfilo.config import Config
from playfilo.text import count, printable
from playfilo.workspace import restore
from playfilo.workspace.capture import SnapshotTaker
from playfilo.workspace.copies import Copy, load_copy, take_copy
from playfilo.workspace.diff import Change, Difference, tree_changes_of
from playfilo.workspace.gaps import WHY_SKIPPED, git_refusal
from playfilo.workspace.journal import Journal, read_journal
from playfilo.workspace.settings import SnapshotSettings
from playfilo.workspace.snapshot import NO_COMMIT, HoldsSecret, Snapshot, SnapshotError, is_veiled, lineage, veiled
from playfilo.workspace.snapshot_store import SnapshotStore
from playfilo.workspace.survey import Survey, survey
from playfilo.workspace.vcs_data import is_repository, repositories_around


@dataclass(frozen=True)
class Recovery:
    """What became of a restore that was cut short before the head moved."""

    ticket: str
    was_taken_back: bool
    """If not, someone has been at the files in a way that cannot be told from the restore, and nothing was changed."""
    edited_since: Sequence[str] = ()


class Workspace:
    """Its methods block, and may be called from any thread."""

    def __init__(self, config: Config, root: Path, cwd: Path | None = None, store: str = "") -> None:
        self.root = root.resolve()
        self.settings = config.section("snapshots", SnapshotSettings)
        self._config = config
        self._store = store
        self._cwd = self.inside(cwd or root) or ""
        self._snapshot_store = SnapshotStore.of_work_tree(config, self.root)
        self._taker = SnapshotTaker(self._snapshot_store, self.root, config.environ, self.settings)
        self._told: set[str] = set()
        self._too_slow: str | None = None

    def snapshot(self, holds_secret: HoldsSecret | None = None, ours: Collection[Path] = ()) -> Snapshot:
        """`ours` are Playfilo's own files outside its home. `holds_secret` sees bytes and names first."""
        self._check_allowed()
        shunned = [path for file in (self._config.home, *ours) if (path := self.inside(file))]
        with self._locked():
            snapshot = self._taker.take(shunned, holds_secret)
            self._claim(snapshot.id)
            return snapshot

    def copy(self, path: str, holds_secret: HoldsSecret | None = None) -> Copy:
        with self._locked():
            copy = take_copy(self._snapshot_store, self.root, path, holds_secret)
            self._claim(copy.id)
            return copy

    def needs_copy(self, latest: Snapshot, path: str) -> bool:
        """Whether this is a file of the project, and snapshots would miss a change to it."""
        reasons = {latest.left_out.get(name) for name in lineage(path)}
        if "ours" in reasons or ".git" in path.split("/") or repositories_around(self.root, [path]):
            return False
        if latest.leaves_out(path) or os.path.lexists(self.root / path):
            return latest.leaves_out(path)
        question = ("check-ignore", "--no-index", "-z", "--stdin")
        with suppress(OSError, SnapshotError):
            name = os.fsencode(f"./{path}\0")
            return bool(self._snapshot_store.run(*question, stdin=name, work_tree=self.root, check=False).stdout)
        return False

    def load_copy(self, copy_id: str) -> Copy:
        return load_copy(self._snapshot_store, copy_id)

    def compare(self, pairs: Collection[tuple[str, str]]) -> dict[tuple[str, str], Difference]:
        """Each pair is the ids of an old snapshot and a new one."""
        ids = list({snapshot_id for pair in pairs for snapshot_id in pair})
        loaded = dict(zip(ids, self._snapshot_store.load_all(ids), strict=True))
        ends = [(loaded[old], loaded[new]) for old, new in pairs]
        found = tree_changes_of(self._snapshot_store, [(old.commit, new.commit) for old, new in ends])
        return {
            (old.id, new.id): Difference(old, new, changes) for (old, new), changes in zip(ends, found, strict=True)
        }

    def was_taken_here(self, snapshot: Snapshot) -> bool:
        return self._snapshot_store.was_taken_here(snapshot.id)

    def commits_between(self, old: Snapshot, new: Snapshot) -> list[str]:
        if not (old.git_head and new.git_head) or new.git_head in (old.git_head, NO_COMMIT):
            return []
        with suppress(OSError, subprocess.TimeoutExpired):
            return self._taker.scanner.user_git.commits(old.git_head, new.git_head)
        return []

    def survey(self, changes: Sequence[Change], target_time: float, skipped: Collection[str] = ()) -> Survey:
        return survey(self.root, changes, target_time, skipped)

    @property
    def git_refusal(self) -> str | None:
        """A sentence on what snapshots lack because git will not read a repository."""
        refusals = self._taker.scanner.refusals().items()
        return next((git_refusal(self.root / top, said) for top, said in refusals), None)

    def new_gaps(self, snapshot: Snapshot) -> list[str]:
        """Sentences on what the user might expect in the snapshot, but is not there. Each path is told of once."""
        paths = defaultdict(list)
        for path, reason in sorted(snapshot.left_out.items()):
            if reason in WHY_SKIPPED and path not in self._told and not is_veiled(path):
                self._told.add(path)
                paths[WHY_SKIPPED[reason].format(self.settings)].append(self.from_cwd(path))
        if self._cwd not in self._told and snapshot.leaves_out(self._cwd):
            self._told.add(self._cwd)
            paths[f"ignored by the repository at {self.root}"].append("the working folder")
        gaps = [f"Snapshots skip {listing(names, 5)}: {why}." for why, names in paths.items()]
        if (refusal := self.git_refusal) and refusal not in self._told:
            self._told.add(refusal)
            gaps.append(refusal)
        return gaps

    def inside(self, file: Path) -> str | None:
        """The path in the work tree, with symlinks followed."""
        real = Path(os.path.realpath(file))
        return str(real.relative_to(self.root)) if self.root in real.parents else None

    def digest(self, path: str) -> str:
        """Stands for a file in the store, so that no name can put a secret there."""
        return veiled(f"{self.root}/{path}")[1:33]

    def from_cwd(self, path: str) -> str:
        return os.path.relpath(f"/{path}", f"/{self._cwd}") if self._cwd else path

    @property
    def has_unsettled_restore(self) -> bool:
        return os.path.lexists(self._snapshot_store.journal)

    @contextmanager
    def restoring(self, changes: Sequence[Change], snapshots: Sequence[str], ticket: str = "") -> Iterator[None]:
        """Make the changes, then run the body, which records `ticket` somewhere. If either fails, take them back.

        `snapshots` are those that the changes' contents come from.
        """
        file = self._snapshot_store.journal
        with self._locked():
            if file.exists():
                raise SnapshotError(f"An earlier restore is not settled. To give it up, delete {file}.")
            restore.check_intact(self._snapshot_store, changes)
            journal = Journal(ticket, tuple(snapshots), tuple(restore.in_order(changes)), self._git_state())
            self._snapshot_store.write(file.name, journal.encode())
            try:
                with file.open("ab", buffering=0) as dots:
                    restore.apply(self._snapshot_store, self.root, journal.changes, self._cwd, lambda: dots.write(b"."))
                yield
            except BaseException:
                self._take_back(read_journal(file) or journal)
                file.unlink()
                raise
            file.unlink()

    def recover(self, was_recorded: Callable[[str], bool]) -> Recovery | None:
        """Settle a restore whose process died. It stands if its ticket was recorded, or is taken back where safe."""
        with self._locked():
            journal, recovery = read_journal(self._snapshot_store.journal), None
            if journal and not (journal.ticket and was_recorded(journal.ticket)):
                if self._is_in_doubt(journal):
                    restore.remove_drafts(self.root, journal.changes)
                    recovery = Recovery(journal.ticket, was_taken_back=False)
                else:
                    recovery = Recovery(journal.ticket, was_taken_back=True, edited_since=self._take_back(journal))
            self._snapshot_store.journal.unlink(missing_ok=True)
            return recovery

    def _is_in_doubt(self, journal: Journal) -> bool:
        """Whether someone else may have given files the restore's own versions, as `git checkout .` can."""
        unbegun = journal.changes[journal.begun :]
        return journal.git_state != self._git_state() or any(restore.is_made(self.root, change) for change in unbegun)

    def _take_back(self, journal: Journal) -> list[str]:
        return restore.take_back(self._snapshot_store, self.root, journal.changes[: journal.begun], self._cwd)

    def _git_state(self) -> str:
        return self._taker.scanner.user_git.state()

    def _claim(self, snapshot_id: str) -> None:
        self._snapshot_store.claim(self._store, [snapshot_id])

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
        if is_repository(self.root.parent, self.root.name):
            raise SnapshotError(f"{self.root} is a repository's own data. Start in a work tree.")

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
