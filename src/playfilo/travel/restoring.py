"""Carrying out a plan so that files and head move together, or not at all, even across a kill."""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from playfilo.history.entries import HEAD_MARKER
from playfilo.session.session import Session
from playfilo.store import snapshots
from playfilo.store.actions import INCARNATE
from playfilo.store.base import Store, StoreError
from playfilo.store.snapshots import Mark, Moment
from playfilo.travel.plan import Plan
from playfilo.travel.recorder import SnapshotRecorder
from playfilo.workspace.workspace import Recovery

T = TypeVar("T")
OnLoop = Callable[[Callable[[], Any]], Any]


class Ticket(NamedTuple):
    """A move about to be made. It goes into the journal, so that the next start can tell whether the head moved."""

    session: str
    head: str | None
    last_action: int
    present: str
    expected: str
    copies: Sequence[Sequence[str]] = ()
    """The private copies of each ignored file that is restored, from before and after."""

    def copy_marks(self) -> list[Mark]:
        moments: tuple[Moment, ...] = ("before write", "after write")
        pairs = (pair for copies in self.copies for pair in zip(copies, moments, strict=True))
        return [Mark(self.session, None, copy, moment) for copy, moment in pairs]


class Restorer:
    def __init__(self, store: Store, recorder: SnapshotRecorder) -> None:
        self._store = store
        self._recorder = recorder
        self._workspace = recorder.workspace

    def move_only_head(self, session: Session, present: str, move_head: Callable[[], None]) -> None:
        ticket = Ticket(session.info.id, session.info.head, snapshots.last_action(self._store), present, present)
        move_head()
        with suppress(StoreError):  # The head has moved, so the move stands, though its ends get no snapshots.
            self._mark_ends(ticket)

    async def restore(self, session: Session, plan: Plan, move_head: Callable[[], None]) -> None:
        info, copies = session.info, [(each.now.id, each.then.id) for each in plan.overwritten]
        ends = plan.evidence.present.id, plan.evidence.target.id
        ticket = Ticket(info.id, info.head, snapshots.last_action(self._store), *ends, copies)
        reader = self._recorder.disk_reader(info.file)

        def arrive(snapshot: str) -> None:
            move_head()
            if session.info.head == info.head:  # Only the files moved.
                self.pin(session, snapshot, "after rewind", always=bool(copies), after=ticket.copy_marks())
            else:
                with suppress(StoreError):
                    self._mark_ends(ticket._replace(expected=snapshot))

        def write_and_arrive(on_loop: OnLoop) -> None:
            with self._workspace.restoring(plan.changes, plan.snapshots, json.dumps(ticket)):
                snapshot = reader.snapshot().id  # Not the target's, where files were left alone.
                on_loop(lambda: arrive(snapshot))

        await to_the_end(write_and_arrive)

    async def write(self, plan: Plan) -> None:
        """With no move of the head. A kill leaves a journal without a ticket, which the next start takes back."""

        def write(_: OnLoop) -> None:
            with self._workspace.restoring(plan.changes, plan.snapshots):
                pass

        await to_the_end(write)

    async def recover(self) -> tuple[Recovery, str | None] | None:
        """Settle a restore that a kill cut short. Unless it stands: what was done, and the node that it left."""

        def recover(on_loop: OnLoop) -> Recovery | None:
            return self._workspace.recover(lambda text: on_loop(lambda: self._mark_ends(Ticket(*json.loads(text)))))

        if not (recovery := await to_the_end(recover)):
            return None
        return (recovery, Ticket(*json.loads(recovery.ticket)).head if recovery.ticket else None)

    def pin(
        self, session: Session, snapshot: str, moment: Moment, *, always: bool, after: Sequence[Mark] = ()
    ) -> str | None:
        """A node that has these files: the head, which moves on to a hidden entry if it had others, or `always`."""
        if always or snapshots.at(self._store, session.info.head) != snapshot:
            update = session.begin_update()
            update.append("custom", customType=HEAD_MARKER)
            session.apply(update, strict=True)
        self._recorder.mark(*after, Mark(session.info.id, session.info.head, snapshot, moment))
        return session.info.head

    def _mark_ends(self, ticket: Ticket) -> bool:
        """Whether the head has made the ticket's move. If so, both its ends get their files."""
        if not (move := snapshots.move_from(self._store, ticket.head, ticket.last_action)):
            return False
        kind, left, arrival = move
        self._recorder.mark(
            Mark(ticket.session, left, ticket.present, "idle"),
            *ticket.copy_marks(),
            Mark(ticket.session, arrival, ticket.expected, "after jump" if kind == INCARNATE else "after rewind"),
        )
        return True


async def to_the_end(work: Callable[[OnLoop], T]) -> T:
    """Run work in a thread, with a way to call back on the event loop. However many aborts come, they wait for it."""
    loop = asyncio.get_running_loop()

    async def call(function: Callable[[], Any]) -> Any:
        return function()

    running = loop.run_in_executor(None, work, lambda f: asyncio.run_coroutine_threadsafe(call(f), loop).result())
    try:
        return await asyncio.shield(running)
    finally:
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])
