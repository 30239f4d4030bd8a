"""A list to choose from, which takes the editor's place. Only the rows in sight are ever drawn."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Generic, TypeVar

from prompt_toolkit.buffer import Buffer
from rich.text import Text

from playfilo.errors import PlayfiloError, describe_failure
from playfilo.tui.drawing.paint import Line, clipped, paint, plain, rule, spread

T = TypeVar("T")
Row = tuple[Text, Text]
"""What stands at the left, and at the right."""

_MOST_ROWS = 14
_PREVIEW_ROWS = 9


class Picker(Generic[T]):
    def __init__(
        self,
        title: str,
        views: Mapping[str, Callable[[str], Sequence[T] | Awaitable[Sequence[T]]]],
        row: Callable[[T], Row],
        *,
        preview: Callable[[T, int], list[Line]] | None = None,
        in_full: Callable[[T], None] | None = None,
        start: Callable[[Sequence[T]], int] = lambda items: 0,
        query: str = "",
        hint: str = "type to filter",
    ) -> None:
        """Each of `views`, which Tab goes through, gives the items for what has been typed. A slow one is async."""
        self.buffer = Buffer(multiline=False)
        self.buffer.insert_text(query)
        self.answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self.answer.add_done_callback(lambda _: self._stop_finding())
        self.on_found: Callable[[], None] = lambda: None
        self.deaf_until = 0.0
        self.page = _MOST_ROWS
        self._title, self._row, self._preview, self._in_full = title, row, preview, in_full
        self._views, self._start, self._hint = list(views.items()), start, hint
        self._items: Sequence[T] = ()
        self._listed: tuple[str, str] | None = None
        self._problem = ""
        self._finding: asyncio.Future[Sequence[T]] | None = None
        self._early_keys: list[Callable[[], None]] = []
        """Those pressed while finding. They are meant for the list that is to come."""
        self._index = 0
        self._previewed: tuple[tuple[object, ...], list[Line]] = ((), [])

    @property
    def items(self) -> Sequence[T]:
        """Found when they are drawn and not at each key, so that quick typing is not held up."""
        name, find = self._views[0]
        if self._listed != (name, self.buffer.text):
            self._listed, self._problem = (name, self.buffer.text), ""
            self._stop_finding()
            try:
                found = find(self.buffer.text.strip())
            except PlayfiloError as error:
                found, self._problem = (), str(error)
            if isinstance(found, Sequence):
                self._list(found)
            else:
                self._finding = asyncio.ensure_future(found)
                self._finding.add_done_callback(self._take_found)
        return self._items

    @property
    def is_finding(self) -> bool:
        """Meanwhile `items` are those for what was typed before."""
        return self._finding is not None

    def move(self, step: int) -> None:
        last = len(self.items) - 1
        if self.is_finding:
            self._early_keys.append(lambda: self.move(step))
        else:
            self._index = max(min(self._index + step, last), 0)

    def next_view(self) -> None:
        self._views.append(self._views.pop(0))

    def show_in_full(self) -> None:
        if self._in_full and self.items:
            self._in_full(self.items[self._index])

    def accept(self) -> None:
        items = self.items
        if self.is_finding:
            self._early_keys.append(self.accept)
        elif items and time.monotonic() >= self.deaf_until and not self.answer.done():
            self.answer.set_result(items[self._index])

    def cancel(self) -> None:
        if not self.answer.done():
            self.answer.set_result(None)

    def heading(self, width: int) -> list[Line]:
        view = self._views[0][0]
        return [rule(width, "cyan", plain(self._title, "bold") + plain(f" · {view}" * bool(view), "dim"))]

    def body(self, width: int, height: int) -> list[Line]:
        items, below = self.items, min(_PREVIEW_ROWS, (height - 2) // 2) if self._preview else 0
        self.page = max(min(height - below - 2, _MOST_ROWS), 1)
        first = max(min(self._index - self.page // 2, len(items) - self.page), 0)
        try:
            lines = [self._line(index, width) for index in range(first, min(first + self.page, len(items)))]
            if self._preview and items and below > 1:
                if self._previewed[0] != (key := (self._listed, self._index, width)):
                    self._previewed = key, self._preview(items[self._index], width)
                lines += [rule(width), *self._previewed[1][: below - 1]]
                lines += [[]] * (below - 1 - len(self._previewed[1]))  # So that the list stays where it is.
        except PlayfiloError as error:
            lines = paint(plain(str(error), "red"), width, Text("  "))
        if not (items or self.is_finding) and (self._problem or self.buffer.text):
            other = f" Tab tries {self._views[1][0]}." if len(self._views) > 1 else ""
            lines = paint(plain(self._problem or f"Nothing matches.{other}", "dim"), width, Text("  "))
        return [*lines, rule(width, "cyan"), self._hints(width)]

    def _list(self, items: Sequence[T]) -> None:
        self._items, self._index = items, self._start(items) if items else 0
        self._previewed = (), []

    def _take_found(self, finding: asyncio.Future[Sequence[T]]) -> None:
        if finding is not self._finding or finding.cancelled():
            return
        self._finding, error = None, finding.exception()
        self._problem = describe_failure(error) if error else ""
        self._list(() if error else finding.result())
        keys, self._early_keys = self._early_keys, []
        if self._listed == (self._views[0][0], self.buffer.text):
            for key in keys:
                key()
        self.on_found()

    def _stop_finding(self) -> None:
        if self._finding:
            self._finding.cancel()
        self._finding, self._early_keys = None, []

    def _line(self, index: int, width: int) -> Line:
        left, right = self._row(self._items[index])
        left = Text.assemble(("→ ", "cyan"), left, style="bold") if index == self._index else Text("  ") + left
        return spread(left, right, width) if right and right.cell_len < width // 2 else clipped(left, width)

    def _hints(self, width: int) -> Line:
        other = f"tab {self._views[1][0]}" if len(self._views) > 1 else ""
        hints = [
            *filter(None, ("enter choose", "esc cancel", other, "ctrl+o in full" * bool(self._in_full), self._hint))
        ]
        position = f"{self._index + 1:,}/{len(self._items):,}" if len(self._items) > self.page else ""
        right = Text("searching…", "yellow") if self.is_finding else Text(position, "dim")
        while len(hints) > 1 and len(" · ".join(hints)) >= width - right.cell_len:
            del hints[0 if other and hints[0] != other and width < 60 else -1]  # Enter and Esc are easily guessed.
        return spread(Text(" · ".join(hints), "dim"), right, width)


def matching(items: Sequence[T], words_of: Callable[[T], str]) -> Callable[[str], Sequence[T]]:
    """A view of the items that have every word typed."""

    def find(query: str) -> Sequence[T]:
        words = query.lower().split()
        return [item for item in items if all(map(words_of(item).lower().__contains__, words))] if words else items

    return find


def choice_picker(title: str, choices: Sequence[str], current: str | None = None) -> Picker[str]:
    def row(choice: str) -> Row:
        return plain(" ".join(choice.split())) + plain(" ✓" * (choice == current), "green"), Text()

    def start(items: Sequence[str]) -> int:
        return items.index(current) if current in items else 0

    def find(query: str) -> Sequence[str]:
        return sorted(matching(choices, str)(query), key=lambda choice: not choice.lower().startswith(query.lower()))

    return Picker(title, {"": find}, row, start=start)


def text_picker(title: str) -> Picker[str]:
    """Its one item is what has been typed."""
    return Picker(title, {"": lambda typed: [typed] if typed else []}, lambda typed: (plain(typed), Text()), hint="")
