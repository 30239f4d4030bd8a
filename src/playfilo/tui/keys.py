"""What the keys do. They are Pi's."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from prompt_toolkit.filters import Condition
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from playfilo.tui import commands
from playfilo.tui.actions import jobs, settings, travel
from playfilo.tui.app import App
from playfilo.tui.drawing.screen import Screen
from playfilo.tui.picker import Picker
from playfilo.tui.transcript import Transcript
from playfilo.tui.window import LiveWindow

Job = Callable[[App], Awaitable[None]]

_SHIFT_ENTER = ("\x1b[13;2u", "\x1b[27;2;13~")
_TWICE_SECONDS = 1.0
_FAR = 10**9


def key_bindings(
    screen: Screen, window: LiveWindow, transcript: Transcript, post: Callable[[Job | None], None]
) -> KeyBindings:
    """`post` queues a job for when the agent is open and the jobs before it are done. `None` quits."""
    ANSI_SEQUENCES.update(dict.fromkeys(_SHIFT_ENTER, Keys.ControlJ))
    keys, editor = KeyBindings(), window.editor
    editing = Condition(lambda: window.picker is None)
    last_pressed: dict[str, float] = {}

    def on(*key: str, when: Any = editing) -> Callable[[Callable[[], object]], None]:
        def bind(action: Callable[[], object]) -> None:
            keys.add(*key, filter=when)(lambda event: action() and None)

        return bind

    def again(key: str) -> bool:
        before, last_pressed[key] = last_pressed.get(key, -_FAR), time.monotonic()
        return last_pressed[key] - before < _TWICE_SECONDS

    def submit(*, follow_up: bool) -> None:
        if editor.suggestions:
            is_command = editor.suggestions[0].text.startswith("/") and bool(editor.suggestions[0].about)
            editor.complete()
            if not is_command:
                return
        if editor.buffer.document.char_before_cursor == "\\":
            editor.buffer.delete_before_cursor()
            editor.buffer.insert_text("\n")
            return
        literal = editor.begins_folded
        if text := editor.take().lstrip("\n").rstrip():
            post(lambda app: commands.submit(app, text, follow_up=follow_up, literal=literal))

    @on("escape")
    def _escape() -> None:
        if editor.suggestions:
            editor.suggestions = []
        elif window.busy_since is not None:
            post(App.stop)
        elif not editor.buffer.text and again("escape"):
            last_pressed.clear()
            post(lambda app: travel.tree(app, ""))

    @on("c-c")
    def _interrupt() -> None:
        if editor.buffer.text:
            editor.remember([editor.take()])
        elif window.busy_since is not None:
            post(App.stop)
        elif again("c-c"):
            post(None)
        else:
            window.flash("Press ctrl+c again to quit.", _TWICE_SECONDS)

    @on("c-t")
    def _toggle_thinking() -> None:
        transcript.shows_thinking = not transcript.shows_thinking
        window.flash(f"Thinking is {'shown' if transcript.shows_thinking else 'hidden'} from here on.", 2)

    @keys.add(Keys.BracketedPaste, filter=editing)
    def _paste(event: KeyPressEvent) -> None:
        if event.data:
            editor.paste(event.data)
        else:  # What some terminals send when the clipboard has only an image.
            paste_image()

    def paste_image() -> None:
        fetch = editor.begin_image_paste()
        post(lambda app: fetch())

    on("enter")(lambda: submit(follow_up=False))
    on("escape", "enter")(lambda: submit(follow_up=True))
    on("c-j")(lambda: editor.buffer.insert_text("\n"))
    on("c-v")(paste_image)
    on("escape", "v")(paste_image)
    on("tab")(editor.complete)
    on("up")(lambda: editor.move(-1))
    on("down")(lambda: editor.move(1))
    on("c-o")(transcript.expand)
    on("c-b", when=editing & Condition(lambda: transcript.runs_command))(lambda: post(jobs.send_to_background))
    on("c-d", when=editing & Condition(lambda: not editor.buffer.text))(lambda: post(None))
    on("c-z", when=True)(screen.suspend)
    on("c-g")(lambda: post(lambda app: editor.edit_outside()))
    on("c-l")(lambda: post(lambda app: settings.model(app, "")))
    on("s-tab")(lambda: post(settings.next_thinking))
    on("escape", "up")(lambda: post(commands.dequeue))

    @keys.add(Keys.BracketedPaste, filter=~editing)
    def _paste_a_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text(" ".join(event.data[:2000].split()))

    in_picker: dict[str, Callable[[Picker[Any]], None]] = {
        "enter": Picker.accept,
        "c-j": Picker.accept,
        "escape": Picker.cancel,
        "c-c": Picker.cancel,
        "tab": Picker.next_view,
        "c-o": Picker.show_in_full,
        "up": lambda picker: picker.move(-1),
        "down": lambda picker: picker.move(1),
        "pageup": lambda picker: picker.move(-picker.page),
        "pagedown": lambda picker: picker.move(picker.page),
        "home": lambda picker: picker.move(-_FAR),
        "end": lambda picker: picker.move(_FAR),
    }
    for key, action in in_picker.items():
        on(key, when=~editing)(partial(window.tell_picker, action))
    return keys
