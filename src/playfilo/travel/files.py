"""What the loop and a move ask about the project's files."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from playfilo.errors import PlayfiloError
from playfilo.history.entries import HEAD_MARKER
from playfilo.history.nodes import short
from playfilo.memory.files import snapshot_of, trails
from playfilo.session.services import SessionServices
from playfilo.session.session import Session
from playfilo.store import snapshots
from playfilo.store.actions import INCARNATE
from playfilo.store.base import StoreError
from playfilo.store.snapshots import BY_TOOLS, Mark, Moment
from playfilo.text import count
from playfilo.travel.batch import Batch
from playfilo.travel.recorder import SnapshotRecorder
from playfilo.workspace.diff import Change, FileDiff, changes, diffs
from playfilo.workspace.restore import Plan
from playfilo.workspace.snapshot import SnapshotError
from playfilo.workspace.workspace import listing

T = TypeVar("T")
OnLoop = Callable[[Callable[[], Any]], Any]

_MAX_NAMES = 30
_BY_THE_MODEL: tuple[Moment, ...] = (*BY_TOOLS, "after jump")


@dataclass(frozen=True)
class FileMove:
    summary: str
    """For the jump's note, or for the user after a rewind."""
    restored: tuple[str, ...] = ()
    """Like all paths here, relative to the working folder."""
    outside_edits: tuple[str, ...] = ()
    """Those of them that lose a change made outside this session."""
    way_back: str | None = None
    """After the user's restore: the node that has the files as they were."""
    _present: str | None = None
    _plan: Plan | None = None


class Files:
    def __init__(self, services: SessionServices) -> None:
        self._services = services
        self._recorder = SnapshotRecorder(services)
        self._workspace = self._recorder.workspace
        self._batch: Batch | None = None

    async def start(self) -> None:
        """The agent has opened. Settles a restore that a crash cut short."""
        if not (self._services.persistent and self._workspace.has_unsettled_restore):
            return
        try:
            undone = await _in_thread(lambda on_loop: self._workspace.recover(lambda t: on_loop(lambda: self._land(t))))
        except PlayfiloError as error:
            self._services.warn(f"A restore of this project's files was cut short, and cannot be settled now. {error}")
            return
        if undone:
            kept = f" Edited since, and so left alone: {self._names(undone.edited_since)}." * bool(undone.edited_since)
            self._services.warn(f"A restore was cut short, so the files are back as they were before it.{kept}")

    def prompt_started(self, session: Session) -> None:
        """The user's messages are at the head. The request does not wait for their snapshot."""
        if self._recorder.enabled:
            messages = [node.id for node in takewhile(lambda node: node.kind == "user", reversed(session.path))]
            self._recorder.take(session, *((message, "idle") for message in messages or [None]))

    @asynccontextmanager
    async def batch(self, session: Session, *, writes: bool = False) -> AsyncIterator[None]:
        """Around the calls of one reply. The reply is the head before, and the last result after.

        `writes` is for a host that cannot use `writing`: all that changes in the block is then the model's.
        """
        if not self._recorder.enabled:
            yield
            return
        self._batch = batch = Batch(self._recorder, session)
        try:
            if writes:
                await batch.open_span()
            yield
        finally:
            self._batch = None
            await batch.end()

    @asynccontextmanager
    async def writing(self, file: Path | None = None) -> AsyncIterator[None]:
        """Around the run of one tool that may write, once nothing is left to ask. `file` is all that it changes."""
        if not (batch := self._batch):
            yield
            return
        await batch.open_span()
        batch.is_writing = True
        try:
            yield
        finally:
            batch.is_writing = False

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Around a wait for the user, whose edits meanwhile are their own. It is free until a tool has written."""
        if batch := self._batch:
            await batch.close_span()
        try:
            yield
        finally:
            if batch and batch.is_writing:  # The tool itself has asked.
                await batch.open_span()

    async def settled(self) -> None:
        """Wait for the snapshots under way, so that an edit made after this counts as later."""
        await self._recorder.settled()

    async def prepare(
        self, session: Session, target: str | None, *, restore: bool, by_model: bool, own_only: bool = False
    ) -> FileMove:
        """Raises `PlayfiloError` if the files cannot go there. `own_only` spares files that only others changed."""
        if not restore:
            return await self._keep(session, target) if by_model else FileMove("The files were left as they are.")
        await self.start()
        present = await self._present(session)
        plan = await asyncio.to_thread(self._workspace.plan, present, snapshot_of(self._services.store, target))
        # The store belongs to this thread, and the timeline has a few short rows for each reply.
        timeline = list(snapshots.timeline(self._services.store, session.info.id)) if plan.changes else []
        ours = _BY_THE_MODEL if by_model else (*_BY_THE_MODEL, "after rewind")
        found = await asyncio.to_thread(trails, self._services.config, timeline, plan.changes, ours)
        if own_only:
            plan = replace(plan, changes=tuple(change for change in plan.changes if found[change.path].ours))
        paths = [change.path for change in plan.changes]
        theirs = [path for path in paths if found[path].theirs]
        if theirs and by_model:
            raise SnapshotError(
                "Restoring would revert changes that the user or another session made, outside your tool calls: "
                f"{self._names(theirs)}. Jump with files: keep and undo your own edits by hand, or ask the user."
            )
        way_back = None if by_model else self._pin(session, present)
        summary = self._describe(plan, theirs, way_back)
        return FileMove(summary, self._nearby(paths), self._nearby(theirs), way_back, present, plan)

    async def carry_out(self, session: Session, move: FileMove, move_head: Callable[[], None]) -> None:
        """Files and head move together, or not at all. `move_head` commits strictly, and logs a jump or a rewind."""
        if move._present is None:
            move_head()
            return
        plan, info = move._plan, session.info
        expected = plan.target if plan and plan.changes else move._present
        ticket = json.dumps([info.id, info.head, snapshots.last_action(self._services.store), move._present, expected])

        def land(snapshot: str | None = None) -> None:
            with suppress(StoreError):  # The head has moved, so the move stands, though its ends get no snapshots.
                self._land(ticket, snapshot)

        if not (plan and plan.changes):
            move_head()
            land()
            return
        take_snapshot = self._recorder.take_snapshot(info.file)

        def arrive(snapshot: str) -> None:
            move_head()
            if session.info.head == info.head:  # Only the files moved.
                self._pin(session, snapshot, "after rewind")
            else:
                land(snapshot)

        def travel(on_loop: OnLoop) -> None:
            with self._workspace.restoring(plan, ticket):
                snapshot = take_snapshot().id  # Not the target's, where files were left alone.
                on_loop(lambda: arrive(snapshot))

        await _in_thread(travel)

    async def diff(self, session: Session, node: str, other: str | None) -> list[FileDiff]:
        """From one node's files to another's, or to the present."""
        await self._recorder.settled()
        old = snapshot_of(self._services.store, node)
        new = snapshot_of(self._services.store, other) if other else await self._present(session)
        return await asyncio.to_thread(diffs, self._services.config, old, new)

    async def close(self) -> None:
        await self._recorder.settled()

    async def _present(self, session: Session) -> str:
        if not self._recorder.enabled:
            reason = "snapshots.enabled" if self._services.persistent else "--no-session"
            raise SnapshotError(f"Snapshots of the files are off ({reason}).")
        present = await self._recorder.take(session, (None, "idle"))
        if isinstance(present, SnapshotError):
            raise present
        return present

    async def _keep(self, session: Session, target: str | None) -> FileMove:
        kept, present = "The jump did not change the files.", None
        try:
            present = await self._present(session)
            differing = await asyncio.to_thread(
                changes, self._services.config, snapshot_of(self._services.store, target), present
            )
        except SnapshotError:
            summary = f"{kept} They may differ from what you remember here, so read before you edit."
        else:
            summary = f"{kept} They are as you remember them here."
            if differing:
                summary = f"{kept} Since the point you remember, these were {self._by_kind(differing)}."
        return FileMove(summary, _present=present)

    def _land(self, ticket: str, snapshot: str | None = None) -> bool:
        """Whether the head has made the move that the ticket describes. If so, both its ends get their files."""
        session_id, head, last_action, present, expected = json.loads(ticket)
        if not (move := snapshots.move_from(self._services.store, head, last_action)):
            return False
        kind, left, arrival = move
        moment: Moment = "after jump" if kind == INCARNATE else "after rewind"
        self._recorder.mark(
            Mark(session_id, left, present, "idle"), Mark(session_id, arrival, snapshot or expected, moment)
        )
        return True

    def _pin(self, session: Session, snapshot: str, moment: Moment = "idle") -> str | None:
        """A node that has these files: the head, which moves on to a hidden entry if it had others."""
        if snapshots.at(self._services.store, session.info.head) != snapshot:
            update = session.begin_update()
            update.append("custom", customType=HEAD_MARKER)
            session.apply(update, strict=True)
        self._recorder.mark(Mark(session.info.id, session.info.head, snapshot, moment))
        return session.info.head

    def _describe(self, plan: Plan, theirs: Sequence[str], way_back: str | None) -> str:
        lines = ["No file had to be restored."]
        if plan.changes:
            lines = [f"Restored {count(len(plan.changes), 'file')}: {self._by_kind(plan.changes)}."]
        if plan.left_alone:
            lines.append(f"Left alone, as snapshots do not cover them: {self._names(plan.left_alone)}.")
        if theirs:
            lines.append(f"That reverted edits made outside this session, in {self._names(theirs)}.")
        if plan.changes and way_back:
            lines.append(f"To get the files back: playfilo rewind {short(way_back)} --files-only")
        elif plan.changes:
            lines.append("To get the files back as you left them, jump to the node you came from with files: restore.")
        return "\n".join(lines)

    def _by_kind(self, found: Sequence[Change]) -> str:
        kinds = {
            kind: [change.path for change in found if change.kind == kind] for kind in ("modified", "added", "deleted")
        }
        return "; ".join(f"{kind} {self._names(paths)}" for kind, paths in kinds.items() if paths)

    def _names(self, paths: Sequence[str]) -> str:
        return listing(self._nearby(paths), _MAX_NAMES)

    def _nearby(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self._workspace.from_cwd, paths))


async def _in_thread(work: Callable[[OnLoop], T]) -> T:
    """Run work that must not stop half way: an abort waits for it. It gets a way to call back on the event loop."""
    loop = asyncio.get_running_loop()

    async def call(function: Callable[[], Any]) -> Any:
        return function()

    running = loop.run_in_executor(None, work, lambda f: asyncio.run_coroutine_threadsafe(call(f), loop).result())
    try:
        return await asyncio.shield(running)
    finally:
        await asyncio.wait([running])
