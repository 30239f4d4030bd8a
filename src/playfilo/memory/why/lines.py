"""Replaying a file's revisions, so that each line keeps its identity from the one that wrote it. Pure."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from playfilo.memory.why.revisions import Revision
from playfilo.memory.why.texts import common_runs, weight
from playfilo.workspace.blame import Hunk

_TELLING = 20
"""Letters and digits. Fewer may have been typed again by chance; git draws the same limit for lines that moved."""


@dataclass(eq=False, slots=True)
class Line:
    text: bytes
    edit: "Edit"
    position: int
    """In `edit.added`."""


@dataclass(eq=False, slots=True)
class Edit:
    """One hunk of a revision."""

    revision: Revision
    above: Line | None
    below: Line | None
    removed: Sequence[Line]
    added: list[Line] = field(default_factory=list)


class Source(NamedTuple):
    """Where a revision may have fetched lines that were written before."""

    is_certain: bool = False
    """Whether it was a restore or an adoption, which write nothing of their own."""
    sessions: Collection[str] = ()
    """Those that it adopted."""
    up_to: float = float("inf")
    """The `seq` of the snapshot that it restored."""

    def rank(self, revision: Revision) -> tuple[bool, bool]:
        mark = revision.mark
        return (mark.session in self.sessions, mark.seq <= self.up_to) if mark else (False, False)


class State(NamedTuple):
    revision: Revision
    lines: Sequence[Line]


class Replay:
    def __init__(
        self,
        source_of: Callable[[Revision], Source | None],
        compare: Callable[[Sequence[bytes], Sequence[bytes]], Sequence[Hunk]],
    ) -> None:
        """`source_of` gives `None` for a step that wrote all that it changed. It is asked only where that matters."""
        self.states: list[State] = []
        self.edits: list[Edit] = []
        self.undone: set[Line] = set()
        """The lines that went when an earlier version of the whole file came back."""
        self._source_of, self._compare = source_of, compare
        self._latest: dict[tuple[str, str], Sequence[Line]] = {}
        self._by_blob: dict[str | None, list[State]] = defaultdict(list)
        self._by_text: dict[bytes, list[Line]] = defaultdict(list)

    def apply(self, revision: Revision, base: Sequence[Line] | None = None) -> Sequence[Line]:
        """The file's lines after the revision. `base` is by default what its work tree had before."""
        may_be_put_back = base is None
        base = self._base(revision) if base is None else base
        hunks = revision.hunks if revision.whole is None else self._compare([x.text for x in base], revision.whole)
        earlier = self._by_blob[revision.blob]
        if may_be_put_back and hunks and (earlier or not revision.blob) and (source := self._source_of(revision)):
            lines = max(reversed(earlier), key=lambda state: source.rank(state.revision)).lines if earlier else ()
            self.undone.update(line for start, count, _ in hunks for line in base[start : start + count])
        else:
            lines = self._patched(revision, base, hunks)
        state = State(revision, lines)
        self.states.append(state)
        earlier.append(state)
        self._latest[revision.tree, revision.path] = lines
        return lines

    def closest(self, texts: Sequence[bytes]) -> list[State]:
        """The states that differ least from these lines, oldest first."""
        wanted = set(texts)
        scores = [2 * len(wanted.intersection([x.text for x in lines])) - len(lines) for _, lines in self.states]
        best = max(scores, default=0)
        return [state for state, score in zip(self.states, scores, strict=True) if score == best]

    def _base(self, revision: Revision) -> Sequence[Line]:
        if revision.cause not in ("found", "skipped") or revision.renamed_from:
            return self._latest.get((revision.tree, revision.renamed_from or revision.path), ())
        # Nothing says what it was made from, so take the last that was seen of the file anywhere.
        return next((lines for each, lines in reversed(self.states) if lines and each.path == revision.path), ())

    def _patched(self, revision: Revision, base: Sequence[Line], hunks: Sequence[Hunk]) -> Sequence[Line]:
        is_familiar = any(text in self._by_text and weight(text) for hunk in hunks for text in hunk.added)
        source = self._source_of(revision) if is_familiar else None
        taken, moved = set(base) if source else set(), _moved(base, hunks) if is_familiar else {}
        kept, first_edit, done = set(moved.values()), len(self.edits), 0
        lines: list[Line] = []
        for start, count, texts in hunks:
            lines += base[done:start]
            done = start + count
            removed = [line for line in base[start:done] if line not in kept]
            self.edits.append(edit := Edit(revision, _at(base, start - 1), _at(base, done), removed))
            fetched = self._fetch(texts, revision, source, taken) if source else [None] * len(texts)
            for index, text in enumerate(texts):
                if not (line := moved.get((start, index)) or fetched[index]):
                    edit.added.append(line := Line(text, edit, len(edit.added)))
                lines.append(line)
        for edit in self.edits[first_edit:]:
            for line in edit.added:
                self._by_text[line.text].append(line)
        lines += base[done:]
        return lines

    def _fetch(self, texts: Sequence[bytes], revision: Revision, source: Source, taken: set[Line]) -> list[Line | None]:
        """For each text the line that it already was elsewhere, as after a merge. `taken` gains them."""
        found: list[Line | None] = [None] * len(texts)

        def take(index: int, candidates: Sequence[Line | None]) -> None:
            free = [line for line in candidates if line and line.text == texts[index] and line not in taken]
            if free and not found[index]:
                found[index] = best = max(reversed(free), key=lambda line: source.rank(line.edit.revision))
                taken.add(best)

        # A blank line or a bracket could be anyone's, so it goes only with the line that it was written next to.
        for index, text in enumerate(texts):
            take(index, [_neighbour(_at(found, index - 1), 1)])
            take(index, self._by_text.get(text, ()) if weight(text) else ())
        for index in reversed(range(len(texts))):
            take(index, [_neighbour(_at(found, index + 1), -1)])
        for index, text in enumerate(texts) if source.sessions else ():
            take(index, [line for line in self._by_text.get(text, ()) if source.rank(line.edit.revision)[0]])
        if source.is_certain:
            return found
        runs = (list(run) for _, run in groupby(found, bool))
        return [line for run in runs for line in (run if _is_no_accident(run, revision) else [None] * len(run))]


def _is_no_accident(run: Sequence[Line | None], revision: Revision) -> bool:
    lines = [line for line in run if line]
    is_from_elsewhere = any(line.edit.revision.tree != revision.tree for line in lines)
    return is_from_elsewhere or sum(weight(line.text) for line in lines) >= _TELLING


def _moved(base: Sequence[Line], hunks: Sequence[Hunk]) -> dict[tuple[int, int], Line]:
    """The lines that one hunk removed and another added, by that hunk's start and their position in it."""
    removed = [line for start, count, _ in hunks for line in base[start : start + count]]
    added = [text for hunk in hunks for text in hunk.added]
    places = [(hunk.start, index) for hunk in hunks for index in range(len(hunk.added))]
    runs = common_runs(added, [line.text for line in removed])
    telling = (run for run in runs if sum(weight(added[new]) for new, _ in run) >= _TELLING)
    return {places[new]: removed[old] for run in telling for new, old in run}


def _neighbour(line: Line | None, offset: int) -> Line | None:
    return _at(line.edit.added, line.position + offset) if line else None


def _at(lines: Sequence[Line | None], index: int) -> Line | None:
    return lines[index] if 0 <= index < len(lines) else None
