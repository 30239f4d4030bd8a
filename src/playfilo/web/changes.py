"""The changed files of a step, a prompt or a session, or between two nodes, as sections with a list of files each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from playfilo.config import Config
from playfilo.history.jsontext import JsonObject
from playfilo.memory.files import mark_of
from playfilo.store import actions, review, sessions
from playfilo.store.actions import INCARNATE
from playfilo.store.base import Store
from playfilo.travel import ledger
from playfilo.travel.ledger import Interval, Work
from playfilo.web.entries import shown
from playfilo.web.patches import patches
from playfilo.workspace import diff
from playfilo.workspace.diff import Change

_NOT_HERE = "Snapshots of some of these changes are not on this machine, or were deleted."
_OTHERS = "Changed meanwhile by you, another session or another program"
_BY_CAUSE = {"tools": "Changed by this step", "jump": "Changed by the restore", "rewind": "Restored or adopted by you"}
_BY_SCOPE = {"prompt": "Changed for this prompt", "session": "Changed by this session"}


class _Run(NamedTuple):
    change: Change
    span: tuple[int, int]
    """The numbers of its first and last work."""


@dataclass(frozen=True)
class Changes:
    config: Config
    store: Store
    redact: Callable[[JsonObject], JsonObject] = dict
    """Applied to each file."""

    def at(self, node_id: str, scope: str) -> JsonObject:
        """Of the step or the prompt that a node belongs to."""
        if scope == "step":
            intervals = self.intervals(review.snapshot_takers(self.store, [node_id]))
            return self._read([each for each in intervals if each.node == node_id], scope)
        maker = [each.id for each in sessions.holding(self.store, node_id)[:1]]
        turn = next((set(turn) for turn in self.turns(maker) if node_id in turn), set())
        return self._read([each for each in self.intervals(maker) if each.node in turn and is_for_prompt(each)], scope)

    def of_session(self, session_id: str) -> JsonObject:
        return self._read(self.intervals([session_id]), "session")

    def between(self, old_node: str, new_node: str) -> JsonObject:
        ends = mark_of(self.store, old_node).snapshot, mark_of(self.store, new_node).snapshot
        files = self._files([Work(new_node, "others", ends, diff.changes(self.config, *ends))])
        return {"sections": [{"title": "How the files differ, whoever changed them", "files": files}] * bool(files)}

    def turns(self, session_ids: Sequence[str]) -> Iterator[list[str]]:
        """The nodes from each prompt to the next in time, with the branches that jumps left in between."""
        notes = {arrival for kind, _, arrival in actions.moves(self.store) if kind == INCARNATE}
        for session_id in session_ids:
            turn: list[str] = []
            for node_id, kind in review.own_kinds(self.store, session_id):
                if turn and kind == "user" and node_id not in notes:
                    yield turn
                    turn = []
                turn.append(node_id)
            yield from [turn] * bool(turn)

    def intervals(self, session_ids: Sequence[str]) -> list[Interval]:
        return [each for session_id in session_ids for each in ledger.intervals_of(self.store, session_id)]

    def _read(self, intervals: Sequence[Interval], scope: str) -> JsonObject:
        here = ledger.on_this_machine(self.config, intervals)
        return self.sections(
            ledger.read_work(self.config, self.store, here), scope, is_whole=len(here) == len(intervals)
        )

    def sections(self, works: Sequence[Work], scope: str, *, is_whole: bool) -> JsonObject:
        own = [work for work in works if work.cause != "others"]
        title = _BY_CAUSE[own[0].cause] if own and scope == "step" else _BY_SCOPE.get(scope)
        sections: list[JsonObject] = [
            {"title": title, "files": self._files(own)},
            {"title": _OTHERS, "files": self._files([w for w in works if w.cause == "others"]), "others": True},
        ]
        return {"sections": [each for each in sections if each["files"]], "problem": "" if is_whole else _NOT_HERE}

    def _files(self, works: Sequence[Work]) -> list[JsonObject]:
        """A file has one patch, and one more for each time that someone else changed it in between."""
        if not works:
            return []
        whole = 0, len(works) - 1
        overall = set(diff.changes(self.config, works[0].ends[0], works[-1].ends[1]) if works[1:] else ())
        paths, parted = defaultdict(list), set()
        for path, runs in _runs(works).items():
            if runs[1:]:
                parted.add(path)
            for change, span in runs:
                if change.old != change.new:  # Files that share their ends take one git, which also finds renames.
                    paths[whole if change in overall and path not in parted else span].append(path)
        found = []
        for (first, last), some in sorted(paths.items()):
            for file in patches(self.config, (works[first].ends[0], works[last].ends[1]), some):
                steps = list(dict.fromkeys([works[first].node, works[last].node])) * (file["path"] in parted)
                found.append(self._safe(self.redact(file)) | {"steps": steps})
        return sorted(found, key=lambda file: file["path"])

    def _safe(self, file: JsonObject) -> JsonObject:
        """A snapshot that was taken before a key was set may hold it."""
        mask = self.store.redactor.mask
        texts = {key: shown(mask(file[key])) for key in ("path", "patch")}
        return file | texts | {"notes": [shown(mask(note)) for note in file["notes"]]}


def is_for_prompt(done: Interval | Work) -> bool:
    """What a prompt changed is still there to review after the user has undone it."""
    return done.cause != "rewind"


def _runs(works: Sequence[Work]) -> dict[str, list[_Run]]:
    """For each file, the sums of the changes that follow on from each other."""
    found = defaultdict[str, list[_Run]](list)
    for number, work in enumerate(works):
        for change in work.changes:
            runs, old, first = found[change.path], change.old, number
            if runs and runs[-1].change.new == change.old:
                before = runs.pop()
                old, first = before.change.old, before.span[0]
            runs.append(_Run(Change(change.path, old, change.new), (first, number)))
    return found
