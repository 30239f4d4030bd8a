"""From styled text to lines for the terminal. All that is shown passes through here, and so stays text."""

from functools import lru_cache
from io import StringIO

from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.output.vt100 import FG_ANSI_COLORS
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from playfilo.text import printable

Line = StyleAndTextTuples

_LAYOUT = Console(file=StringIO(), markup=False, emoji=False, highlight=False, tab_size=4, legacy_windows=False)
# Only the terminal's own sixteen colours, which the user has made readable on their background.
_COLOURS = {code - 30 if code < 90 else code - 82: name for name, code in FG_ANSI_COLORS.items() if code != 39}


def plain(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text), style))


def paint(text: Text, width: int, first: Text | None = None, rest: Text | None = None) -> list[Line]:
    """Wrapped at words. `first` goes before the first line, and `rest` (by default blanks) before the others."""
    first = first or Text()
    rows = text.wrap(_LAYOUT, max(width - first.cell_len, 4), tab_size=4)
    margins = unwrapped(first), unwrapped(rest or Text(" " * first.cell_len))
    for row in rows:
        row.rstrip()
    return [margins[index > 0] + unwrapped(row) for index, row in enumerate(rows)]


def clipped(text: Text, width: int) -> Line:
    text = text[: width * 2]
    text.expand_tabs(4)
    text.truncate(max(width, 1), overflow="ellipsis")
    return unwrapped(text)


def spread(left: Text, right: Text, width: int) -> Line:
    """One line with a part at each edge. The left one gives way."""
    if (room := width - right.cell_len - 1) < 1:
        return clipped(right, width)
    left = left.copy()
    left.truncate(room, overflow="ellipsis", pad=True)
    return unwrapped(left + " " + right)


def unwrapped(text: Text) -> Line:
    return _line(list((Text() + text).render(_LAYOUT)))


def laid_out(renderable: RenderableType, width: int) -> list[Line]:
    return [_line(row) for row in _LAYOUT.render_lines(renderable, _LAYOUT.options.update_width(width), pad=False)]


def rule(width: int, style: str = "dim", title: Text | None = None) -> Line:
    line = Text.assemble(("── ", style), title, " ") if title else Text()
    return clipped(line.append("─" * (width - line.cell_len), style), width)


def compact_number(number: int) -> str:
    for size, unit in ((10**6, "M"), (1000, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.{int(number < 10 * size)}f}".removesuffix(".0") + unit
    return str(number)


def dollars(amount: float) -> str:
    return f"${amount:,.{2 if amount >= 1 else 3 if amount >= 0.001 or not amount else 4}f}"


def duration(seconds: float) -> str:
    return f"{seconds // 60:.0f}m {int(seconds % 60)}s".removeprefix("0m ")


def _line(segments: list[Segment]) -> Line:
    # Markdown can spell a control character as an entity, so what went in printable may not have come out so.
    return [(_style(segment.style), printable(segment.text)) for segment in segments if segment.text]


@lru_cache(256)
def _style(style: Style | None) -> str:
    if not style:
        return ""
    words = [name for name in ("bold", "dim", "italic", "underline", "strike", "reverse") if getattr(style, name)]
    colour = style.color and _COLOURS.get(style.color.number if style.color.number is not None else -1)
    return " ".join([*words, colour] if colour else words)
