"""Text as words, and words as the terms that the index holds. A change here needs a new store format.

`ahead.py` runs this file as a script, so it imports nothing of the package.
"""

import pickle
import re
import sys
import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from Stemmer import Stemmer

# Thai, Hangul, kana and Han, where spaces do not tell where a word ends.
UNSPACED = "\u0e01-\u0e4e\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"

MAX_TERM = 64
"""Characters."""

_MAX_BYTES = 1_000_000  # Of one text's different terms. PostgreSQL takes no more.
_LONGEST_CACHED = 100
_WORD = re.compile(r"\w+")
_BLANK_MARKS = bytes(code if _WORD.match(chr(code)) else ord(" ") for code in range(256))
_HASH_LENGTH = 40
_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_ACCENT = re.compile("[\u0300-\u036f]")
_SCRIPT_RUN = re.compile(f"([{UNSPACED}]+)|[^{UNSPACED}]+")
# Before the H of parseHttp, utf8Header and XMLHttp, but not inside URLs.
_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


class Word(NamedTuple):
    """A text has a word if it has the whole, or all the parts."""

    whole: str | None
    parts: tuple[str, ...]


class Document(NamedTuple):
    """What the index holds of a text."""

    size: int
    """How many different terms it has."""
    terms: str


def document(text: str) -> Document:
    found = terms(text)
    return Document(len(found), " ".join(found).encode()[:_MAX_BYTES].decode(errors="ignore"))


def plain(text: str) -> str:
    """Without accents, ligatures or full-width forms."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


def tokens(text: str) -> list[str]:
    """The runs of letters, digits and underscores."""
    if text.isascii():  # Several times quicker than the pattern.
        return text.encode().translate(_BLANK_MARKS).decode().split()
    return _WORD.findall(plain(text))


def terms(text: str) -> list[str]:
    """Each once, in the order of the text."""
    return list(dict.fromkeys(all_terms(dict.fromkeys(tokens(text)))))


def all_terms(found: Collection[str]) -> Iterator[str]:
    """Of some tokens. The test for long ones is made once, since this is most of what indexing costs."""
    short = max(map(len, found), default=0) <= _LONGEST_CACHED
    return chain.from_iterable(map(_cached_terms if short else _token_terms, found))


def _token_terms(token: str) -> tuple[str, ...]:
    return _cached_terms(token) if len(token) <= _LONGEST_CACHED else _terms(token)


def words(token: str) -> list[Word]:
    """What to look for. Unspaced text is looked for by each pair of neighbouring characters."""
    found = []
    for run in _SCRIPT_RUN.finditer(token):
        if run[1]:
            found.append(Word(None, tuple(map("".join, pairwise(run[1]))) or (run[1],)))
        elif parts := pieces(run[0]):
            found.append(Word(stem("".join(parts)) if len(parts) > 1 else None, tuple(map(stem, parts))))
    return found


def pieces(name: str) -> list[str]:
    """The words in a camelCase or snake_case name. A very long run is data, such as base64, and stays whole."""
    runs = (_HUMP.split(run) if len(run) <= MAX_TERM else [run] for run in name.split("_") if run)
    return list(chain.from_iterable(runs))


def stem(word: str) -> str:
    word = word.casefold()[:MAX_TERM]
    # Porter's algorithm never changes, unlike its successor, so an index outlives the library's releases.
    return str(Stemmer("porter", 0).stemWord(word)) if len(word) > 2 and word.isalpha() else word


def _terms(token: str) -> tuple[str, ...]:
    if len(token) < _HASH_LENGTH and token.isascii() and token.isalnum() and token[1:] == token[1:].lower():
        return (stem(token),)
    found = [term for word in words(token) for term in (word.whole, *word.parts) if term]
    short_hashes = [token[:7], token[:8], token[:12]] if _HASH.fullmatch(token) else []
    characters = chain.from_iterable(_SCRIPT_RUN.findall(token))  # Of unspaced text, where one may be a word.
    return (*found, *short_hashes, *characters)


_cached_terms = lru_cache(2**15)(_terms)

if __name__ == "__main__":
    while True:  # Until its input ends.
        pickle.dump([tuple(document(text)) for text in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
        sys.stdout.buffer.flush()
