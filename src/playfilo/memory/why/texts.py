"""Recognising lines by their text alone."""

from collections.abc import Iterator, Sequence

_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())


def weight(text: bytes) -> int:
    """Its letters and digits."""
    return len(text.translate(None, _MARKS))


def common_runs(one: Sequence[bytes], other: Sequence[bytes]) -> Iterator[list[tuple[int, int]]]:
    """Runs of lines that both have, as pairs of positions. Each has grown from a line that `other` has only once."""
    once: dict[bytes, int | None] = {}
    for position, text in enumerate(other):
        once[text] = None if text in once else position
    used: set[int] = set()
    done = 0
    for start, text in enumerate(one):
        if start < done or (anchor := once.get(text)) is None or anchor in used or not weight(text):
            continue
        shift, run = anchor - start, [(start, anchor)]
        for side in (range(start - 1, done - 1, -1), range(start + 1, len(one))):
            for here in side:
                if not 0 <= (there := here + shift) < len(other) or there in used or one[here] != other[there]:
                    break
                run.append((here, there))
        run.sort()
        used.update(there for _, there in run)
        done = run[-1][0] + 1
        yield run
