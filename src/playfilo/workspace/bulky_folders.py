"""Choosing what to skip when too much is new at once."""

from collections import Counter
from collections.abc import Mapping

from playfilo.workspace.snapshot import lineage


def heaviest(weights: Mapping[str, int], limit: float) -> list[str]:
    """The few folders, or files at the top, without which the files weigh no more than `limit`."""
    excess = sum(weights.values()) - limit
    if excess <= 0:
        return []
    totals: Counter[str] = Counter()
    for path, weight in weights.items():
        for name in lineage(path):
            totals[name] += weight
    ranked = [name for name, _ in totals.most_common()]
    heaviest_subfolder = {name.rpartition("/")[0]: name for name in reversed(ranked) if name not in weights}
    chosen = []
    for name in ranked:
        if excess > 0 and "/" not in name:
            # Prefer `src/generated` to `src`, if it is most of it and is enough.
            while (inner := heaviest_subfolder.get(name)) and totals[inner] >= max(excess, totals[name] / 2):
                name = inner
            chosen.append(name)
            excess -= totals[name]
    return chosen
