"""For a user who is looking elsewhere: the terminal's title, and a bell or a notification when it is their turn."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from playfilo import Agent, PlayfiloError
from playfilo.config import load_config
from playfilo.text import one_line, printable
from playfilo.tui.drawing.screen import Screen
from playfilo.tui.window import LiveWindow

Method = Literal["auto", "bell", "osc9", "osc777", "osc99", "off"]
State = Literal["ready", "working", "waiting"]

_SUBJECT_LENGTH = 60
_MARKS = {"ready": "", "working": "● ", "waiting": "? "}
_BY_NAME: dict[str, Method] = {
    "iterm": "osc9",
    "kitty": "osc99",
    "ghostty": "osc777",
    "wezterm": "osc777",
    "foot": "osc777",
}
_BY_VARIABLE = {"KITTY_WINDOW_ID": "kitty", "GHOSTTY_RESOURCES_DIR": "ghostty", "WEZTERM_PANE": "wezterm"}


@dataclass(frozen=True)
class TerminalSettings:
    """The `[terminal]` table."""

    title: bool = True
    notify: Method = "auto"
    notify_after: float = 10
    """Seconds without a key, after which the user is taken to be away."""

    @classmethod
    def read(cls) -> "TerminalSettings":
        return load_config().section("terminal", cls)


class Attention:
    """Looks at each frame, since whatever changes the state also redraws."""

    def __init__(self, screen: Screen, window: LiveWindow, environ: Mapping[str, str]) -> None:
        self.settings = TerminalSettings.read()
        self.agent: Agent | None = None
        self._screen, self._window, self._environ = screen, window, environ
        self._state: State = "ready"
        self._last_key = time.monotonic()
        self._has_called = False
        """Since the last key. A run that ends in a question calls once."""
        self._reminder: asyncio.TimerHandle | None = None
        self._fork: tuple[object, str | None] = None, None
        screen.key_processor.before_key_press += self._on_key
        screen.before_render += self._on_frame

    def _on_key(self, _: object) -> None:
        self._last_key, self._has_called = time.monotonic(), False

    def _on_frame(self, _: object) -> None:
        window, before = self._window, self._state
        self._state = "waiting" if window.is_asking else "ready" if window.busy_since is None else "working"
        self._screen.terminal.show_title(_MARKS[self._state] + self._subject if self.settings.title else None)
        away_in = self._last_key + self.settings.notify_after - time.monotonic()
        if self._state == "waiting" and away_in > 0:
            if self._reminder:
                self._reminder.cancel()
            self._reminder = asyncio.get_running_loop().call_later(away_in, self._screen.invalidate)
        elif self._state == "waiting":
            self._call("Playfilo has a question")
        elif (before, self._state) == ("working", "ready") and away_in <= 0:
            self._call("Playfilo has finished")

    def _call(self, headline: str) -> None:
        if not self._has_called:
            self._has_called = True
            self._screen.terminal.write_raw(notification(self.settings.notify, self._environ, headline, self._subject))

    @property
    def _subject(self) -> str:
        if not self.agent:
            return "playfilo"
        session, folder = self.agent.session, self.agent.cwd.name or "/"
        title = session.name or (
            self._title_of_fork(self.agent) if session.start and not session.continues else session.title
        )
        return f"{one_line(title or 'playfilo', _SUBJECT_LENGTH)} · {one_line(folder, 30)}"

    def _title_of_fork(self, agent: Agent) -> str | None:
        """Its first prompt is its parent's, which may be open in the next tab. The store is asked once a state."""
        if self._fork[0] != (key := (agent.session_id, self._state)):
            self._fork = key, agent.session.title
            with suppress(PlayfiloError):
                self._fork = key, agent.history.titles([agent.session], _SUBJECT_LENGTH)[agent.session_id]
        return self._fork[1]


def notification(method: Method, environ: Mapping[str, str], headline: str, body: str) -> str:
    """What to write to the terminal."""
    body = printable(one_line(body, 200))
    match _method_for(environ) if method == "auto" else method:
        case "osc9":
            sequence = f"\x1b]9;{headline}: {body}\x07"
        case "osc777":
            sequence = f"\x1b]777;notify;{headline};{body.replace(';', ',')}\x07"
        case "osc99":
            sequence = f"\x1b]99;;{headline}: {body}\x1b\\"
        case other:
            return "\x07" * (other == "bell")
    # tmux passes it on only with allow-passthrough. The bell marks the window either way.
    return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\\x07" if environ.get("TMUX") else sequence


def _method_for(environ: Mapping[str, str]) -> Method:
    """A terminal's variables are inherited by others started from it, so its own word for itself comes first."""
    names = environ.get("TERM_PROGRAM", "")
    if names in ("", "tmux"):
        left_behind = (name for variable, name in _BY_VARIABLE.items() if variable in environ and "TMUX" in environ)
        names = " ".join([environ.get("TERM", ""), environ.get("LC_TERMINAL", ""), *left_behind])
    if environ.get("STY"):  # GNU screen swallows them all.
        return "bell"
    return next((method for name, method in _BY_NAME.items() if name in names.lower()), "bell")
