"""What a query asks for. Any text is a query."""

import re
from dataclasses import dataclass

from playfilo.store.fulltext.matching import Clause
from playfilo.store.fulltext.words import UNSPACED, Word, all_terms, pieces, plain, tokens, words

MAX_LENGTH = 2000
MAX_CLAUSES = 40

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could d did
    didn do does doesn doing don each for from had has have having he her here hers him his how i if in into is isn it
    its just ll m may me might more most my no nor not of on onto or our ours re s shall she should so some such t than
    that the their them then there these they this those to too us ve very was wasn we were what when where whether
    which while who whom whose why will with would you your yours""".split()  # noqa: SIM905
)

_QUOTED = re.compile('["“”「]([^"“”「」]*)["“”」]')
_APOSTROPHE = re.compile(r"(?<=\w)['\u2019](?:s|t|d|m|re|ve|ll)\b")
_CHUNK = re.compile(rf"([{UNSPACED}]+)|[^\s,;{UNSPACED}]+")
_PIECE = re.compile(f"[{UNSPACED}]|[^{UNSPACED}]+")
_LONGEST_UNSPACED_WORD = 4
_EDGE = re.compile(rf"(?<![^\W_])|(?![^\W_])|(?=[A-Z{UNSPACED}])|(?<=[{UNSPACED}])")


@dataclass(frozen=True)
class Phrase:
    """The same words in the same order, whatever their case and whatever marks stand between them."""

    lower_case: re.Pattern[str]
    length: int
    """In words."""

    def find(self, text: str) -> int | None:
        """Where it begins in `plain(text)`."""
        text = plain(text)
        # A pattern that begins with a literal is many times quicker than one that ignores case or looks behind.
        spans = (found.span() for found in self.lower_case.finditer(text.lower()))
        return next((start for start, end in spans if _EDGE.match(text, start) and _EDGE.match(text, end)), None)


@dataclass(frozen=True)
class Query:
    clauses: tuple[Clause, ...]
    """A hit meets one or more. Each is a word, a name, a path or a phrase."""
    required: tuple[Clause, ...]
    """Those of the phrases."""
    phrases: tuple[Phrase, ...]
    verbatim: Phrase
    """The whole query."""
    is_question: bool
    """Whether it is in plain words, so that the answer may have none of them."""

    @property
    def terms(self) -> set[str]:
        return {term for clause in self.clauses for word in clause for term in (word.whole, *word.parts) if term}

    def touches(self, text: str) -> bool:
        """Whether the text has any of the words."""
        return not self.terms.isdisjoint(all_terms(tokens(text)))


def parse(text: str) -> Query:
    text = plain(text[:MAX_LENGTH])
    quoted = [phrase for phrase in _QUOTED.findall(text) if _clause(phrase)][:MAX_CLAUSES]
    chunks = [found for found in _CHUNK.finditer(_APOSTROPHE.sub("", _QUOTED.sub(" ", text))) if _clause(found[0])]
    telling = [found for found in chunks if not STOP_WORDS.issuperset(tokens(found[0].lower()))]
    required = [_clause(phrase) for phrase in quoted]
    loose = [clause for found in (telling if telling or quoted else chunks) for clause in _clauses(found)]
    clauses = tuple(dict.fromkeys([*required, *loose]))[:MAX_CLAUSES]
    is_question = not quoted and 1 < len(telling) < len(chunks)
    return Query(clauses, tuple(required), tuple(map(_phrase, quoted)), _phrase(text), is_question)


def _clause(text: str) -> Clause:
    return tuple(dict.fromkeys(word for token in tokens(text) for word in words(token)))


def _clauses(chunk: re.Match[str]) -> list[Clause]:
    clause = _clause(chunk[0])
    if len(chunk[1] or "") > _LONGEST_UNSPACED_WORD:  # A sentence, whose words we cannot tell apart.
        return [(Word(None, (pair,)),) for word in clause for pair in word.parts]
    # A name in one piece counts for more than its parts do.
    return [clause, *((Word(None, (word.whole,)),) for word in clause if word.whole and len(clause) == 1)]


def _phrase(text: str) -> Phrase:
    parts = [piece.lower() for token in tokens(text) for run in _PIECE.findall(token) for piece in pieces(run)]
    return Phrase(re.compile(r"[\W_]*".join(map(re.escape, parts))), len(parts))
