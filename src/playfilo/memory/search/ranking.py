"""Ranking in two steps: every match by what the index knows, then the best few by their text.

The score is BM25's, plus some of what the nodes nearby score for the same clauses, plus a bonus for the exact words.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from playfilo.history.nodes import Node
from playfilo.memory.search.query import Query
from playfilo.store.base import Store
from playfilo.store.fulltext import matching
from playfilo.store.fulltext.documents import searchable_text
from playfilo.store.fulltext.index import SIZE_STEP
from playfilo.store.fulltext.matching import Clause, Filter, Match
from playfilo.store.fulltext.words import token_terms, tokens

COMMON = 5000
"""A clause that this many nodes meet is not selective."""

_SHORTLIST = 20  # Read beyond those asked for.
_BATCH = 30

_K1, _B = 1.2, 0.75
_USUAL_TERMS = 40
_NEARBY = {-2: 0.3, -1: 0.6, 1: 0.3, 2: 0.2}  # What a match so many nodes later is worth to a node that lacks it.
_ECHO = 0.2  # The part of that which a node gains although it has the match itself.

_Points = dict[Clause, float]


class Ranked(NamedTuple):
    score: float
    match: Match
    node: Node
    text: str
    direct: bool = True


@dataclass(frozen=True)
class _Scores:
    query: Query
    rarity: _Points
    points: dict[tuple[int, int], _Points]
    """By line and depth, as if each word were there once."""

    def rough(self, match: Match) -> float:
        return self._with_nearby(match, self.points.get((match.line, match.depth), {}))

    def fine(self, match: Match, text: str) -> float:
        counts = Counter(term for token in tokens(text) for term in token_terms(token))
        met = self.points[match.line, match.depth]
        own = {clause: self.rarity[clause] * _strength(match.size, _times(clause, counts)) for clause in met}
        # No text scores more for the words than the second term, so an exact one always comes first.
        return self._with_nearby(match, own) + (_K1 + 1) * sum(self.rarity.values()) * self.is_exact(match, text)

    def has_all(self, match: Match) -> bool:
        return len(self.points[match.line, match.depth]) == len(self.rarity)

    def is_exact(self, match: Match, text: str) -> bool:
        return self.has_all(match) and self.query.verbatim.find(text) is not None

    def _with_nearby(self, match: Match, own: _Points) -> float:
        lent: _Points = {}
        for offset, part in _NEARBY.items():
            for clause, value in self.points.get((match.line, match.depth + offset), {}).items():
                lent[clause] = max(lent.get(clause, 0), part * value)
        return sum(own.values()) + sum(value * (_ECHO if clause in own else 1) for clause, value in lent.items())


def rank(store: Store, query: Query, within: Filter, limit: int) -> list[Ranked]:
    """Best first, and newest first among equals."""
    met = _gather(store, query, within)
    rarity = {clause: _rarity(matching.share(store, clause, COMMON)) for clause in query.clauses}
    points = {(m.line, m.depth): {c: rarity[c] * _strength(m.size) for c in found} for m, found in met.items()}
    scores = _Scores(query, rarity, points)
    eligible = [match for match, found in met.items() if all(clause in found for clause in query.required)]
    order = sorted(eligible, key=lambda match: (scores.has_all(match), scores.rough(match), match), reverse=True)
    shortlist = _shortlist(store, order, scores, limit)
    best = _best([Ranked(scores.fine(match, text), match, node, text) for match, node, text in shortlist], limit)
    if query.is_question:
        near = {match for hit in best for match in matching.around(store, hit.match, max(_NEARBY), within)}
        beside = _read(store, [match for match in near if (match.line, match.depth) not in points], query)
        best += [Ranked(scores.rough(match), match, node, text, False) for match, node, text in beside if text]
    return _best(best, limit)


def _gather(store: Store, query: Query, within: Filter) -> dict[Match, list[Clause]]:
    """Every match of a selective clause, and the newest of the others, each with the clauses that it meets."""
    found = {clause: matching.matches(store, [clause], [], within, COMMON) for clause in query.clauses}
    common = [clause for clause in found if len(found[clause]) == COMMON]
    selective = [clause for clause in found if 0 < len(found[clause]) < COMMON]
    together = matching.matches(store, common, [], within, COMMON) if len(common) > 1 else []
    for clause in common:
        found[clause] += together
        if selective:
            found[clause] += matching.matches(store, [clause], selective, within, COMMON * len(selective))
    met = defaultdict(list)
    for clause, matches in found.items():
        for match in set(matches):
            met[match].append(clause)
    return met


def _shortlist(store: Store, order: Sequence[Match], scores: _Scores, limit: int) -> list[tuple[Match, Node, str]]:
    """The first few, and those further down that have the exact words, unless too many could."""
    complete = sum(map(scores.has_all, order))
    read = _read(store, order, scores.query)
    first = list(islice(read, limit + _SHORTLIST))
    if scores.query.verbatim.length == 1 or not len(first) < complete < COMMON:
        return first
    wanted = max(limit - sum(scores.is_exact(match, text) for match, _, text in first), 0)
    rest = takewhile(lambda found: scores.has_all(found[0]), read)
    return [*first, *islice((found for found in rest if scores.is_exact(found[0], found[2])), wanted)]


def _read(store: Store, order: Sequence[Match], query: Query) -> Iterator[tuple[Match, Node, str]]:
    """Those that have the query's phrases, which the index cannot tell."""
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        nodes = matching.nodes(store, batch)
        for match in batch:
            if node := nodes.get(match.seq):
                text = searchable_text(node)
                if all(phrase.find(text) is not None for phrase in query.phrases):
                    yield match, node, text


def _best(ranked: list[Ranked], limit: int) -> list[Ranked]:
    return sorted(ranked, key=lambda found: (found.score, found.match.seq), reverse=True)[:limit]


def _rarity(share: float) -> float:
    return math.log(1 + 1 / share) if share else 0


def _strength(size: int, times: int = 1) -> float:
    return times * (_K1 + 1) / (times + _K1 * (1 - _B + _B * math.sqrt(SIZE_STEP**size / _USUAL_TERMS)))


def _times(clause: Clause, counts: Counter[str]) -> int:
    return max(1, min(counts[word.whole or ""] or min(counts[part] for part in word.parts) for word in clause))
