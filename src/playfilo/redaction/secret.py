"""A secret while `forget` holds it: its spellings, and the pieces of it that a cut leaves behind."""

import json
import re
from collections.abc import Iterable, Iterator

from playfilo.errors import PlayfiloError
from playfilo.history.jsontext import dumps
from playfilo.redaction.fingerprints import Fingerprint, Fingerprints, cover
from playfilo.text import MASK

MIN_LENGTH = 8
MAX_LENGTH = 16_384
MAX_LINES = 200

_SHORTEST_PIECE = 6
_LONG_TEXT = 1000
# What previews, snippets, pages and clipped output put where they cut a text.
_CUT_FOLLOWS = re.compile(r"…|\.\.\.|\n+\[")
_CUT_PRECEDES = ("…", "...", "…]\n", "Z:\n")

# Masking one of these would make every entry that has it unreadable.
_VOCABULARY = f"""{MASK} assistant timestamp parentId toolResult toolCallId toolName arguments thinkingSignature
    textSignature thoughtSignature stopReason errorMessage responseId madeWith systemPrompt provider mimeType
    totalTokens cacheRead cacheWrite model_change thinking_level_change thinkingLevel compaction firstKeptEntryId
    tokensBefore branch_summary custom_message customType session_info context_edit targetId bashExecution
    excludeFromContext playfiloNode playfilo.head parentSession carryover_message"""


class Secret:
    def __init__(self, text: str) -> None:
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
        _check(text)
        # A diff, an indent or a line number can come between its lines, so each also counts by itself.
        lines = (line.strip() for line in text.split("\n"))
        plain = {text, text.replace("\n", "\r\n"), " ".join(text.split()), *lines}
        self._spellings = _escaped(form for form in plain if len(form) >= MIN_LENGTH and form not in _VOCABULARY)
        self._bytes = [form.encode() for form in self._spellings]
        ends = {end for form in self._spellings for end in (form[:_SHORTEST_PIECE], form[-_SHORTEST_PIECE:])}
        self._ends = _escaped(ends)

    def fingerprints(self, known: Fingerprints) -> list[Fingerprint]:
        """Those that are not known yet."""
        return [Fingerprint.of(form) for form in self._bytes if not any(old.matches(form) for old in known.known)]

    def is_in(self, data: bytes) -> bool:
        return any(form in data for form in self._bytes)

    def may_be_in(self, data: str | bytes) -> bool:
        """A quick test that misses nothing which `mask` would change, even inside JSON."""
        if isinstance(data, str):
            return any(end in data for end in self._ends)
        return any(end.encode() in data for end in self._ends)

    def mask(self, text: str) -> str:
        spans = [span for form in self._spellings for span in _spans(text, form)]
        return cover(text, spans, MASK) if spans else text


def _check(text: str) -> None:
    if len(text) < MIN_LENGTH:
        raise PlayfiloError(
            f"The secret must have at least {MIN_LENGTH} characters, or ordinary words would be masked too. "
            "Give a short one together with what stands next to it, as in PIN=1234."
        )
    if len(text) > MAX_LENGTH or text.count("\n") >= MAX_LINES:
        raise PlayfiloError(f"The limit is {MAX_LENGTH:,} characters in {MAX_LINES} lines. Forget it in parts.")
    if MASK in text:
        raise PlayfiloError(f"{MASK} marks what is forgotten already. Give the text on each side of it by itself.")
    if text in _VOCABULARY:
        raise PlayfiloError("That word is part of the format of every session, so it cannot be forgotten.")


def _escaped(texts: Iterable[str]) -> set[str]:
    """Each text, also as JSON spells it, and as JSON inside JSON does."""
    forms = set(texts)
    for _ in range(2):
        forms |= {encode(form)[1:-1] for form in forms for encode in (dumps, json.dumps)}
    return forms


def _spans(text: str, form: str) -> Iterator[tuple[int, int]]:
    """Where the text has all of it, or its start or end next to a cut. A long text may have been cut unmarked."""
    long = len(text) >= _LONG_TEXT
    for start in _find_all(text, form[:_SHORTEST_PIECE]):
        end = start + _agreement(form, text[start : start + len(form)])
        if end - start == len(form) or _CUT_FOLLOWS.match(text, end) or (long and end == len(text)):
            yield start, end
    for end in (at + _SHORTEST_PIECE for at in _find_all(text, form[-_SHORTEST_PIECE:])):
        start = end - _agreement(form[::-1], text[max(end - len(form), 0) : end][::-1])
        if text.endswith(_CUT_PRECEDES, 0, start) or (long and start == 0):
            yield start, end


def _agreement(form: str, text: str) -> int:
    return next((at for at, character in enumerate(text) if character != form[at]), len(text))


def _find_all(text: str, part: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at
