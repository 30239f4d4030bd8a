"""Taking back the last prompt with the file changes that it made, and putting it back. No run may be under way."""

from collections.abc import Awaitable, Callable, Sequence

from playfilo.errors import PlayfiloError
from playfilo.history.entries import as_object, as_text
from playfilo.history.nodes import Node
from playfilo.history.notes import JUMP_FIELD
from playfilo.history.settings import Settings
from playfilo.session.session import Session
from playfilo.store import graph
from playfilo.store.base import Store
from playfilo.travel.files import FileMove, Files
from playfilo.travel.moves import move_head
from playfilo.workspace.snapshot import SnapshotError

STEER_FIELD = "playfiloSteer"
"""True on the entry of a user message that joined a run, rather than starting one."""

Confirm = Callable[[Sequence[str]], Awaitable[bool]]
"""Asked only if files would lose edits made outside the session. Files that the session never touched are spared."""


class UndoStack:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._undone: list[tuple[str | None, bool]] = []
        """Each head that was left, and whether files moved."""
        self._left_at: str | None = None

    async def undo(self, session: Session, settings: Settings, confirm: Confirm) -> tuple[Node, FileMove] | None:
        """The prompt that was taken back, and what became of the files. `None` if the user declined."""
        self._forget_if_moved(session)
        session.require_store()
        if not (prompt := _last_prompt(session.services.store, session.info.head)):
            raise PlayfiloError("There is no prompt to undo.")
        try:
            # The prompt's own files, since the user may have edited some after the reply before it.
            move = await self._files.prepare(session, prompt.id, restore=True, by_model=False, own_only=True)
        except SnapshotError as error:
            move = FileMove(f"The files were left as they are. {error}")
        left = session.info.head
        if not await self._travel(session, settings, confirm, prompt.parent_id, move):
            return None
        self._undone.append((left, bool(move.restored)))
        return prompt, move

    async def redo(self, session: Session, settings: Settings, confirm: Confirm) -> FileMove | None:
        self._forget_if_moved(session)
        if not self._undone:
            raise PlayfiloError("There is nothing to redo.")
        target, restore = self._undone[-1]
        move = await self._files.prepare(session, target, restore=restore, by_model=False, own_only=True)
        if not await self._travel(session, settings, confirm, target, move):
            return None
        self._undone.pop()
        return move

    async def _travel(
        self, session: Session, settings: Settings, confirm: Confirm, target: str | None, move: FileMove
    ) -> bool:
        try:
            if agreed := not move.outside_edits or await confirm(move.outside_edits):
                await self._files.carry_out(session, move, lambda: move_head(session, settings, target))
            return agreed
        finally:
            self._left_at = session.info.head

    def _forget_if_moved(self, session: Session) -> None:
        if session.info.head != self._left_at:
            self._undone.clear()


def _last_prompt(store: Store, head: str | None) -> Node | None:
    """The message that started the last run. After a jump, it lies on the branch that was left."""
    while node := next(graph.ancestors(store, head, kind="user"), None):
        left = as_text(as_object(node.entry.get(JUMP_FIELD)).get("from"))
        if node.entry.get(STEER_FIELD) is True:
            head = node.parent_id
        elif left and graph.places(store, [left]):
            head = left
        else:
            return node
    return None
