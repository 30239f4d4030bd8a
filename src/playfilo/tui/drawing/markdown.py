"""Markdown as it streams. A line is final once it ends, so a token costs the same however long the reply is."""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from playfilo.text import printable
from playfilo.tui.drawing.highlight import Highlighter
from playfilo.tui.drawing.paint import Line, laid_out, paint, rule, unwrapped

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_LONGEST_LINE = 2000
_TABLE_ROWS = 40
"""A table's widths depend on all its rows, so a longer one is set in parts."""

_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike", "a": "underline"}
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}+(?!.*`)|~{3,})\s*([\w+#-]*)")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(.*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_MARGIN = re.compile(r"((?: {0,3}> ?){0,8})(\s{0,24})([-*+] +|\d{1,9}[.)] +)?")
_DELIMITER = re.compile(r":?-+:?")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


class MarkdownStream:
    """Its first line is a blank one, which sets it off from what came before."""

    def __init__(self, width: Callable[[], int], style: str = "") -> None:
        self._width = width
        self._style = style
        self._unfinished = ""
        self._gap = True
        self._fence = ""
        self._highlighter = Highlighter("")
        self._rows: list[str] = []
        self._table: tuple[tuple[int, ...], list[Line]] = ((), [])

    def feed(self, piece: str) -> list[Line]:
        """The lines that this piece has made final."""
        *ended, last = (self._unfinished + piece).split("\n")
        *parts, self._unfinished = _in_parts(last)
        parts[:0] = [part for line in ended for part in _in_parts(line.removesuffix("\r"))]
        return [line for part in parts for line in self._take(printable(part))]

    def close(self) -> list[Line]:
        return (self.feed("\n") if self._unfinished else []) + self._end_table()

    def pending(self) -> list[Line]:
        """What may still change."""
        line = printable(self._unfinished)
        if self._fence:
            return paint(self._styled(self._highlighter.peek(line)), self._width()) if line else []
        if self._rows:
            if self._table[0] != (key := (len(self._rows), self._width())):
                self._table = key, self._set_table()
            return [[]] * self._gap + self._table[1]
        return [[]] * self._gap + self._prose(line) if line.strip() else []

    def _take(self, line: str) -> list[Line]:
        if self._fence:
            if closes := (line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0])):
                self._fence = ""
            # Code is left to the terminal to wrap, so that it can be copied.
            return [unwrapped(self._styled(Text(line, "dim") if closes else self._highlighter.take(line)))]
        if line.lstrip().startswith("|"):
            done: list[Line] = []
            if len(self._rows) == _TABLE_ROWS:
                heading = self._rows[:2] * _is_table(self._rows)
                done, self._rows = self._end_table(), heading
            self._rows.append(line)
            return done
        done = self._end_table()
        if not line.strip():
            self._gap = True
            return done
        if opening := _FENCE.match(line):
            self._fence, self._highlighter = opening[1], Highlighter(opening[2])
            return done + self._after_gap(paint(Text(line, "dim"), self._width()))
        return done + self._after_gap(self._prose(line))

    def _prose(self, line: str) -> list[Line]:
        if heading := _HEADING.match(line):
            style = "bold underline" if len(heading[1]) == 1 else "bold"
            return paint(self._styled(Text(style=style) + _inline(heading[2])), self._width())
        if _RULE.fullmatch(line):
            return [rule(min(self._width(), 40))]
        margin = _MARGIN.match(line)
        assert margin
        bars, indent, marker = "│ " * margin[1].count(">"), margin[2].expandtabs(4), (margin[3] or "").strip()
        marker = marker and ("• " if marker in "-*+" else f"{marker} ")
        first = Text.assemble((bars, "dim"), indent, (marker, self._style or "cyan"))
        rest = Text.assemble((bars, "dim"), indent, " " * len(marker))
        return paint(self._styled(_inline(line[margin.end() :])), self._width(), first, rest)

    def _end_table(self) -> list[Line]:
        lines = self._after_gap(self._set_table()) if self._rows else []
        self._rows, self._table = [], ((), [])
        return lines

    def _set_table(self) -> list[Line]:
        heading, *below = map(_cells, self._rows)
        if not _is_table(self._rows) or max(map(len, below)) > len(heading) or self._width() < 8 * len(heading):
            return [line for row in self._rows for line in self._prose(row)]
        table = Table(box=box.SQUARE, border_style="dim")
        for title, delimiter in zip(heading, below[0], strict=True):
            right = delimiter.endswith(":") and not delimiter.startswith(":")
            table.add_column(self._styled(_inline(title)), overflow="fold", justify="right" if right else "left")
        for cells in below[1:]:
            table.add_row(*(self._styled(_inline(cell)) for cell in cells))
        return laid_out(table, self._width())

    def _after_gap(self, lines: list[Line]) -> list[Line]:
        gap, self._gap = self._gap, False
        return [[]] * gap + lines

    def _styled(self, text: Text) -> Text:
        return Text(style=self._style) + text


def render_markdown(text: str, width: int, style: str = "") -> list[Line]:
    stream = MarkdownStream(lambda: width, style)
    return stream.feed(text) + stream.close()


def _in_parts(line: str) -> list[str]:
    """A line without end is broken, at a space if it has one, since each token redraws the whole of the last part."""
    parts, start = [], 0
    while len(line) - start > _LONGEST_LINE:
        end = line.rfind(" ", start + _LONGEST_LINE // 2, start + _LONGEST_LINE) + 1 or start + _LONGEST_LINE
        parts.append(line[start:end])
        start = end
    return [*parts, line[start:]]


def _cells(row: str) -> list[str]:
    cells = [cell.strip().replace("\\|", "|") for cell in _CELL_BORDER.split(row.strip())[1:]]
    return cells[:-1] if len(cells) > 1 and not cells[-1] else cells


def _is_table(rows: list[str]) -> bool:
    delimiters = _cells(rows[1]) if len(rows) > 1 else []
    return len(delimiters) == len(_cells(rows[0])) and all(map(_DELIMITER.fullmatch, delimiters))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Not before the first frame.

    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough")


def _inline(source: str) -> Text:
    text, opened = Text(), []
    for token in _parser().parseInline(source)[0].children or ():
        if token.markup == "__":  # Far more often __init__.py than bold.
            text.append("__")
        elif token.nesting > 0:
            opened.append((len(text), token.attrGet("href")))
        elif token.nesting < 0:
            start, address = opened.pop()
            text.stylize(_EMPHASIS[token.tag], start)
            if address and address != text.plain[start:]:
                text.append(f" ({address})", "dim")
        else:
            text.append(token.content.replace("\n", " "), "cyan" if token.type == "code_inline" else None)
            if token.type == "image":
                text.append(f" ({token.attrGet('src')})", "dim")
    return text
