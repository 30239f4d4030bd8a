"""Replacing secrets with a mark that nobody could take for real content."""

from collections.abc import Iterable

from playfilo.text import MASK

# Shorter keys are placeholders for local servers ("ollama", "lm-studio"), and masking them would garble real text.
MIN_KEY_LENGTH = 12


def mask_keys(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        if len(key) >= MIN_KEY_LENGTH:
            text = text.replace(key, MASK)
    return text
