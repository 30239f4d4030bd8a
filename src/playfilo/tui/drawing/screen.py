"""The terminal: scrollback that is written once, above a few live lines that are redrawn."""

import asyncio
import io
import os
import signal
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from prompt_toolkit.application import Application, in_terminal, run_in_terminal
from prompt_toolkit.data_structures import Size
from prompt_toolkit.input import Input
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.renderer import print_formatted_text

from playfilo.text import one_line, printable
from playfilo.tui.drawing.paint import Line, paint, plain

_FRAME_SECONDS = 0.025
_WITHOUT_A_TITLE = ("linux", "dumb", "eterm-color")


class Terminal(Vt100_Output):
    _holding = False
    _title: str | None = None

    @classmethod
    def of_stdout(cls) -> "Terminal":
        descriptor = sys.stdout.fileno()

        def size() -> Size:
            columns, rows = 0, 0
            with suppress(OSError):
                columns, rows = os.get_terminal_size(descriptor)
            return Size(rows or 24, columns or 80)

        # Not sys.stdout itself: what a hang-up left in its buffer would change the exit code.
        stream = io.TextIOWrapper(io.BufferedWriter(io.FileIO(descriptor, "w", closefd=False)), sys.stdout.encoding)
        return cls(stream, size, os.environ.get("TERM"), ColorDepth.from_env(), enable_cpr=False)

    @contextmanager
    def frame(self) -> Iterator[None]:
        """One write, which terminals that know mode 2026 also show at once. Erasing and redrawing never flicker."""
        if self._holding:
            yield
            return
        self._holding = True
        self.write_raw("\x1b[?2026h")
        try:
            yield
        finally:
            self._holding = False
            self.write_raw("\x1b[?2026l")
            self.flush()

    def show_title(self, title: str | None) -> None:
        """`None` puts back the one from before. A terminal that keeps no stack of titles is left with none."""
        if title != self._title and self.term not in _WITHOUT_A_TITLE:
            save, restore = "\x1b[22;2t" * (self._title is None), "\x1b[23;2t" * (title is None)
            self.write_raw(f"{save}\x1b]2;{printable(one_line(title or '', 200))}\x07{restore}")
            self._title = title
            self.flush()

    def flush(self) -> None:
        if not self._holding:
            with suppress(OSError):  # After a hang-up, the session must still be closed.
                super().flush()


class Screen(Application[None]):
    def __init__(self, terminal: Terminal, keyboard: Input | None = None) -> None:
        super().__init__(
            input=keyboard,
            output=terminal,
            erase_when_done=True,
            include_default_pygments_style=False,
            min_redraw_interval=_FRAME_SECONDS,
        )
        self.ttimeoutlen = self.timeoutlen = 0.04  # How long Esc waits to turn out to be the start of another key.
        self.is_lent = False
        self.terminal = terminal
        self._unwritten: deque[Line] = deque()

    @property
    def width(self) -> int:
        return self.output.get_size().columns

    @property
    def height(self) -> int:
        return self.output.get_size().rows

    def write(self, lines: Iterable[Line]) -> None:
        """Add to the scrollback with the next frame. Any thread may."""
        self._unwritten.extend(lines)
        self.invalidate()

    def block(self, lines: Iterable[Line]) -> None:
        self.write([[], *lines])

    def say(self, text: str, style: str = "dim") -> None:
        self.block(paint(plain(text, style), self.width))

    def write_out(self) -> None:
        if not self._unwritten:
            return
        lines = [self._unwritten.popleft() for _ in range(len(self._unwritten))]
        with self.terminal.frame():
            self.renderer.erase()
            text: Line = [fragment for line in lines for fragment in (*line, ("", "\n"))]
            print_formatted_text(self.output, text, self.renderer.style, color_depth=self.color_depth)

    async def lend(self, command: Sequence[str], cwd: Path | None = None, env: Mapping[str, str] | None = None) -> int:
        """Run a program that takes over the terminal."""
        self.write_out()
        async with in_terminal():
            self.is_lent = True
            self.terminal.show_title(None)
            try:
                process = await asyncio.create_subprocess_exec(*command, cwd=cwd, env=env)
                try:
                    return await process.wait()
                except asyncio.CancelledError:
                    process.terminate()
                    await process.wait()
                    raise
            finally:
                self.is_lent = False

    def suspend(self) -> None:
        def stop() -> None:
            self.terminal.show_title(None)
            os.kill(0, signal.SIGTSTP)

        run_in_terminal(stop)

    def _redraw(self, render_as_done: bool = False) -> None:
        if self.is_running and not self.is_lent:
            with self.terminal.frame():
                self.write_out()
                super()._redraw(render_as_done)

    def _on_resize(self) -> None:
        """A narrower window has wrapped our live lines anew, so they begin higher up than the renderer thinks."""
        if self.is_lent:
            return
        with self.terminal.frame():
            if drawn := self.renderer.last_rendered_screen:
                cursor = drawn.get_cursor_position(self.layout.current_window)
                rows = (drawn.data_buffer[y] for y in range(cursor.y))
                ends = [max((x for x, cell in row.items() if cell.char != " "), default=0) for row in rows]
                self.output.write_raw("\r")
                self.output.cursor_up(sum(end // self.width for end in (*ends, cursor.x)))
            super()._on_resize()


class Printed(io.TextIOBase):
    """Stands in for stdout and stderr, so that what an extension prints or logs does not tear the live lines."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._unfinished = ""

    def write(self, text: str) -> int:
        ended, newline, self._unfinished = (self._unfinished + text).rpartition("\n")
        if newline:
            self._screen.write(paint(plain(ended, "dim"), self._screen.width))
        return len(text)
