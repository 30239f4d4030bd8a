"""The piece of a text that shows why it was found."""

import re
from bisect import bisect_left

from playfilo.memory.search.query import Query
from playfilo.store.fulltext.words import all_terms, plain, tokens
from playfilo.text import well_formed

LENGTH = 240

_LEAD = 60
_TOKEN = re.compile("[\\w\u0300-\u036f]{1,100}")
_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def snippet(text: str, query: Query) -> str:
    text = _CONTROLS.sub(" ", text).strip()
    start = 0
    if len(text) > LENGTH:
        focus = _focus(text, query)
        start = max(min(focus - _LEAD, len(text) - LENGTH), 0)
        start = start and (text.find(" ", start, focus) + 1 or start)
    end = start + LENGTH
    return well_formed("…" * bool(start) + text[start:end] + "…" * (end < len(text)))


def _focus(text: str, query: Query) -> int:
    for phrase in (query.verbatim, *query.phrases):
        if (start := phrase.find(text)) is not None:
            return _position_before_plain(text, start)
    return _densest(text, query)


def _position_before_plain(text: str, position: int) -> int:
    if len(plain(text)) == len(text):
        return position
    return bisect_left(range(len(text)), position, key=lambda end: len(plain(text[:end])))


def _densest(text: str, query: Query) -> int:
    """Where the stretch with the most different terms of the query begins."""
    wanted = query.terms
    held = {token: wanted.intersection(all_terms(tokens(token))) for token in set(_TOKEN.findall(text))}
    latest: dict[str, int] = {}
    best, best_start = 0, 0
    for found in _TOKEN.finditer(text):
        for term in sorted(held[found[0]]):
            latest[term] = found.start() + max(plain(found[0]).find(term), 0)
            near = [start for start in latest.values() if abs(latest[term] - start) < LENGTH - 2 * _LEAD]
            if len(near) > best:
                best, best_start = len(near), min(near)
    return best_start
