"""The changed files of a step, a prompt or a session, or between two nodes, as sections with a list of files each."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from playfilo.config import Config
from playfilo.history.jsontext import JsonObject
from playfilo.memory.files import mark_of
from playfilo.store import actions, review, sessions, why
from playfilo.store.actions import INCARNATE
from playfilo.store.base import Store
from playfilo.text import count
from playfilo.travel import ledger
from playfilo.travel.ledger import Interval, Work
from playfilo.web.entries import shown
from playfilo.web.patches import patches
from playfilo.workspace import diff
from playfilo.workspace.diff import Change

_NOT_HERE = "Snapshots of some of these changes are not on this machine, or were deleted."
_OTHERS = "Changed meanwhile by you, another session or another program"
_OWN = {"step": "Changed by this step", "prompt": "Changed for this prompt", "session": "Changed by this session"}


@dataclass(frozen=True)
class Changes:
    config: Config
    store: Store

    def at(self, node_id: str, scope: str) -> JsonObject:
        """Of the step or the prompt that a node belongs to."""
        takers, nodes = review.snapshot_takers(self.store, [node_id]), {node_id}
        if scope == "prompt":
            takers = [each.id for each in sessions.holding(self.store, node_id)[:1]]
            nodes = {each for turn in self._turns(takers) if node_id in turn for each in turn}
        return self._read([each for each in self._intervals(takers) if each.node in nodes], scope)

    def of_session(self, session_id: str) -> JsonObject:
        return self._read(self._intervals([session_id]), "session")

    def between(self, old_node: str, new_node: str) -> JsonObject:
        ends = mark_of(self.store, old_node).snapshot, mark_of(self.store, new_node).snapshot
        files = self._files([Work(new_node, "others", ends, diff.changes(self.config, *ends))])
        return {"sections": [{"title": "How the files differ, whoever changed them", "files": files}] * bool(files)}

    def for_export(self, session_id: str, node_ids: Collection[str]) -> Iterator[tuple[str, JsonObject]]:
        """Only what the steps among these nodes did. Keys are `step:NODE`, `prompt:FIRST NODE` and `session`."""
        takers = review.snapshot_takers(self.store, list(node_ids))
        own = [each for each in self._intervals(takers) if each.node in node_ids and each.cause != "others"]
        here = ledger.on_this_machine(self.config, own)
        starts = [mark for mark in why.marks(self.store, takers) if mark.node in node_ids]
        intervals = ledger.on_this_machine(self.config, list(ledger.with_gaps(here, starts)))
        works = defaultdict(list)
        for work in ledger.without_others(ledger.read_work(self.config, self.store, intervals)):
            works[work.node].append(work)
        missing = {each.node for each in own} - {each.node for each in here}

        groups = [(f"step:{node}", [node]) for node in (*works, *missing)]
        groups += [(f"prompt:{turn[0]}", turn) for turn in self._turns(takers) if turn[0] in node_ids]
        groups.append(("session", [node for node, _ in review.own_kinds(self.store, session_id)] if own else []))
        for key, nodes in groups:
            done = [work for node in nodes for work in works.get(node, ())]
            if done or missing.intersection(nodes):
                yield key, self._json(done, key.partition(":")[0], is_whole=missing.isdisjoint(nodes))

    def _turns(self, session_ids: Sequence[str]) -> Iterator[list[str]]:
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

    def _intervals(self, session_ids: Sequence[str]) -> list[Interval]:
        return [each for session_id in session_ids for each in ledger.intervals_of(self.store, session_id)]

    def _read(self, intervals: Sequence[Interval], scope: str) -> JsonObject:
        here = ledger.on_this_machine(self.config, intervals)
        return self._json(ledger.read_work(self.config, self.store, here), scope, is_whole=len(here) == len(intervals))

    def _json(self, works: Sequence[Work], scope: str, *, is_whole: bool) -> JsonObject:
        own = [work for work in works if work.cause != "others"]
        is_restore = scope == "step" and all(work.cause == "restore" for work in own)
        sections: list[JsonObject] = [
            {"title": "Changed by the restore" if is_restore else _OWN[scope], "files": self._files(own)},
            {"title": _OTHERS, "files": self._files([w for w in works if w.cause == "others"]), "others": True},
        ]
        problems = [] if is_whole else [_NOT_HERE]
        if withheld := sum(work.withheld for work in works):
            problems.append(f"This export leaves out {count(withheld, 'restored file')} that others had written in.")
        return {"sections": [each for each in sections if each["files"]], "problem": " ".join(problems)}

    def _files(self, works: Sequence[Work]) -> list[JsonObject]:
        """A file has one patch, or one for each step if someone else changed it in between."""
        found: list[JsonObject] = []
        summed: set[str] = set()
        if len(works) > 1:
            ends = works[0].ends[0], works[-1].ends[1]
            sums, overall = _sums(works), set(diff.changes(self.config, *ends))
            summed = {change.path for change in sums if change.old == change.new or change in overall}
            found += patches(self.config, ends, [change.path for change in sums if change in overall])
        for work in works:
            paths = {change.path for change in work.changes} - summed
            step = {"node": work.node} if len(works) > 1 else {}
            found += (file | step for file in patches(self.config, work.ends, paths, work.mixed))
        return [self._safe(file) for file in sorted(found, key=lambda file: file["path"])]

    def _safe(self, file: JsonObject) -> JsonObject:
        """A snapshot that was taken before a key was set may hold it."""
        mask = self.store.redactor.mask
        texts = {key: shown(mask(file[key])) for key in ("path", "patch")}
        return file | texts | {"notes": [shown(mask(note)) for note in file["notes"]]}


def _sums(works: Sequence[Work]) -> list[Change]:
    """From first to last, for each file whose changes follow on from each other."""
    chains = defaultdict(list)
    for work in works:
        for change in work.changes:
            chains[change.path].append(change)
    mixed = {path for work in works for path in work.mixed}
    return [
        Change(path, chain[0].old, chain[-1].new)
        for path, chain in chains.items()
        if path not in mixed and all(one.new == other.old for one, other in pairwise(chain))
    ]
