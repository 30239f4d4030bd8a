"""JSON text that survives Node: lone surrogates pass, and nesting is bounded."""

import json
from collections.abc import Callable
from typing import Any

from playfilo.text import escape_surrogates

JsonObject = dict[str, Any]

MAX_NESTING = 200

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
_decode_start = json.JSONDecoder().raw_decode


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


def parse(text: str) -> Any:
    """`json.loads`, for stored JSON. That has no space around it, and the search for some costs a short parse."""
    try:
        value, end = _decode_start(text)
        if end == len(text):
            return value
    except (ValueError, TypeError):
        pass
    return json.loads(text)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with every string changed, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return value


def _nesting(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return depth
