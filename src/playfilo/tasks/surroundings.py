"""Where the calls of one task run."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from playfilo.sandbox.confined import Guarded
from playfilo.sandbox.effects import Effect, Reading, Running, Writing
from playfilo.sandbox.environment import Environment
from playfilo.sandbox.layout import Mount
from playfilo.sandbox.project import Project, Repository
from playfilo.sandbox.sandbox import Sandbox
from playfilo.workspace.task_folders.folder import TaskFolder
from playfilo.workspace.task_folders.repository import objects_of


@dataclass(frozen=True)
class _TwoNames(Guarded):
    """A file of the copy goes by its path in the project, so that the user's rules cover it under either."""

    folder: TaskFolder

    def resolve(self, path: Path) -> Path:
        root = self.folder.root
        return super().resolve(self.folder.project / path.relative_to(root) if path.is_relative_to(root) else path)


@dataclass(frozen=True)
class Surroundings:
    base: Environment
    """At the project's own path."""
    sandbox: Sandbox
    """It shows the task's files at that path, to commands too unless it has a `problem`."""
    folder: TaskFolder | None = None
    elsewhere: Sandbox | None = None
    """For commands that have to run in the folder, at its own path."""
    has_overlay: bool = False

    @classmethod
    def with_folder(cls, parents: Sandbox, base: Environment, folder: TaskFolder, *, network: bool) -> "Surroundings":
        """The best that this machine can do. It blocks."""
        for has_overlay in (True, False) if folder.extras.borrowed else (False,):
            mounts, project = _mounts(folder, has_overlay=has_overlay), _as_project(parents.project, folder)
            sandbox = parents.for_task(base, network=network, mounts=mounts, project=project)
            if not sandbox.problem:
                return cls(base, sandbox, folder, has_overlay=has_overlay)
            sandbox.close()
        folder.link_borrowed()
        shown = [Mount(folder.objects, "read", objects)] if (objects := objects_of(folder.project)) else []
        return cls(
            base, sandbox, folder, parents.for_task(replace(base, cwd=folder.cwd), network=network, mounts=shown)
        )

    def for_reading_it(self, base: Environment, *, network: bool) -> "Surroundings":
        """For a task of this one."""
        elsewhere = self.elsewhere and self.elsewhere.for_task(replace(base, cwd=self._plain.cwd), network=network)
        return Surroundings(base, self.sandbox.for_task(base, network=network), self.folder, elsewhere)

    def environment(self, effect: Effect, *, read_only: bool, readable: Iterable[Path] = ()) -> Environment:
        if isinstance(effect, Running):
            sandbox = self.elsewhere or self.sandbox
            return self._plain if sandbox.problem else sandbox.confined(read_only=read_only, readable=readable)
        if not isinstance(effect, Reading | Writing):
            return self._plain
        if not self.sandbox.problem:
            return self.sandbox.confined(read_only=read_only, readable=readable)
        found = self.sandbox.guarded(read_only=read_only, readable=readable)
        return (
            _TwoNames(found.cwd, found.variables, found.layout, self.folder, jobs=found.jobs) if self.folder else found
        )

    async def close(self) -> None:
        """Ends every process that the task has started."""
        try:
            await self.base.jobs.close()
        finally:
            for sandbox in filter(None, (self.sandbox, self.elsewhere)):
                sandbox.close()
        if self.elsewhere:
            await asyncio.to_thread(self._end_daemons)

    @property
    def _plain(self) -> Environment:
        """Nothing maps its paths, so it is in the folder itself."""
        return replace(self.base, cwd=self.folder.cwd) if self.folder else self.base

    def _end_daemons(self) -> None:
        import psutil

        for pid, _ in self.base.jobs.left_running():
            with suppress(psutil.Error):
                psutil.Process(pid).kill()


def _mounts(folder: TaskFolder, *, has_overlay: bool) -> list[Mount]:
    mounts = [Mount(folder.project, "write", folder.root)]
    for path in folder.extras.borrowed:
        mounts.append(Mount(folder.project / path, "read", overlay=folder.layer(path) if has_overlay else None))
    return [*mounts, Mount(folder.objects, "read", objects)] if (objects := objects_of(folder.project)) else mounts


def _as_project(original: Project, folder: TaskFolder) -> Project:
    """The copy has a git dir of its own, also where the original is a linked work tree."""
    git_dir = folder.project / ".git"
    repository = original.repository and Repository(git_dir, git_dir, original.repository.hooks)
    return Project(folder.project, original.cwd, repository)
