"""The V4 hash: SHA-256 of JSON exactly as JavaScript writes it after sorting keys."""

import json
import math
import re
from hashlib import sha256
from json.encoder import encode_basestring
from typing import Any

from playfilo.text import escape_surrogates

_ARRAY_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")
_MAX_ARRAY_INDEX = 2**32 - 2
_MAX_SAFE_INTEGER = 2**53 - 1
_write_plain = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True, check_circular=False).encode


def digest(value: Any) -> str:
    return sha256(canonical(value).encode()).hexdigest()


def canonical(value: Any) -> str:
    if isinstance(value, str):
        return encode_basestring(value) if value.isascii() else escape_surrogates(encode_basestring(value))
    if type(value) is int:
        return _number(value)
    return escape_surrogates(_write_plain(value) if _is_plain(value) else _write(value))


def is_exact(value: Any) -> bool:
    """Whether no other value has this one's hash, key order aside."""
    if isinstance(value, str):
        return True
    if isinstance(value, dict):
        return "__proto__" not in value and all(map(is_exact, value.values()))
    if isinstance(value, list):
        return all(map(is_exact, value))
    if isinstance(value, float):
        return math.isfinite(value) and not value.is_integer()
    return not isinstance(value, int) or abs(value) <= _MAX_SAFE_INTEGER


def _is_plain(value: Any) -> bool:
    """Whether Python's own encoder, which is several times faster, writes what JavaScript would."""
    if isinstance(value, dict):
        for key in value:
            if key < ":" or not key.isascii() or key == "__proto__":  # Digits sort before the colon.
                return False
        value = value.values()
    elif not isinstance(value, list | tuple):
        return isinstance(value, str | None) or (isinstance(value, int) and abs(value) <= _MAX_SAFE_INTEGER)
    return all(type(item) is str or _is_plain(item) for item in value)


def _write(value: Any) -> str:
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, dict):
        keys = sorted((key for key in value if key != "__proto__"), key=_key_order)
        return "{" + ",".join([f"{encode_basestring(key)}:{_write(value[key])}" for key in keys]) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join([_write(item) for item in value]) + "]"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    return _number(value)


def _key_order(key: str) -> tuple[int, bytes]:
    # JavaScript objects list array indexes first, whatever order they were given in.
    if _ARRAY_INDEX.fullmatch(key) and int(key) <= _MAX_ARRAY_INDEX:
        return int(key), b""
    return _MAX_ARRAY_INDEX + 1, key.encode("utf-16-be", "surrogatepass")


def _number(value: float) -> str:
    if isinstance(value, int) and abs(value) <= _MAX_SAFE_INTEGER:
        return str(value)
    try:
        value = float(value)
    except OverflowError:
        return "null"
    if not math.isfinite(value):
        return "null"
    if value == 0:
        return "0"
    # Python and JavaScript agree on the shortest digits, but not on when to use an exponent.
    mantissa, _, exponent = repr(abs(value)).partition("e")
    sign, digits, power = "-" * (value < 0), mantissa.replace(".", ""), int(exponent or 0)
    if not exponent:
        return sign + mantissa.removesuffix(".0")
    if 0 < power < 21:
        return sign + digits.ljust(power + 1, "0")
    if -7 < power < 0:
        return f"{sign}0.{'0' * (-power - 1)}{digits}"
    return f"{sign}{mantissa}e{power:+d}"
