"""One copy of a project's files. Filling it again writes only what differs."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from playfilo.config import Config
from playfilo.workspace.disk import signature
from playfilo.workspace.snapshot import HoldsSecret, Snapshot, SnapshotError
from playfilo.workspace.task_folders.extras import Extras, extras_of, holds_more_than_caches, worth_having
from playfilo.workspace.task_folders.places import remove, take_place
from playfilo.workspace.task_folders.repository import imitate_repository, objects_of
from playfilo.workspace.workspace import Workspace


class TaskFolder(Workspace):
    """Its methods block."""

    def __init__(self, config: Config, project: Path, cwd: Path, store: str) -> None:
        self.project = project
        self._place = take_place(config.home, project)
        root = self._place.folder / "files" / project.name
        self.cwd = root / cwd.relative_to(project)
        self.scratch = self._place.folder / "scratch"
        """Emptied with each filling."""
        self.extras = Extras()
        self._as_copied: dict[str, object] = {}
        super().__init__(config, root, self.cwd, store)

    @property
    def objects(self) -> Path:
        """Where the copy's git looks for the user's objects. In a sandbox, the copy hides their own path."""
        return self.scratch / "objects"

    def layer(self, borrowed: str) -> Path:
        """For the overlay that takes the task's writes to a borrowed folder."""
        return self.scratch / str(self.extras.borrowed.index(borrowed))

    def fill(self, snapshot_id: str) -> None:
        """With the project's files as a snapshot has them, and with those that it leaves out as they are now."""
        with self._locked():
            snapshot = self._snapshot_store.load(snapshot_id)
            try:
                self._check_out(snapshot.commit)
            except SnapshotError:  # The task before may have left anything.
                remove(self.root)
                self._check_out(snapshot.commit)
            self.cwd.mkdir(parents=True, exist_ok=True)
            self.scratch.mkdir()
            if objects := objects_of(self.project):
                self.objects.symlink_to(objects)
                imitate_repository(self.project, self.root, self.objects)
            self._copy_extras(snapshot)

    def link_borrowed(self) -> None:
        """For where they cannot be mounted."""
        for path in self.extras.borrowed:
            remove(self.root / path)
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).symlink_to(self.project / path)

    def unkept(self, first_id: str, last_id: str) -> list[str]:
        """What was made or changed here between two snapshots, and is in neither."""
        first, last = self._snapshot_store.load_all([first_id, last_id])
        made = {path for path in worth_having(last) if not first.leaves_out(path)}
        made.update(path for path in self.extras.borrowed if holds_more_than_caches(self.layer(path) / "changes"))
        return sorted(made.union(path for path, was in self._as_copied.items() if signature(self.root / path) != was))

    def snapshot(self, holds_secret: HoldsSecret | None = None, ours: Collection[Path] = ()) -> Snapshot:
        """A mount point or a link stands for each borrowed path, and is no file of the project."""
        with self._locked():
            snapshot = self._taker.take(self.extras.borrowed, holds_secret)
            self._claim(snapshot.id)
            return snapshot

    def clear(self) -> None:
        self._place.clear()

    def _check_out(self, commit: str) -> None:
        snapshot_store, is_new = self._snapshot_store, not self.root.exists()
        for path in (self.root / ".git", self.scratch, snapshot_store.journal):
            remove(path)
        if is_new:
            self.root.mkdir(parents=True)
            snapshot_store.drop_baseline()
        snapshot_store.check_out(commit, self.root)
        if not is_new:
            snapshot_store.git("clean", "-ffdxq", work_tree=self.root)

    def _copy_extras(self, snapshot: Snapshot) -> None:
        self.extras = extras_of(self.project, snapshot)
        for path in self.extras.copied:
            with suppress(FileNotFoundError, PermissionError):
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.project / path, self.root / path, follow_symlinks=False)
        self._as_copied = {path: signature(self.root / path) for path in self.extras.copied}
