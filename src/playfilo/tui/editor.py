"""Where the user types: the text, its history, long pastes, and the menu of completions."""

import asyncio
import itertools
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from rich.text import Text

from playfilo.errors import PlayfiloError
from playfilo.history.messages import Image, UserMessage
from playfilo.text import count, one_line, well_formed
from playfilo.tui.clipboard import pasted_image
from playfilo.tui.completion import (
    Suggestion,
    command_suggestions,
    file_suggestions,
    path_suggestions,
    project_files,
)
from playfilo.tui.drawing.paint import Line, clipped, plain
from playfilo.tui.drawing.screen import Screen

_PASTE_LINES, _PASTE_LENGTH = 10, 1000
_EDITABLE_LENGTH = 5000
_PLACEHOLDER = re.compile(r"\[paste #\d+: [\d,]+ \w+\]")
_IMAGE = re.compile(r"\[image #(\d{1,6})\]")
_LAST_WORD = re.compile(r"(?:\A|\s)(\S*)\Z")
_MENU_ROWS = 6


class Editor:
    def __init__(self, screen: Screen, commands: Callable[[], Mapping[str, str]]) -> None:
        self.buffer = Buffer(on_text_changed=self._on_change, on_cursor_position_changed=self._on_move)
        self.cwd = Path.cwd()
        self.list_files: Callable[[], list[str]] = list
        self.suggestions: list[Suggestion] = []
        self._screen = screen
        self._commands = commands
        self._chosen = 0
        self._pastes: dict[str, str] = {}
        self._images: dict[str, Image] = {}
        self._image_numbers = itertools.count(1)
        self._files: asyncio.Task[list[str]] | None = None
        self._past: list[str] = []
        self._steps_back = 0
        self._draft = ""

    @property
    def text(self) -> str:
        return _PLACEHOLDER.sub(lambda match: self._pastes.get(match[0], match[0]), self.buffer.text)

    @property
    def begins_folded(self) -> bool:
        """A ! or / that the user cannot see must not make a command of it."""
        return bool(_PLACEHOLDER.match(self.buffer.text.lstrip("\n")))

    def take(self) -> str:
        text = self.text
        self._set("")
        self._steps_back, self._files = 0, None
        return text

    def give_back(self, texts: Iterable[str]) -> None:
        """Before whatever has been typed since."""
        if folded := [self._foldable(text) for text in texts]:
            self._set("\n\n".join(filter(None, [*folded, self.buffer.text])))

    def as_text(self, message: UserMessage) -> str:
        """With a placeholder for each image, which the user can keep or delete."""
        text = message.text
        for image in (part for part in message.content if isinstance(part, Image)):
            self._images[number := str(next(self._image_numbers))] = image
            text += f" [image #{number}]"
        return text

    def begin_image_paste(self) -> Callable[[], Awaitable[None]]:
        """The placeholder comes at once, so that an Enter which is quicker than the clipboard still sends the image."""
        number = str(next(self._image_numbers))
        self.buffer.insert_text(placeholder := f"[image #{number}] ")

        async def fetch() -> None:
            try:
                self._images[number], note = await asyncio.to_thread(pasted_image, os.environ)
            except PlayfiloError:
                if (at := self.buffer.text.find(placeholder)) >= 0:
                    text, cursor = self.buffer.text.replace(placeholder, "", 1), self.buffer.cursor_position
                    self.buffer.document = Document(text, max(cursor - len(placeholder), min(cursor, at)))
                raise
            self._screen.say(f"{placeholder}{note}")

        return fetch

    def as_message(self, text: str) -> tuple[str, list[Image]]:
        """Words that follow an image may refer to it, so then each keeps its place, as `[image 1]` and so on."""
        found = [match for match in _IMAGE.finditer(text) if match[1] in self._images]
        if not found:
            return text, []
        names = {number: f"[image {index}]" for index, number in enumerate(dict.fromkeys(m[1] for m in found), 1)}
        images, first = [self._images[number] for number in names], found[0].start()
        if not _IMAGE.sub(lambda match: "" if match[1] in names else match[0], text[first:]).strip():
            return text[:first].rstrip(), images
        return _IMAGE.sub(lambda match: names.get(match[1], match[0]), text), images

    def paste(self, text: str) -> None:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        is_long = len(text) > _PASTE_LENGTH or text.count("\n") >= _PASTE_LINES
        self.buffer.insert_text(self._fold(text) if is_long else text)

    def remember(self, texts: Iterable[str]) -> None:
        for text in texts:
            if self._past[-1:] != [text]:
                self._past.append(text)

    def move(self, step: int) -> None:
        """Up or down: in the menu, else in the text, else in the history."""
        document = self.buffer.document
        if self.suggestions:
            self._chosen = (self._chosen + step) % len(self.suggestions)
        elif not (document.on_first_line if step < 0 else document.on_last_line):
            (self.buffer.cursor_up if step < 0 else self.buffer.cursor_down)()
        elif 0 <= self._steps_back - step <= len(self._past):
            self._draft = self._draft if self._steps_back else self.buffer.text
            self._steps_back -= step
            self._set(self._foldable(self._past[-self._steps_back]) if self._steps_back else self._draft)

    def complete(self) -> None:
        if not self.suggestions:
            self.suggestions, self._chosen = path_suggestions(self._word, self.cwd), 0
            if len(self.suggestions) != 1:
                return
        text = self.suggestions[self._chosen].text
        self.buffer.delete_before_cursor(len(self._word))
        self.buffer.insert_text(text)

    def menu(self) -> list[Line]:
        first = max(min(self._chosen - _MENU_ROWS // 2, len(self.suggestions) - _MENU_ROWS), 0)
        column = max((len(each.label) for each in self.suggestions if each.about), default=0) + 2
        lines = []
        for index, each in enumerate(self.suggestions[first : first + _MENU_ROWS], first):
            mark, style = ("→ ", "bold cyan") if index == self._chosen else ("  ", "")
            label = plain(mark + one_line(each.label, 200).ljust(column), style)
            lines.append(clipped(label + plain(one_line(each.about, 200), "dim"), self._screen.width))
        if len(self.suggestions) > _MENU_ROWS:
            lines.append(clipped(Text(f"  {self._chosen + 1} of {len(self.suggestions)}", "dim"), self._screen.width))
        return lines

    async def edit_outside(self) -> None:
        program = os.environ.get("VISUAL") or os.environ.get("EDITOR") or shutil.which("nano") or "vi"
        with tempfile.TemporaryDirectory(prefix="playfilo-") as folder:
            file = Path(folder) / "prompt.md"
            file.write_text(well_formed(self.text), "utf-8")
            if code := await self._screen.lend(["sh", "-c", f"{program} {shlex.quote(str(file))}"]):
                raise PlayfiloError(f"{program} ended with code {code}, so the text is unchanged. Set $EDITOR.")
            self._set(self._foldable(file.read_text("utf-8-sig", "replace").rstrip("\n")))

    @property
    def _word(self) -> str:
        match = _LAST_WORD.search(self.buffer.document.text_before_cursor[-300:])
        return match[1] if match else ""

    def _set(self, text: str) -> None:
        self.buffer.document = Document(text)
        self.suggestions = []  # Or a command from the history would take over the arrow keys.
        self._screen.invalidate()

    def _foldable(self, text: str) -> str:
        return self._fold(text) if len(text) > _EDITABLE_LENGTH else text

    def _fold(self, text: str) -> str:
        lines = text.rstrip("\n").count("\n") + 1
        size = count(lines, "line") if lines > 1 else count(len(text), "character")
        self._pastes[placeholder := f"[paste #{len(self._pastes) + 1}: {size}]"] = text
        return placeholder

    def _on_move(self, _: object) -> None:
        if self.suggestions:
            self._on_change(_)

    def _on_change(self, _: object) -> None:
        word, self._chosen, self.suggestions = self._word, 0, []
        if word.startswith("/") and word == self.buffer.text:
            self.suggestions = command_suggestions(word, self._commands())
        elif word.startswith(("@/", "@~", "@./", "@../")):
            self.suggestions = path_suggestions(word[1:], self.cwd, "@")
        elif word.startswith("@"):
            if not self._files:
                self._files = asyncio.create_task(asyncio.to_thread(project_files, self.cwd, self.list_files))
                self._files.add_done_callback(self._on_change)
            elif self._files.done() and not self._files.cancelled():
                self.suggestions = file_suggestions(word[1:], self._files.result())
        self._screen.invalidate()
