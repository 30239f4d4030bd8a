"""Replacing secrets with a mark that nobody could take for real content."""

from collections.abc import Callable, Iterable
from typing import Any

MASK = "[[playfilo:secret-removed]]"

# Shorter keys are placeholders for local servers ("ollama", "lm-studio"), and masking them would garble real text.
MIN_KEY_LENGTH = 12


def mask_keys(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        if len(key) >= MIN_KEY_LENGTH:
            text = text.replace(key, MASK)
    return text


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with every string changed, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return value
