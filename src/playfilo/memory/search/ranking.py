"""Ranking in two steps: every match by what the index knows, then the best few by their text.

The score is BM25's, plus some of what the nodes nearby score for the same clauses, plus a bonus for the exact words.
The text of a file gets a part of that.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from playfilo.history.nodes import Node
from playfilo.memory.calls import calls_behind
from playfilo.memory.search.dumps import is_dump
from playfilo.memory.search.query import Query
from playfilo.store.base import Store
from playfilo.store.fulltext import matching
from playfilo.store.fulltext.documents import searchable_text
from playfilo.store.fulltext.index import SIZE_STEP
from playfilo.store.fulltext.matching import Clause, Filter, Index, Match
from playfilo.store.fulltext.words import all_terms, tokens

COMMON = 5000
"""A clause that this many nodes meet is not selective."""

RECENT = 1000
"""How many of its matches are ranked, besides those that meet a selective clause too."""

_SHORTLIST = 20  # Read beyond those asked for.
_BATCH = 30

_K1, _B = 1.2, 0.75
_USUAL_TERMS = 40
_OUTPUT = 0.7  # What a match is worth in a tool's result, which is mostly files and logs that nobody spoke of.
_DUMP = 0.45  # So that a file with the exact words ranks below any message with them, and above a partial match.
_NEARBY = {-2: 0.3, -1: 0.8, 1: 0.3, 2: 0.2}  # What a match so many nodes later is worth to a node that lacks it.
_ECHO = 0.2  # The part of that which a node gains although it has the match itself.

_Points = dict[int, float]
"""By the clause's position in the query."""


class Ranked(NamedTuple):
    score: float
    match: Match
    node: Node
    text: str
    direct: bool = True


@dataclass(frozen=True)
class _Scores:
    query: Query
    rarity: list[float]
    points: dict[tuple[int, int], _Points]
    """By line and depth, as if each word were there once."""

    def rough(self, match: Match) -> float:
        return self._with_nearby(match, self.points.get((match.line, match.depth), {}))

    def fine(self, match: Match, text: str) -> float:
        counts, met = Counter(all_terms(tokens(text))), self.points[match.line, match.depth]
        own = {n: self.rarity[n] * _strength(match, _times(self.query.clauses[n], counts)) for n in met}
        # The bonus is the most that a text can score for the words alone.
        return self._with_nearby(match, own) + (_K1 + 1) * sum(self.rarity) * self.is_exact(match, text)

    def has_all(self, match: Match) -> bool:
        return len(self.points[match.line, match.depth]) == len(self.rarity)

    def is_exact(self, match: Match, text: str) -> bool:
        return self.has_all(match) and self.query.verbatim.find(text) is not None

    def _with_nearby(self, match: Match, own: _Points) -> float:
        lent: _Points = {}
        for offset, part in _NEARBY.items():
            if near := self.points.get((match.line, match.depth + offset)):
                for n, value in near.items():
                    lent[n] = max(lent.get(n, 0), part * value * (_ECHO if n in own else 1))
        return sum(own.values()) + sum(lent.values())


def rank(store: Store, query: Query, within: Filter, limit: int, skipped: Collection[int]) -> tuple[list[Ranked], int]:
    """Best first, and newest first among equals; and how many nodes matched whose `seq` is among `skipped`."""
    index = Index(store)
    frequencies = [index.frequency(clause, COMMON) for clause in query.clauses]
    counts, rarity = [count for count, _ in frequencies], [_rarity(share) for _, share in frequencies]
    met = _gather(index, query.clauses, counts, within, max(limit, RECENT))
    points = {(m.line, m.depth): {n: rarity[n] * _strength(m) for n in found} for m, found in met.items()}
    scores = _Scores(query, rarity, points)
    required = {query.clauses.index(clause) for clause in query.required}
    eligible = [match for match, found in met.items() if required <= found]
    left_out = [match for match in eligible if match.seq in skipped]
    order = [match for match in eligible if match.seq not in skipped]
    order.sort(key=lambda match: (scores.has_all(match), scores.rough(match), match), reverse=True)
    best = _best(_judged(store, _shortlist(store, order, scores, limit), scores), limit)
    if query.is_question:
        near = {match for hit in best for match in matching.around(store, hit.match, max(_NEARBY), within)}
        beside = _read(store, [m for m in near if (m.line, m.depth) not in points and m.seq not in skipped], query)
        best += [Ranked(scores.rough(match), match, node, text, False) for match, node, text in beside if text]
    return _best(best, limit), sum(1 for _ in _read(store, left_out, query)) if query.phrases else len(left_out)


def _judged(store: Store, shortlist: Sequence[tuple[Match, Node, str]], scores: _Scores) -> list[Ranked]:
    calls = calls_behind(store, (node for _, node, _ in shortlist))
    worth = {node.id: _DUMP if is_dump(node, calls.get(node.id), scores.query) else 1 for _, node, _ in shortlist}
    return [Ranked(worth[node.id] * scores.fine(match, text), match, node, text) for match, node, text in shortlist]


def _gather(
    index: Index, clauses: Sequence[Clause], counts: Sequence[int], within: Filter, recent: int
) -> dict[Match, set[int]]:
    """Every match of a selective clause, and the `recent` newest of the others, each with the clauses that it meets."""
    selective = [clause for clause, count in zip(clauses, counts, strict=True) if 0 < count < COMMON]
    common = [clause for clause, count in zip(clauses, counts, strict=True) if count == COMMON]
    together = index.matches(common, [], within, COMMON) if len(common) > 1 else []
    met = defaultdict(set)
    for n, clause in enumerate(clauses):
        if clause in common:
            found = together + index.matches([clause], [], within, recent)
            found += index.matches([clause], selective, within, COMMON * len(selective)) if selective else []
        else:
            found = index.matches([clause], [], within, COMMON) if counts[n] else []
        for match in found:
            met[match].add(n)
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


def _strength(match: Match, times: int = 1) -> float:
    length = SIZE_STEP**match.size / _USUAL_TERMS
    return (_OUTPUT if match.kind == "toolResult" else 1) * times * (_K1 + 1) / (times + _K1 * (1 - _B + _B * length))


def _times(clause: Clause, counts: Counter[str]) -> int:
    return max(1, min(counts[word.whole or ""] or min(counts[part] for part in word.parts) for word in clause))
