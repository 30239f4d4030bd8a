"""A unified diff in colour, with line numbers."""

import re
from collections.abc import Iterable, Sequence

from rich.text import Text

from playfilo.text import count
from playfilo.tui.drawing.paint import Line, clipped, plain
from playfilo.types import FileDiff

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})")
_COLOURS = {"+": "green", "-": "red"}
_VISIBLE = str.maketrans({"\n": "\\n", "\r": "\\r", "\t": "\\t"})
_MODES = {"100644": "plain file", "100755": "executable", "120000": "symlink"}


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
    return Text.assemble(plain(diff.change.path, "bold"), (f" {diff.change.kind} ", "dim"), _sizes(diff))


def stat_lines(diffs: Sequence[FileDiff], width: int) -> list[Line]:
    """A line a file. A long path loses its start, since its end tells it apart."""
    sizes = [_sizes(diff) for diff in diffs]
    paths = [plain(diff.change.path.translate(_VISIBLE)) for diff in diffs]
    room = max(min(max(path.cell_len for path in paths), width - 5 - max(size.cell_len for size in sizes)), 4)
    lines = []
    for diff, path, size in zip(diffs, paths, sizes, strict=True):
        name = path if path.cell_len <= room else Text("…") + path[max(len(path) - room + 1, 0) :]
        name.truncate(room, pad=True)
        lines.append(clipped(Text.assemble((f"{diff.change.kind[0].upper()}  ", "dim"), name, "  ", size), width))
    return lines


def _sizes(diff: FileDiff) -> Text:
    (added, removed), old, new = diff.line_counts, diff.change.old, diff.change.new
    size = Text("binary", "dim") if diff.is_binary else Text.assemble((f"+{added} ", "green"), (f"-{removed}", "red"))
    if old and new and old.mode != new.mode:
        size.append(f" now {_MODES.get(new.mode, new.mode)}", "dim")
    return size


def file_names(paths: Iterable[str], limit: int = 6) -> str:
    names = list(paths)
    return ", ".join(names[:limit]) + f" and {count(len(names) - limit, 'other')}" * (len(names) > limit)
