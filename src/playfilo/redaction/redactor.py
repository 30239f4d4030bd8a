"""What counts as a secret, and the few things that one can do about it."""

from dataclasses import dataclass, field

from playfilo.redaction.fingerprints import Fingerprints
from playfilo.text import MASK

# Shorter keys are placeholders for local servers ("ollama", "lm-studio"), and masking them would garble real text.
_MIN_KEY_LENGTH = 12


@dataclass(repr=False)
class Redactor:
    keys: set[str] = field(default_factory=set)
    """API keys and passwords. Whoever learns of one adds it."""
    forgotten: Fingerprints | None = None
    """The texts that the user had the store forget, as last read. `None` until the store has answered."""

    @property
    def has_secrets(self) -> bool:
        return bool(self._long_keys() or self.forgotten)

    def mask(self, text: str) -> str:
        """Do this before cutting a text, since half a secret is not recognised."""
        text = self.mask_keys(text)
        return self.forgotten.mask(text) if self.forgotten else text

    def mask_keys(self, text: str) -> str:
        """For text that is yet to be hashed, and must get the same id before and after a `forget`."""
        if len(text) < _MIN_KEY_LENGTH:  # As most strings in an entry are.
            return text
        for key in self._long_keys():
            text = text.replace(key, MASK)
        return text

    def holds(self, data: bytes) -> bool:
        """Whether a file with this content must be left out."""
        has_key = any(key.encode(errors="surrogateescape") in data for key in self._long_keys())
        return has_key or bool(self.forgotten and self.forgotten.holds(data))

    def safe_cut(self, text: str) -> int:
        """Where to cut a text that goes on, so as not to split a key: at its end, unless a key may begin before."""
        starts = (
            start
            for key in self._long_keys()
            for start in range(max(len(text) - len(key) + 1, 0), len(text))
            if key.startswith(text[start:])
        )
        return min(starts, default=len(text))

    def _long_keys(self) -> list[str]:
        """Longest first, since one may contain another."""
        return [key for key in sorted(self.keys, key=len, reverse=True) if len(key) >= _MIN_KEY_LENGTH]


class MaskedStream:
    """Masks text that comes in pieces, wherever they break. What may begin a secret is held back."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._held = ""

    def add(self, piece: str, *, final: bool = False) -> str:
        """The text that is now safe to show or save."""
        redactor = self._redactor
        text = redactor.mask(self._held + piece)
        safe = redactor.safe_cut(text)
        if final:  # Output that was cut off can end with most of a key.
            self._held = ""
            return text[:safe] + MASK if len(text) - safe >= _MIN_KEY_LENGTH else text
        if redactor.forgotten:
            safe = min(safe, redactor.forgotten.undecided_from(text))
        self._held = text[safe:]
        return text[:safe]
