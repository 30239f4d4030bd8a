"""Which lines are other versions of a line: those that it replaced, and those that were tried in its place. Pure."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from playfilo.memory.why.lines import Edit, Line

_ALIKE = 0.5
_NEARBY = 100
"""Lines of a large hunk that are compared, on either side of the expected place."""
_COMPARED = 200
"""Bytes of a line."""


class Rival(NamedTuple):
    edit: Edit
    line: Line | None
    """What the edit put in the line's place, if anything."""


def ancestors(line: Line) -> Iterator[Line]:
    """Newest first."""
    while previous := _counterpart(line, line.edit.added, line.edit.removed):
        yield (line := previous)


def rivals(edits: Sequence[Edit], lineage: Sequence[Line]) -> Iterator[Rival]:
    """The other edits that changed a line or an ancestor, or put a line where the oldest of them is. Oldest first."""
    family, own, oldest = set(lineage), {line.edit for line in lineage}, lineage[-1]
    for edit in edits:
        if edit in own:
            continue
        if member := next((line for line in edit.removed if line in family), None):
            heir = _counterpart(member, edit.removed, edit.added)
        elif not (
            _is_at_the_same_place(edit, oldest.edit) and (heir := _counterpart(oldest, oldest.edit.added, edit.added))
        ):
            continue
        if heir:
            family.add(heir)
        yield Rival(edit, heir)


def _is_at_the_same_place(edit: Edit, other: Edit) -> bool:
    if any(beside and beside.edit is other for beside in (edit.above, edit.below)):
        return False  # It came on top of the other, not in its stead.
    is_same_gap = edit.above is other.above or edit.below is other.below
    return bool(edit.added) and (is_same_gap or not set(edit.removed).isdisjoint(other.removed))


def _counterpart(line: Line, own_side: Sequence[Line], other_side: Sequence[Line]) -> Line | None:
    """The most similar line on the other side of a hunk, or else the one at the same place if the sides agree."""
    position = own_side.index(line)
    if len(own_side) == len(other_side) == 1:
        return other_side[0]
    expected = position * len(other_side) // len(own_side)
    nearby = range(max(expected - _NEARBY, 0), min(expected + _NEARBY, len(other_side)))
    matcher = SequenceMatcher(None, b"", line.text.strip()[:_COMPARED], autojunk=False)
    best, best_ratio = None, _ALIKE
    for index in sorted(nearby, key=lambda index: abs(index - expected)):
        matcher.set_seq1(other_side[index].text.strip()[:_COMPARED])
        if matcher.quick_ratio() > best_ratio and (ratio := matcher.ratio()) > best_ratio:
            best, best_ratio = other_side[index], ratio
    if best or not other_side:
        return best
    return other_side[position] if len(own_side) == len(other_side) or len(own_side) == 1 else None
