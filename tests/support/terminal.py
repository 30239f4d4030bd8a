"""A program in a real pseudo-terminal, and an emulator that shows what a user would see."""

import fcntl
import os
import select
import struct
import termios
import time

import pyte

from tests.support.fake_server.steps import PATIENCE
from tests.support.processes import start

ENTER, ESC, TAB, UP, DOWN, HOME = "\r", "\x1b", "\t", "\x1b[A", "\x1b[B", "\x1b[H"
ALT_ENTER, ALT_UP, SHIFT_TAB = "\x1b\r", "\x1b[1;3A", "\x1b[Z"


def ctrl(letter):
    return chr(ord(letter.upper()) - 64)


class _Screen(pyte.Screen):
    """With scrollback. pyte's own HistoryScreen is many times slower."""

    def __init__(self, columns, lines):
        self.scrollback = []
        super().__init__(columns, lines)

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(self.row(0))
        super().index()

    def row(self, y):
        line = self.buffer[y]
        return "".join(line[x].data for x in range(self.columns)).rstrip()


class Terminal:
    def __init__(self, command, *, columns=100, rows=30, env=None):
        self.raw = b""
        self._rows = {}
        self.screen = _Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        self._master, self._slave = os.openpty()
        os.set_blocking(self._master, False)
        self.resize(columns, rows)
        self._modes = termios.tcgetattr(self._slave)
        self.process = start(
            command,
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env={**os.environ, "TERM": "xterm-256color", **(env or {})},
            terminal=True,
        )

    @property
    def rows(self):
        for y in self.screen.dirty:
            self._rows[y] = self.screen.row(y)
        self.screen.dirty.clear()
        return [self._rows.get(y, "") for y in range(self.screen.lines)]

    @property
    def text(self):
        """The scrollback and the screen."""
        return "\n".join(self.screen.scrollback + self.rows)

    @property
    def editor(self):
        """What stands between the rules above and below the cursor."""
        rows, y = self.rows, self.screen.cursor.y
        rules = [index for index, row in enumerate(rows) if row.startswith("──")]
        top = max((index for index in rules if index < y), default=y - 1)
        bottom = min((index for index in rules if index > y), default=y + 1)
        return "\n".join(row[2:] for row in rows[top + 1 : bottom])

    def cell_of(self, text):
        y, row = next((y, row) for y, row in enumerate(self.rows) if text in row)
        return self.screen.buffer[y][row.index(text)]

    def press(self, *keys):
        data = "".join(keys).encode()
        while data:
            if select.select([self._master], [self._master], [], PATIENCE)[1]:
                data = data[os.write(self._master, data[:4096]) :]
            self._read(0)

    def paste(self, text):
        self.press("\x1b[200~", text, "\x1b[201~")

    def submit(self, text, then=None):
        """With `then`, wait until that text has appeared once more and the app is idle."""
        before = self.text.count(then) if then else 0
        self.press(text, ENTER)
        if then:
            self.until(lambda: self.text.count(then) > before and "esc to stop" not in self.text)

    def sees(self, *texts):
        self.until(lambda: all(text in self.text for text in texts))

    def until(self, condition):
        """Checked between frames."""
        deadline = time.monotonic() + PATIENCE
        while self.raw.rfind(b"\x1b[?2026h") > self.raw.rfind(b"\x1b[?2026l") or not condition():
            assert time.monotonic() < deadline, f"Waited in vain. The terminal shows:\n{self.text[-3000:]}"
            self._read(0.05)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def ends(self, code=0):
        """And leaves the terminal as it found it."""
        self.until(lambda: self.process.poll() is not None)
        self._read(0)
        assert self.process.returncode == code, self.text
        assert "Traceback" not in self.text
        assert termios.tcgetattr(self._slave) == self._modes
        assert self.raw.rfind(b"\x1b[?2004l") >= self.raw.rfind(b"\x1b[?2004h")
        assert self.raw.count(b"\x1b[22;2t") == self.raw.count(b"\x1b[23;2t") and not self.screen.title
        assert not self.screen.cursor.hidden and pyte.modes.DECAWM in self.screen.mode
        assert self.screen.cursor.x == 0 and not any(self.rows[self.screen.cursor.y :])

    def hang_up(self):
        os.close(self._master)
        self._master = None

    def close(self):
        self.process.kill()
        self.process.wait()
        for descriptor in filter(None, (self._master, self._slave)):
            os.close(descriptor)

    def _read(self, seconds):
        while select.select([self._master], [], [], seconds)[0]:
            data, seconds = os.read(self._master, 65536), 0
            self.raw += data
            self._stream.feed(data)
