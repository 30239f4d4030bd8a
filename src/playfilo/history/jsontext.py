"""JSON text that survives Node: lone surrogates pass, and nesting is bounded."""

import json
import re
from typing import Any

JsonObject = dict[str, Any]

MAX_NESTING = 200

_SURROGATE = re.compile("[\ud800-\udfff]")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def dumps(value: Any) -> str:
    """Compact JSON in the value's own key order, which always encodes as UTF-8."""
    try:
        text = _encode(value)
    except ValueError:  # JSON has no infinity; JavaScript writes null.
        text = _encode(json.loads(json.dumps(value), parse_constant=lambda _: None))
    return escape_surrogates(text)


def loads(text: str) -> Any:
    """Parse JSON from outside. Raises `ValueError`, also past `MAX_NESTING`."""
    try:
        value = json.loads(text)
        if text.count("{") + text.count("[") <= MAX_NESTING or _nesting(value) <= MAX_NESTING:
            return value
    except RecursionError:
        pass
    raise ValueError(f"nested deeper than the limit of {MAX_NESTING} levels")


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


def _nesting(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return depth
