"""Bounding text, and keeping it text on a terminal."""

import re

MASK = "[[playfilo:secret-removed]]"
"""What stands in for a secret. Nobody could take it for real content."""

_SURROGATE = re.compile("[\ud800-\udfff]")
# Controls but tab and newline, and the bidirectional overrides that can disguise a command.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Each begins with a JSON string, so that what is inside one stays as it is.
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?|[\[{,]\s*+,)|,(?=\s*+[]}])', re.DOTALL)


def printable(text: str) -> str:
    """The text with escape sequences spelled out, so that a terminal shows them instead of obeying."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], well_formed(text).replace("\r\n", "\n"))


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit and len(text) <= limit * 8 else line[: max(limit - 1, 0)] + "…"


def clip_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[len(text) - half :]}"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def strict_json(written: str) -> str:
    """Without comments and trailing commas. Spaces take their place, so that an error names the right line."""
    for extra in (_COMMENT, _LAST_COMMA):
        written = extra.sub(lambda match: match[1] or re.sub(r"\S", " ", match[0]), written)
    return written


def escape_surrogates(json_text: str) -> str:
    if _is_well_formed(json_text):
        return json_text
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", _through_utf16(json_text, "surrogatepass"))


def well_formed(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, fit for a provider, a terminal or a SQL parameter."""
    return text if _is_well_formed(text) else _through_utf16(text, "replace")


def _is_well_formed(text: str) -> bool:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return False
    return True


def _through_utf16(text: str, errors: str) -> str:
    # Joins the halves of a pair that arrived in separate chunks, as they are joined in JavaScript.
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", errors)
