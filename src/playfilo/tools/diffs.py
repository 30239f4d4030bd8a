"""Comparing texts line by line, in time that stays near linear."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MAX_COMPARISONS = 200 * 200


def lines_of(text: str) -> list[str]:
    """Lines with their endings. `str.splitlines` would also break at form feeds and U+2028."""
    return _LINE.findall(text)


def shared_runs(old: list[str], new: list[str]) -> list[Match]:
    """Runs of lines that both have, in order."""
    runs: list[Match] = []
    for run in sorted(run for run in _runs(old, new) if run.size):
        if runs and (runs[-1].a + runs[-1].size, runs[-1].b + runs[-1].size) == (run.a, run.b):
            runs[-1] = runs[-1]._replace(size=runs[-1].size + run.size)
        else:
            runs.append(run)
    return runs


def unified_diff(name: str, before: str, after: str) -> str:
    old, new = lines_of(before), lines_of(after)
    out = [f"--- {name}\n", f"+++ {name}\n"]
    for hunk in _Hunks(old, new).get_grouped_opcodes():
        out.append(f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@\n")
        for tag, old_start, old_end, new_start, new_end in hunk:
            out += [(" " if tag == "equal" else "-") + line for line in old[old_start:old_end]]
            out += ["+" + line for line in new[new_start:new_end] if tag != "equal"]
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in out)


class _Hunks(SequenceMatcher[str]):
    """difflib's grouping into hunks, without its search, which is cubic at worst."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._runs = [*shared_runs(old, new), Match(len(old), len(new), 0)]

    def get_matching_blocks(self) -> list[Match]:
        return self._runs


def _runs(old: list[str], new: list[str]) -> Iterator[Match]:
    pieces = [(0, 0, old, new)]
    while pieces:
        a, b, old, new = pieces.pop()
        head = _shared_start(old, new)
        tail = _shared_start(old[head:][::-1], new[head:][::-1])
        yield Match(a, b, head)
        yield Match(a + len(old) - tail, b + len(new) - tail, tail)
        a, b, old, new = a + head, b + head, old[head : len(old) - tail], new[head : len(new) - tail]
        if len(old) * len(new) <= _MAX_COMPARISONS:
            for run in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
                yield Match(a + run.a, b + run.b, run.size)
        elif (anchor := _anchor(old, new)) is not None:
            i, j = old.index(anchor), new.index(anchor)
            pieces += [(a, b, old[:i], new[:j]), (a + i, b + j, old[i:], new[j:])]


def _shared_start(old: list[str], new: list[str]) -> int:
    return next((i for i, (x, y) in enumerate(zip(old, new, strict=False)) if x != y), min(len(old), len(new)))


def _anchor(old: list[str], new: list[str]) -> str | None:
    """A line near the middle that each side has exactly once."""
    in_new = Counter(new)
    unique = [line for line, times in Counter(old).items() if times == in_new[line] == 1]
    return unique[len(unique) // 2] if unique else None


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"
