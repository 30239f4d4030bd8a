"""The folders of one agent's tasks. One that is handed back serves the next task, until the agent closes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from playfilo.session.services import SessionServices
from playfilo.travel.restoring import to_the_end
from playfilo.workspace.snapshot import SnapshotError
from playfilo.workspace.task_folders.folder import TaskFolder


class Folders:
    def __init__(self, services: SessionServices) -> None:
        self._services = services
        self._free: list[TaskFolder] = []

    @asynccontextmanager
    async def filled(self, snapshot: str) -> AsyncIterator[TaskFolder]:
        folder = self._free.pop() if self._free else self._new()
        try:
            await to_the_end(lambda _: folder.fill(snapshot))
            yield folder
        finally:
            self._free.append(folder)

    async def close(self) -> None:
        while self._free:
            await to_the_end(lambda _: self._free.pop().clear())

    def _new(self) -> TaskFolder:
        services = self._services
        try:
            return TaskFolder(services.config, services.work_tree, services.cwd, services.store.location)
        except OSError as error:
            raise SnapshotError(f"No folder can be made for the task: {error}") from None
