"""Asking the index which nodes have some words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from playfilo.history.nodes import Node
from playfilo.store import graph
from playfilo.store.base import Store, sql_text
from playfilo.store.fulltext.index import SIZES, backlog
from playfilo.store.fulltext.words import Word
from playfilo.store.reach import reach_clause

Clause = tuple[Word, ...]
"""Words that must all be there."""

_SESSION = "(SELECT seq FROM pf_sessions WHERE id = ?)"
_FORMS = {
    "sqlite": ("pf_terms MATCH '{}'", '"{}"', " AND ", " OR "),
    "postgres": ("pf_terms.terms @@ TSQUERY '{}'", "{}", " & ", " | "),
}


class Match(NamedTuple):
    seq: int
    line: int
    depth: int
    kind: str
    size: int


@dataclass(frozen=True)
class Filter:
    project: str | None = None
    own_session: str | None = None
    """Its nodes count as the project's."""
    session: str | None = None
    kind: str | None = None
    since: int | None = None
    until: int | None = None

    def sql(self) -> tuple[str, list[object]]:
        """Conditions on `pf_nodes p`, and their parameters."""
        held = f"EXISTS (SELECT 1 FROM pf_entries e WHERE e.node = p.seq AND e.session = {_SESSION})"
        time = "(SELECT timestamp FROM nodes n WHERE n.id = p.id)"
        wanted = {"p.kind = ?": self.kind, held: self.session, f"{time} >= ?": self.since, f"{time} < ?": self.until}
        given = {test: sql_text(v) if isinstance(v, str) else v for test, v in wanted.items() if v is not None}
        reach, parameters = reach_clause("p.seq", self.project, self.own_session) if self.project else ("", [])
        return "".join(f" AND {test}" for test in (*given, reach) if test), [*given.values(), *parameters]


class Index:
    """The index with its backlog, for one search. It only reads, so it needs no lock and no right to write."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._backlog = {key: set(terms.split()) for key, terms in backlog(store)}

    def matches(self, every: Sequence[Clause], some: Sequence[Clause], within: Filter, limit: int) -> list[Match]:
        """The newest nodes that meet all clauses of `every`, and one of `some` if that has any."""
        # Another process may have indexed the backlog meanwhile.
        found = {*self._indexed(every, some, within, limit), *self._waiting(every, some, within)}
        return sorted(found, reverse=True)[:limit]

    def frequency(self, clause: Clause, most: int) -> tuple[int, float]:
        """How many nodes meet a clause, counting the newest `most`, and what part of all nodes that suggests."""
        sql = f"""SELECT COUNT(*), MIN(rowid) / {SIZES}, (SELECT MAX(seq) FROM pf_nodes)
            FROM (SELECT rowid FROM pf_terms WHERE {_condition(self._store, [clause], [])} ORDER BY rowid DESC
            LIMIT {most:d}) newest"""
        indexed, oldest, newest = self._store.query(sql)[0]
        found = indexed + sum(_meets(terms, clause) for terms in self._backlog.values())
        among = newest - oldest + 1 if indexed == most else newest or 0
        return min(found, most), found and found / max(among, found)

    def _indexed(self, every: Sequence[Clause], some: Sequence[Clause], within: Filter, limit: int) -> list[Match]:
        store, (tests, parameters) = self._store, within.sql()
        if within.session is not None:  # Or a common word would be followed through the whole store.
            first, last = store.query(
                f"SELECT MIN(node), MAX(node) FROM pf_entries WHERE session = {_SESSION}", sql_text(within.session)
            )[0]
            tests += " AND pf_terms.rowid >= ? AND pf_terms.rowid < ?"
            parameters += [(first or 0) * SIZES, ((last or 0) + 1) * SIZES]
        sql = f"""SELECT p.seq, p.line, p.depth, p.kind, pf_terms.rowid - p.seq * {SIZES}
            FROM pf_terms CROSS JOIN pf_nodes p WHERE {_condition(store, every, some)}
            AND p.seq = pf_terms.rowid / {SIZES}{tests}
            ORDER BY pf_terms.rowid DESC LIMIT {limit:d}"""
        return list(map(Match._make, store.query(sql, *parameters)))

    def _waiting(self, every: Sequence[Clause], some: Sequence[Clause], within: Filter) -> list[Match]:
        sizes = dict(
            divmod(key, SIZES)
            for key, terms in self._backlog.items()
            if all(_meets(terms, clause) for clause in every)
            and (not some or any(_meets(terms, clause) for clause in some))
        )
        tests, parameters = within.sql()
        sql = f"SELECT p.seq, p.line, p.depth, p.kind FROM pf_nodes p WHERE TRUE{tests} AND p.seq IN ({{}})"
        return [Match._make((*row, sizes[row[0]])) for row in self._store.query_among(sql, list(sizes), *parameters)]


def around(store: Store, match: Match, reach: int, within: Filter) -> list[Match]:
    """What the user and the model said near a node, on its line."""
    tests, parameters = within.sql()
    sql = f"""SELECT p.seq, p.line, p.depth, p.kind, 0 FROM pf_nodes p
        WHERE p.line = ? AND p.depth BETWEEN ? AND ? AND p.kind IN ('user', 'assistant'){tests}"""
    return list(map(Match._make, store.query(sql, match.line, match.depth - reach, match.depth + reach, *parameters)))


def nodes(store: Store, wanted: Sequence[Match]) -> dict[int, Node]:
    """By `seq`."""
    sql = f"SELECT {graph.NODE_COLUMNS}, p.seq FROM pf_nodes p JOIN nodes n ON n.id = p.id WHERE p.seq IN ({{}})"
    rows = store.query_among(sql, [match.seq for match in wanted])
    return {row[-1]: node for row, node in zip(rows, graph.load(store, rows), strict=True)}


def _meets(terms: set[str], clause: Clause) -> bool:
    """What `_condition` asks of the index."""
    return all(word.whole in terms or terms.issuperset(word.parts) for word in clause)


def _condition(store: Store, every: Sequence[Clause], some: Sequence[Clause]) -> str:
    """Terms are only letters and digits, so they are safe in the text of a statement.

    With them or the limit as a parameter, PostgreSQL soon settles on a plan that reads every row for a rare word.
    """
    test, term, both, either = _FORMS[store.dialect]

    def word(wanted: Word) -> str:
        parts = both.join(map(term.format, wanted.parts))
        return f"({term.format(wanted.whole)}{either}({parts}))" if wanted.whole else parts

    def clause(wanted: Clause) -> str:
        return f"({both.join(map(word, wanted))})"

    alternatives = [f"({either.join(map(clause, some))})"] if some else []
    return test.format(both.join([*map(clause, every), *alternatives]))
