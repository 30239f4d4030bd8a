"""Finding the text that an edit quotes, or saying why it cannot be found."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property
from heapq import nlargest
from itertools import islice

from playfilo.agent.tool import ToolError
from playfilo.text import MASK
from playfilo.tools.files import as_shown

# What models type in place of characters that they fail to reproduce.
_SHORT_LINES, _SHORT_CHARACTERS = 40, 2500
_LOOK_ALIKES = {
    ord(fancy): plain
    for plain, group in {"'": "‘’", '"': "“”", "-": "‐‑‒–—−", " ": "\u00a0\u2009\u202f\u3000"}.items()
    for fancy in group
}
_MAX_LISTED = 10


@dataclass(frozen=True)
class Place:
    start: int
    end: int
    line: int
    exact: bool


class Finder:
    """Looks for quotes in one text, which is prepared only once for all of them."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._shown = as_shown(text)

    def find(self, quote: str) -> Place:
        """The one place with the quote. Line endings never matter; look-alikes only if nothing else matches."""
        place = self._only(self._shown, as_shown(quote))
        if not place and quote.strip():
            place = self._only(self._loose, _loosely(as_shown(quote)))
        if not place:
            raise ToolError(f"is not in the file. {_advice(self._shown, quote)}")
        return place

    def _only(self, view: str, needle: str) -> Place | None:
        starts = list(islice(_occurrences(view, needle), _MAX_LISTED + 1))
        lines = [view.count("\n", 0, start) + 1 for start in starts]
        if len(starts) > 1:
            listed = ", ".join(map(str, lines[:_MAX_LISTED])) + (" and more" if len(lines) > _MAX_LISTED else "")
            raise ToolError(f"matches more than once, at lines {listed}. Add nearby text to single out one place.")
        if not starts:
            return None
        start = self._position(view, starts[0], lines[0])
        end = self._position(view, starts[0] + len(needle), lines[0] + needle.count("\n"))
        return Place(start, end, lines[0], exact=view is self._shown)

    def _position(self, view: str, index: int, line: int) -> int:
        """Where `view[index]` is in the text. A view shortens lines only at their ends, so columns carry over."""
        if len(view) == len(self._text):
            return index
        return self._line_starts[line - 1] + index - view.rfind("\n", 0, index) - 1

    @cached_property
    def _loose(self) -> str:
        return _loosely(self._shown)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self._text))]


def _loosely(text: str) -> str:
    *lines, last = text.translate(_LOOK_ALIKES).split("\n")
    return "\n".join([*(line.rstrip(" \t") for line in lines), last])


def _occurrences(text: str, needle: str) -> Iterator[int]:
    """Overlapping ones too."""
    index = -1
    while (index := text.find(needle, index + 1)) >= 0:
        yield index


def _advice(text: str, quote: str) -> str:
    if MASK in quote:
        return f"{MASK} stands for a hidden secret, so it matches nothing. Quote only the text beside it."
    if "\0" in text:
        return "The file is binary or UTF-16; change it with bash."
    lines, wanted = text.split("\n"), quote.strip("\n").split("\n")
    start = _nearest(lines, wanted)
    if start is None and len(lines) <= _SHORT_LINES and len(text) <= _SHORT_CHARACTERS:
        return f"Nothing there is like it. The whole file is:\n{text}" if text else "The file is empty."
    if start is None:
        return "Nothing there is like it. Read the file again: it may have changed."
    excerpt = "\n".join(lines[start : start + len(wanted)])
    remark = ", and differs only in whitespace" if excerpt.split() == quote.split() else ""
    return f"The nearest text starts at line {start + 1}{remark}:\n{excerpt}"


def _nearest(lines: list[str], wanted: list[str]) -> int | None:
    """Each line that the quote shares with the file votes for where the quote starts."""
    rows = {line.strip(): row for row, line in enumerate(wanted) if re.search(r"\w", line)}
    stripped = [line.strip() for line in lines]
    votes = Counter(max(number - rows[line], 0) for number, line in enumerate(stripped) if line in rows)
    if votes:
        quote = "\n".join(wanted)[:500]

        def likeness(start: int) -> tuple[int, float]:
            candidate = "\n".join(lines[start : start + len(wanted)])[:500]
            return votes[start], SequenceMatcher(None, candidate, quote).ratio()

        return max((start for start, _ in votes.most_common(20)), key=likeness)
    longest = max(rows, key=len, default="")
    words = set(re.findall(r"\w+", longest)[:20])
    # difflib is too slow to try on every line.
    likely = nlargest(100, stripped, key=lambda line: sum(word in line for word in words))
    starts = {line[:200]: line for line in likely}
    close = get_close_matches(longest[:200], starts, n=1, cutoff=0.5) if longest else []
    return max(stripped.index(starts[close[0]]) - rows[longest], 0) if close else None
