"""A unified diff in colour, with line numbers."""

import re
from collections.abc import Iterable

from rich.text import Text

from playfilo.text import count
from playfilo.tui.drawing.paint import plain
from playfilo.types import FileDiff

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})")
_COLOURS = {"+": "green", "-": "red"}


def diff_rows(patch: str) -> Iterable[tuple[Text, Text]]:
    """The margin and the text of each line. A diff without hunks, as Pi makes them, has its own numbers."""
    lines = patch.removesuffix("\n").split("\n") if patch else []
    first = next((index for index, line in enumerate(lines) if _HUNK.match(line)), 0)
    old = new = -1
    for line in lines[first:]:
        sign, style = line[:1], _COLOURS.get(line[:1], "dim")
        if hunk := _HUNK.match(line):
            if new >= 0:
                yield Text("     ⋮", "dim"), Text()
            old, new = int(hunk[1]), int(hunk[2])
        elif new < 0 or sign not in ("+", "-", " "):
            yield Text("  "), plain(line, style)
        else:
            margin = Text.assemble((f"{old if sign == '-' else new:>6} ", "dim"), (f"{sign} ", style))
            yield margin, plain(line[1:].removesuffix("\r"), style)
            old, new = old + (sign != "+"), new + (sign != "-")


def diff_heading(diff: FileDiff) -> Text:
    added, removed = diff.line_counts
    sizes = [("binary", "dim")] if diff.is_binary else [(f"+{added} ", "green"), (f"-{removed}", "red")]
    return Text.assemble(plain(diff.change.path, "bold"), (f" {diff.change.kind} ", "dim"), *sizes)


def file_names(paths: Iterable[str], limit: int = 6) -> str:
    names = list(paths)
    return ", ".join(names[:limit]) + f" and {count(len(names) - limit, 'other')}" * (len(names) > limit)
