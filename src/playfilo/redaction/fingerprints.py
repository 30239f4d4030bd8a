"""Recognising a text without holding it.

Three tests, each dearer than the last. A sample of two bits from each of six bytes is found at the speed of `find`,
and one place in 4,096 passes. Twelve bits of a checksum thin those out as much again. A salted, slow hash decides.
"""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import pbkdf2_hmac
from typing import AnyStr, NamedTuple, Self
from zlib import crc32

from playfilo.text import MASK

_SAMPLE_BYTES = 6
_ROUNDS = 20_000
_TWO_BITS = bytes(b"0123"[(byte + (byte >> 2)) % 4] for byte in range(256))


class Fingerprint(NamedTuple):
    digest: str
    salt: str
    size: int
    sample_at: int
    sample: str
    checksum: int

    @classmethod
    def of(cls, secret: bytes) -> Self:
        salt, coarse = secrets.token_hex(16), secret.translate(_TWO_BITS).decode()
        samples = [coarse[at : at + _SAMPLE_BYTES] for at in range(len(coarse) - _SAMPLE_BYTES + 1)]
        sample = max(samples, key=lambda sample: len(set(sample)))  # A varied one passes over runs of one byte.
        return cls(_slow_hash(secret, salt), salt, len(secret), samples.index(sample), sample, _checksum(secret))

    def matches(self, data: bytes) -> bool:
        return (
            len(data) == self.size and _checksum(data) == self.checksum and _slow_hash(data, self.salt) == self.digest
        )


@dataclass(frozen=True)
class Fingerprints:
    known: frozenset[Fingerprint] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.known)

    def holds(self, data: bytes) -> bool:
        return any(self._spans(data))

    def mask(self, text: str) -> str:
        if not self.known or len(data := text.encode(errors="surrogatepass")) < self._shortest:
            return text
        spans = list(self._spans(data))
        return cover(data, spans, MASK.encode()).decode(errors="surrogatepass") if spans else text

    def undecided_from(self, text: str) -> int:
        """From here on a stream's text could begin a secret. Each line of a secret has a fingerprint of its own."""
        longest = max((fingerprint.size for fingerprint in self.known), default=0)
        return max(text.rfind("\n") + 1, len(text) - longest)

    @cached_property
    def _shortest(self) -> int:
        return min(fingerprint.size for fingerprint in self.known)

    def _spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        coarse = data.translate(_TWO_BITS)
        for fingerprint in self.known:
            sample, found = fingerprint.sample.encode(), fingerprint.sample_at - 1
            while (found := coarse.find(sample, found + 1)) >= 0:
                start = found - fingerprint.sample_at
                if fingerprint.matches(data[start : start + fingerprint.size]):
                    yield start, start + fingerprint.size


def cover(text: AnyStr, spans: Iterable[tuple[int, int]], mask: AnyStr) -> AnyStr:
    """The text with one mask for each span, or for each run of spans that overlap."""
    kept: list[AnyStr] = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            kept.append(text[done:start])
        done = max(done, end)
    kept.append(text[done:])
    return mask.join(kept)


def _checksum(data: bytes) -> int:
    return crc32(data) % 4096


@lru_cache(maxsize=1024)
def _slow_hash(data: bytes, salt: str) -> str:
    return pbkdf2_hmac("sha256", data, salt.encode(), _ROUNDS).hex()
