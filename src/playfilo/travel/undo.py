"""Taking back the last prompt with the file changes that it made, and putting it back. No run may be under way."""

from collections.abc import Awaitable, Callable, Sequence

from playfilo.agent import moves
from playfilo.agent.runtime import Runtime
from playfilo.errors import PlayfiloError
from playfilo.history.entries import as_object, as_text
from playfilo.history.nodes import Node
from playfilo.history.notes import JUMP_FIELD
from playfilo.store import graph
from playfilo.store.base import Store
from playfilo.travel.files import FileMove
from playfilo.workspace.snapshot import SnapshotError

Confirm = Callable[[Sequence[str]], Awaitable[bool]]
"""Asked only if files would lose edits made outside the session. Files that the session never touched are spared."""


class Undo:
    def __init__(self, runtime: Runtime, confirm: Confirm) -> None:
        self._runtime = runtime
        self._confirm = confirm
        self._undone: list[tuple[str | None, bool]] = []
        """Each head that was left, and whether files moved."""
        self._left_at: str | None = None

    async def undo(self) -> tuple[Node, FileMove] | None:
        """The prompt that was taken back, and what became of the files. `None` if the user declined."""
        runtime, session = self._runtime, self._runtime.session
        self._forget_if_moved()
        session.require_store()
        if not (prompt := _last_prompt(runtime.services.store, session.info.head)):
            raise PlayfiloError("There is no prompt to undo.")
        try:
            # The prompt's own files, since the user may have edited some after the reply before it.
            move = await runtime.files.prepare(session, prompt.id, restore=True, by_model=False, own_only=True)
        except SnapshotError as error:
            move = FileMove(f"The files were left as they are. {error}")
        left = session.info.head
        if not await self._travel(prompt.parent_id, move):
            return None
        self._undone.append((left, bool(move.restored)))
        return prompt, move

    async def redo(self) -> FileMove | None:
        runtime = self._runtime
        self._forget_if_moved()
        if not self._undone:
            raise PlayfiloError("There is nothing to redo.")
        target, files = self._undone[-1]
        move = await runtime.files.prepare(runtime.session, target, restore=files, by_model=False, own_only=True)
        if not await self._travel(target, move):
            return None
        self._undone.pop()
        return move

    async def _travel(self, target: str | None, move: FileMove) -> bool:
        try:
            if agreed := not move.outside_edits or await self._confirm(move.outside_edits):
                await moves.travel(self._runtime, target, move)
            return agreed
        finally:
            self._left_at = self._runtime.session.info.head

    def _forget_if_moved(self) -> None:
        if self._runtime.session.info.head != self._left_at:
            self._undone.clear()


def _last_prompt(store: Store, head: str | None) -> Node | None:
    """After a jump, it lies on the branch that was left."""
    while node := next(graph.ancestors(store, head, kind="user"), None):
        if not (head := as_text(as_object(node.entry.get(JUMP_FIELD)).get("from"))) or not graph.places(store, [head]):
            return node
    return None
