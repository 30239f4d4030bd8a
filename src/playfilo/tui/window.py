"""The live lines, top to bottom: what is streaming, the editor or a picker, and the footer."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from prompt_toolkit.layout import Dimension, HSplit, Layout, Window
from prompt_toolkit.layout.controls import BufferControl, UIContent, UIControl
from prompt_toolkit.layout.processors import Processor, Transformation, TransformationInput
from rich.text import Text

from playfilo.tui.drawing.cards import open_steps
from playfilo.tui.drawing.footer import Footer
from playfilo.tui.drawing.paint import Line, duration, paint, plain, rule, spread, unwrapped
from playfilo.tui.drawing.screen import Screen
from playfilo.tui.editor import Editor
from playfilo.tui.picker import Picker, choice_picker, text_picker
from playfilo.tui.transcript import Transcript

T = TypeVar("T")

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_STILL_TYPING = 1.0
_PLAN_ROWS = 4


class Lines(UIControl):
    """Lines that are made once for each frame. Where there is too little room, the last ones are shown."""

    def __init__(self, screen: Screen, make: Callable[[], list[Line]]) -> None:
        self._screen, self._make = screen, make
        self._frame: tuple[int, list[Line]] = (-1, [])

    def preferred_height(self, *_: Any, **__: Any) -> int:
        return len(self._lines())

    def create_content(self, width: int, height: int) -> UIContent:
        lines = self._lines()[-height:]
        return UIContent(lines.__getitem__, len(lines), show_cursor=False)

    def _lines(self) -> list[Line]:
        if self._frame[0] != self._screen.render_counter:
            self._frame = self._screen.render_counter, self._make()
        return self._frame[1]


class _TabsAsSpaces(Processor):
    def apply_transformation(self, transformation_input: TransformationInput) -> Transformation:
        return Transformation([(style, text.replace("\t", " ")) for style, text, *_ in transformation_input.fragments])


class LiveWindow:
    def __init__(self, screen: Screen, transcript: Transcript, commands: Callable[[], Mapping[str, str]]) -> None:
        self.editor = Editor(screen, commands)
        self.footer: Footer | None = None
        self.picker: Picker[Any] | None = None
        self.busy_since: float | None = None
        self._questions = 0
        self._hint = ("", 0.0)
        self._screen, self._transcript = screen, transcript
        self._one_picker = asyncio.Lock()
        self._input = BufferControl(self.editor.buffer, [_TabsAsSpaces()], include_default_input_processors=False)
        field = Window(
            self._input,
            wrap_lines=True,
            get_line_prefix=self._prefix,
            dont_extend_height=True,
            height=lambda: Dimension(min=1, max=self._input_rows),
        )
        slack = Window(height=Dimension(preferred=0))
        parts = [self._window(self._above), self._window(self._heading), field, self._window(self._below), slack]
        screen.layout = Layout(HSplit(parts), field)

    @property
    def is_asking(self) -> bool:
        return self._questions > 0

    async def pick(self, picker: Picker[T]) -> T | None:
        async with self._one_picker:
            self.picker, self._input.buffer = picker, picker.buffer
            picker.on_found = self._screen.invalidate
            self._screen.invalidate()
            try:
                return await picker.answer
            finally:
                self._close_picker()

    def tell_picker(self, action: Callable[[Picker[Any]], None]) -> None:
        if picker := self.picker:
            action(picker)
            if picker.answer.done():  # At once, or the keys typed next would go to it.
                self._close_picker()

    async def ask(self, question: str, choices: Sequence[str] = ()) -> str | None:
        """The question goes to the scrollback, where it can be of any length."""
        picker = choice_picker("Choose", choices) if choices else text_picker("Answer")
        async with self._one_picker:
            self._screen.block(paint(plain(question, "bold"), self._screen.width, Text("? ", "bold yellow")))
        if self.editor.buffer.text:
            picker.deaf_until = time.monotonic() + _STILL_TYPING  # An Enter meant for a message must not say yes.
        self._questions += 1
        try:
            answer = await self.pick(picker)
        finally:
            self._questions -= 1
        self._screen.write(paint(plain(answer or "No answer.", "dim"), self._screen.width, Text("  ")))
        return answer

    def flash(self, hint: str, seconds: float) -> None:
        self._hint = hint, time.monotonic() + seconds
        asyncio.get_running_loop().call_later(seconds + 0.01, self._screen.invalidate)

    def _close_picker(self) -> None:
        self.picker, self._input.buffer = None, self.editor.buffer
        self._screen.invalidate()

    def _window(self, make: Callable[[], list[Line]]) -> Window:
        return Window(Lines(self._screen, make), dont_extend_height=True)

    @property
    def _input_rows(self) -> int:
        return 1 if self.picker else max(self._screen.height // 3, 1)

    @property
    def _colour(self) -> str:
        return "green" if self.editor.buffer.text.startswith("!") else "dim"

    def _prefix(self, line: int, wraps: int) -> Line:
        return unwrapped(Text("  " if line or wraps else "> ", "bold cyan"))

    def _above(self) -> list[Line]:
        if self.picker:
            return [[]]
        lines = [*self._transcript.live(), [], *self._transcript.queued()]
        if self.busy_since is not None:
            seconds = time.monotonic() - self.busy_since
            spinner = Text.assemble((_SPINNER[int(seconds * 10) % len(_SPINNER)], "cyan"), " ")
            background = " · ctrl+b to background" * self._transcript.runs_command
            hints = plain(f" · {duration(seconds)} · esc to stop{background}", "dim")
            status = spinner + plain(self._transcript.activity) + hints
            lines.insert(len(lines) - len(self._transcript.queued()), paint(status, self._screen.width)[0])
        if self.footer:
            lines += open_steps(self.footer.plan, self._screen.width, min(_PLAN_ROWS, self._screen.height // 8))
        typed = min(self.editor.buffer.document.line_count, self._input_rows)
        return lines[-max(self._screen.height - typed - 5, 1) :]

    def _heading(self) -> list[Line]:
        width = self._screen.width
        return self.picker.heading(width) if self.picker else [rule(width, self._colour)]

    def _below(self) -> list[Line]:
        width = self._screen.width
        if self.picker:
            return self.picker.body(width, self._screen.height - 5)
        lines = self.editor.menu() or (
            self.footer.lines(width) if self.footer else [unwrapped(Text("Starting…", "dim")), []]
        )
        if time.monotonic() < self._hint[1]:
            lines = [spread(Text(self._hint[0], "yellow"), Text(), width), *lines[1:]]
        return [rule(width, self._colour), *lines]
