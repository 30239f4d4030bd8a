"""The commands that take something out of the session: a file, a reply, a diff."""

import asyncio
import base64
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from rich.text import Text

from playfilo.errors import PlayfiloError, UsageError
from playfilo.fs import private_opener, user_path
from playfilo.history.messages import AssistantMessage
from playfilo.text import count, well_formed
from playfilo.tui.app import App
from playfilo.tui.drawing.cards import diff_card
from playfilo.tui.drawing.diffs import diff_heading
from playfilo.tui.drawing.footer import tilde
from playfilo.tui.drawing.paint import paint
from playfilo.types import ExportFormat, FileDiff

_CLIPBOARDS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"], ["xsel", "--input", "--clipboard"])
_MOST_DIFF_BYTES = 200_000
_FORMATS: dict[str, ExportFormat] = {".html": "html", ".md": "markdown", ".jsonl": "jsonl"}


async def export(app: App, name: str) -> None:
    agent = app.agent
    file = agent.cwd / user_path(name.strip("\"'") or f"playfilo-{agent.session_id[:8]}.html")
    if agent.session.title is None:
        raise PlayfiloError("Nothing has been said yet, so there is nothing to export.")
    if file.suffix.lower() not in _FORMATS:
        raise UsageError("The file's name must end in .html, .md or .jsonl.")
    data = well_formed(agent.history.export(_FORMATS[file.suffix.lower()])).encode()
    if file.exists() and await app.window.ask(f"{tilde(file)} exists.", ["Keep it", "Replace it"]) != "Replace it":
        return
    with open(file, "wb", opener=private_opener) as opened:
        opened.write(data)
    app.screen.say(f"Exported to {tilde(file)}")


async def copy(app: App, _: str) -> None:
    replies = (node.message for node in reversed(app.agent.path))
    if not (text := next((one.text for one in replies if isinstance(one, AssistantMessage) and one.text.strip()), "")):
        raise PlayfiloError("There is no reply to copy yet.")
    data = well_formed(text).encode()
    if await asyncio.to_thread(_copy_with_a_program, data):
        app.screen.say("Copied the last reply.")
    else:
        app.screen.output.write_raw(f"\x1b]52;c;{base64.b64encode(data).decode()}\x07")
        app.screen.say("Sent the last reply to the terminal's clipboard (OSC 52).")


async def diff(app: App, names: str) -> None:
    if len(nodes := names.split()) > 2:
        raise UsageError("/diff takes at most two nodes.")
    show_diffs(app, found := await app.agent.diff(*nodes))
    since = "" if names else " since this session's first prompt"
    app.screen.say(f"{count(len(found), 'file') if found else 'No file that snapshots cover has'} changed{since}.")


def show_diffs(app: App, found: Sequence[FileDiff]) -> None:
    width, room = app.screen.width, _MOST_DIFF_BYTES
    for each in found:
        app.screen.block(paint(diff_heading(each), width, Text("● ", "cyan")))
        if len(each.patch) > room:
            app.screen.write(paint(Text("Too long to show here: use `playfilo diff`.", "dim"), width, Text("  ")))
        elif any(each.line_counts):
            room -= len(each.patch)
            app.screen.write(diff_card(each.patch.decode(errors="replace"), width).lines)


def _copy_with_a_program(data: bytes) -> bool:
    for command in _CLIPBOARDS:
        if shutil.which(command[0]):
            with suppress(OSError, subprocess.SubprocessError):  # Over SSH, they have no display to copy to.
                quiet = subprocess.DEVNULL
                return bool(subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=3, check=True))
    return False
