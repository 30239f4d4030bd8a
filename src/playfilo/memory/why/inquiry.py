"""One question's work: replaying files, and turning the revision that wrote a line into a credit."""

from collections.abc import Collection, Sequence
from functools import cache, partial
from pathlib import Path

from playfilo.config import Config
from playfilo.history.messages import AssistantMessage
from playfilo.history.nodes import Node
from playfilo.memory.view import View
from playfilo.memory.why.answers import Basis, Credit
from playfilo.memory.why.lines import Line, Replay
from playfilo.memory.why.matches import EditCall, Match, edit_calls, encoded, is_for, matches
from playfilo.memory.why.revisions import Cause, Record, Revision
from playfilo.memory.why.steps import StepReader
from playfilo.store import forgotten, why
from playfilo.workspace.blame import compare

_WHY_UNKNOWN: dict[Cause, Basis] = {
    "found": "before history",
    "skipped": "no snapshots",
    "unfinished": "unfinished step",
    "restore": "brought in",
    "tools": "brought in",
}


class Inquiry:
    def __init__(self, config: Config, view: View, root: Path) -> None:
        self._store, self._root = view.store, root
        self._sessions = why.project_sessions(view.store, view.project, view.session_id)
        marks = why.marks(view.store, self._sessions)
        self._times = why.times(view.store, list({mark.node for mark in marks if mark.node}))
        self.record = Record(config, marks, self._times)
        self.steps = StepReader(view)
        self.compare = partial(compare, config)
        self.credit = cache(self._credit)
        forgotten.refresh(view.store)

    def replay(self, *paths: str) -> Replay:
        replay = Replay(self.steps.source_of, self.compare)
        for revision in self.record.revisions(*paths):
            replay.apply(revision)
        return replay

    def present(self, path: str, content: bytes) -> tuple[Replay, Sequence[Line]]:
        """A file's history, and its lines as they are on disk."""
        now = self.record.present(self._root, path, content)
        replay = self.replay(path, now.renamed_from or path)
        # With no snapshot from here, as in a new clone, the file may be at any version.
        closest = replay.closest(now.whole or ()) if now.cause in ("found", "skipped") else []
        return replay, replay.apply(now, closest[-1].lines if closest and not now.renamed_from else None)

    def text(self, line: Line) -> str:
        """A snapshot that was taken before a key was set may hold it, and so may the file on disk."""
        return self._store.redactor.mask(line.text.decode("utf-8-sig", "replace"))

    def is_recorded(self, line: Line) -> bool:
        """Whether snapshots show that a model wrote it."""
        revision = line.edit.revision
        return revision.cause == "tools" and not self.steps.only_fetched(revision)

    def edit_calls(self, paths: Collection[str], lines: Collection[Line]) -> list[EditCall]:
        """Those that could explain these lines. A step with snapshots at both ends has had its say."""
        is_skipped = any(line.edit.revision.cause == "skipped" for line in lines)
        return edit_calls(self._store, self._sessions, paths, but=() if is_skipped else self.record.replies)

    def matched(self, edits: Sequence[EditCall], paths: Collection[str], lines: Sequence[Line]) -> dict[Line, Match]:
        """The best guess for each of a file's lines that has one, and that snapshots give to no model."""
        own = [edit for edit in edits if any(is_for(edit, self._root, path) for path in paths)]
        found = matches(self.steps, own, [line.text for line in lines])
        return {
            lines[position]: match
            for position, candidates in found.items()
            for match in candidates
            if self._is_possible(match, lines[position])
        }

    def credit_of(self, line: Line, match: Match | None) -> Credit:
        if match:
            return self._models("match", match.edit.session.id, match.edit.reply, match.result.id)
        return self.credit(line.edit.revision)

    def seen_at(self, revision: Revision) -> int | None:
        return self._times.get(revision.mark.node or "") if revision.mark else None

    def _credit(self, revision: Revision) -> Credit:
        if revision.cause == "outside":
            return Credit(author="user", basis="record", time=self.seen_at(revision))
        if revision.cause != "tools" or self.steps.only_fetched(revision):
            return Credit(author="unknown", basis=_WHY_UNKNOWN[revision.cause], time=self.seen_at(revision))
        step = self.steps.step_of(revision)
        return self._models("record", step.session, self.steps.node(step.reply), step.end or step.reply)

    def _models(self, basis: Basis, session: str, reply: Node, node: str) -> Credit:
        prompt, message = self.steps.prompt(reply.id), reply.message
        names = (message.provider, message.model) if isinstance(message, AssistantMessage) else ()
        return Credit(
            author="model",
            basis=basis,
            node=node,
            session=session,
            prompt=prompt.message.text if prompt and prompt.message else None,
            prompt_node=prompt.id if prompt else None,
            model="/".join(filter(None, names)) or None,
            time=reply.timestamp,
        )

    def _is_possible(self, match: Match, line: Line) -> bool:
        """Snapshots outrank a match wherever they contradict it."""
        revision, reply = line.edit.revision, match.edit.reply
        if self.is_recorded(line) or reply.timestamp > (self.seen_at(revision) or reply.timestamp):
            return False
        if reply.id in self.record.replies and revision.cause != "skipped":
            return False
        if match.is_fragment and revision.cause == "outside":
            return any(old in gone.text for old in encoded(match.edit.written.replaced) for gone in line.edit.removed)
        return True
