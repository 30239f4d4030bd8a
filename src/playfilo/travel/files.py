"""What the loop and a move ask about the project's files.

A restore takes four steps: `timeline.py` and `evidence.py` gather the facts, `plan.py` decides, `restoring.py` moves
files and head together, and `wording.py` says what happened.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.memory.files import mark_of, require_project
from playfilo.session.services import SessionServices
from playfilo.session.session import Session
from playfilo.store.snapshots import BY_TOOLS, Mark, Moment, StoredMark
from playfilo.travel.batch import Batch
from playfilo.travel.comparing import Comparison
from playfilo.travel.evidence import gather
from playfilo.travel.plan import Evidence, Plan, plan_restore
from playfilo.travel.recorder import Label, SnapshotRecorder
from playfilo.travel.restoring import Restorer
from playfilo.travel.timeline import read_timeline, time_of
from playfilo.travel.wording import Wording
from playfilo.workspace.diff import Change, FileDiff
from playfilo.workspace.merge import merge
from playfilo.workspace.snapshot import SnapshotError
from playfilo.workspace.workspace import Workspace

DIFFERENCES = "playfilo-files-differ"
"""The `customType` of the entry that tells the model which files are not as it remembers."""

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
    def __init__(self, services: SessionServices, workspace: Workspace | None = None) -> None:
        """`workspace` is a task's own copy of the project."""
        self._services = services
        self._recorder = SnapshotRecorder(services, workspace)
        self._workspace = self._recorder.workspace
        self._restorer = Restorer(services.store, self._recorder)
        self._wording = Wording(self._workspace.from_cwd)
        self._batch: Batch | None = None
        self._told: Session | None = None
        """The session whose model knows how the files differ from its context, until the user moves either."""

    async def start(self) -> None:
        """The agent has opened. Settles a restore that a crash cut short."""
        if not (self._services.persistent and self._workspace.has_unsettled_restore):
            return
        try:
            if recovered := await self._restorer.recover():
                self._services.warn(self._wording.recovered(*recovered))
        except PlayfiloError as error:
            self._services.warn(f"A restore of this project's files was cut short, and cannot be settled now. {error}")

    async def settled(self) -> None:
        """Wait for the snapshots under way, so that an edit made after this counts as later."""
        await self._recorder.settled()

    async def close(self) -> None:
        await self._recorder.settled()

    # For the loop.

    async def tell_differences(self, session: Session) -> None:
        """Before a prompt. After a resume, a fork or a rewind, adds an entry that names the files that differ."""
        if session is self._told:
            return
        present, differing = await self._differences_from_context(session)
        self._told = session
        if differing:
            update, text = session.begin_update(), self._wording.differences(differing)
            note = update.append("custom_message", customType=DIFFERENCES, content=text, display=False)
            session.apply(update)
            self._recorder.mark(Mark(session.info.id, note.id, present, "idle"))

    def prompt_started(self, session: Session) -> None:
        """The user's messages are at the head. The request does not wait for their snapshot."""
        if self._recorder.enabled:
            messages = takewhile(lambda node: node.kind == "user", reversed(session.path))
            self._recorder.take(session, *((node.id, "idle") for node in messages))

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
            async with batch.writing(None) if writes else nullcontext():
                yield
        finally:
            self._batch = None
            await batch.end()

    def writing(self, file: Path | None = None) -> AbstractAsyncContextManager[bool]:
        """Around the run of one tool that may write, once nothing is left to ask. `file` is all that it changes.

        It gives whether that file has private copies, in which case its old text must stay out of the history.
        """
        return self._batch.writing(file) if self._batch else nullcontext(False)

    def waiting(self) -> AbstractAsyncContextManager[None]:
        """Around a wait for the user, whose edits meanwhile are their own. It is free until a tool has written."""
        return self._batch.waiting() if self._batch else nullcontext()

    # For a move.

    async def prepare(
        self, session: Session, target: str | None, *, restore: bool, by_model: bool, own_only: bool = False
    ) -> FileMove:
        """Raises `PlayfiloError` if the files cannot go there. `own_only` spares files that only others changed."""
        if not by_model:
            self._told = None
        if not restore:
            return await self._keep(session, target) if by_model else FileMove("The files were left as they are.")
        await self.start()
        present = await self._present(session, (None, "idle"))
        ours = _BY_THE_MODEL if by_model else (*_BY_THE_MODEL, "after rewind")
        plan = plan_restore(await self._evidence(session, present, target, ours), own_only=own_only)
        if plan.theirs and by_model:
            raise SnapshotError(self._wording.refusal(plan))
        way_back = None if by_model else self._restorer.pin(session, present, "idle", always=bool(plan.overwritten))
        summary = self._wording.restored(plan, way_back, self._workspace.git_refusal)
        restored = self._nearby(change.path for change in plan.changes)
        return FileMove(summary, restored, self._nearby(plan.theirs), way_back, present, plan)

    async def carry_out(self, session: Session, move: FileMove, move_head: Callable[[], None]) -> None:
        """Files and head move together, or not at all. `move_head` commits strictly, and logs a jump or a rewind."""
        if move._plan and move._plan.changes:
            await self._restorer.restore(session, move._plan, move_head)
        elif move._present:
            self._restorer.move_only_head(session, move._present, move_head)
        else:
            move_head()

    async def diff(self, session: Session, node: str, other: str | None) -> list[FileDiff]:
        """From one node's files to another's, or to the present."""
        await self._recorder.settled()
        if other:
            comparison = Comparison.between(self._services.config, self._services.store, node, other)
        else:
            comparison = self._since(session, mark_of(self._services.store, node), await self._present(session))
        return await asyncio.to_thread(comparison.diffs)

    async def differing(self, session: Session) -> tuple[str, ...]:
        """The files that are not as the session's context remembers them. None, where snapshots cannot tell."""
        return self._nearby(change.path for change in (await self._differences_from_context(session))[1])

    # For tasks.

    async def snapshot(self, session: Session) -> str:
        """Of the files as they are now."""
        return await self._present(session)

    async def prepare_merge(self, session: Session, base: str, theirs: str) -> FileMove:
        """To take on what changed between two snapshots. Raises `MergeConflict`."""
        await self.start()
        present = await self._present(session)
        found = await asyncio.to_thread(merge, self._services.config, self._workspace.root, base, theirs, present)
        plan = Plan(Evidence(found.present, found.result, found.changes), tuple(found.changes), {}, (), ())
        changed = self._nearby(change.path for change in found.changes)
        return FileMove(self._wording.merged(found.changes), changed, _present=present, _plan=plan)

    def as_users_move(self, session: Session, move: FileMove) -> FileMove:
        """Before the user's merge is carried out: the head gets the files as they are, to come back to."""
        assert move._present
        self._told = None
        return replace(move, way_back=self._restorer.pin(session, move._present, "idle", always=False))

    async def write(self, move: FileMove) -> None:
        """A merge inside a tool's call, whose batch takes the snapshots."""
        if move._plan and move._plan.changes:
            await self._restorer.write(move._plan)

    async def _evidence(self, session: Session, present: str, node_id: str | None, ours: Sequence[Moment]) -> Evidence:
        store = self._services.store
        target = mark_of(store, node_id)
        require_project(self._services.config, store, self._services.project, target, present)
        return await asyncio.to_thread(
            gather,
            self._workspace,
            present,
            target.snapshot,
            target_time=time_of(store, target),
            timeline=read_timeline(store, session.info.id, target, present),
            ours=ours,
            copy_now=self._recorder.disk_reader(session.info.file).copy,
        )

    async def _keep(self, session: Session, target: str | None) -> FileMove:
        present = evidence = None
        with suppress(SnapshotError, OSError):
            present = await self._present(session, (None, "idle"))
            evidence = await self._evidence(session, present, target, _BY_THE_MODEL)
        return FileMove(self._wording.kept(evidence), _present=present)

    async def _differences_from_context(self, session: Session) -> tuple[str | None, list[Change]]:
        # Not the head, which after a restore of the files alone is a hidden entry that has the new ones.
        last_seen = next((node for node in reversed(session.path) if node.message), None)
        with suppress(PlayfiloError):
            if last_seen and self._recorder.enabled:
                remembered = mark_of(self._services.store, last_seen.id)
                present = await self._present(session)
                return present, await asyncio.to_thread(self._since(session, remembered, present).changes)
        return None, []

    def _since(self, session: Session, old: StoredMark, present: str) -> Comparison:
        reader = self._recorder.disk_reader(session.info.file)
        return Comparison.since(self._services, old, present, reader)

    async def _present(self, session: Session, *labels: Label) -> str:
        if not self._recorder.enabled:
            reason = "snapshots.enabled" if self._services.persistent else "--no-session"
            raise SnapshotError(f"Snapshots of the files are off ({reason}).")
        present = await self._recorder.take(session, *labels)
        if isinstance(present, SnapshotError):
            raise present
        return present.id

    def _nearby(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self._workspace.from_cwd, paths))
