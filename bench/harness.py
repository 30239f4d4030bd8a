"""What every benchmark shares: a row of the table, a clock, and messages to work on."""

import random
import statistics
import sysconfig
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MESSAGE_LENGTH = 1024


@dataclass(frozen=True)
class Row:
    """`ours` over `baseline`, both from the same run, should be at most `target`."""

    work: str
    ours: float
    baseline: float
    against: str
    target: float | None = None
    unit: str = "s"
    """`s`, `B`, `tokens`, `$`, or nothing for a count."""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], repeat: int = 9) -> float:
    return in_turns(work, repeat=repeat)[0]


def in_turns(*works: Callable[[], object], repeat: int = 9) -> list[float]:
    """The median seconds of each. They take turns, so that a machine whose speed drifts slows them alike."""
    rounds = [[seconds(work) for work in works] for _ in range(repeat)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def messages(seed: int = 0) -> Iterator[str]:
    """Endless 1 KB cuts, in turn, from the prose of Python's reference manual and the code of its standard library."""
    chance = random.Random(seed)
    while True:
        for text in _corpus():
            start = chance.randrange(len(text) - MESSAGE_LENGTH)
            yield text[start : start + MESSAGE_LENGTH]


@cache
def _corpus() -> tuple[str, str]:
    from pydoc_data.topics import topics

    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "\n".join(topics.values()), "\n".join(file.read_text("utf-8") for file in files)
