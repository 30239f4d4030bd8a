"""The commands that take something out of the session: a file, a reply, a diff."""

import asyncio
import base64
from collections.abc import Sequence

from rich.text import Text

from playfilo.errors import PlayfiloError, UsageError
from playfilo.fs import private_opener, user_path
from playfilo.history.messages import AssistantMessage
from playfilo.text import count, well_formed
from playfilo.tui.app import App
from playfilo.tui.clipboard import copy_text
from playfilo.tui.drawing.cards import diff_card
from playfilo.tui.drawing.diffs import diff_heading, stat_lines
from playfilo.tui.drawing.footer import tilde
from playfilo.tui.drawing.paint import paint
from playfilo.types import ExportFormat, FileDiff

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
    if await asyncio.to_thread(copy_text, data):
        app.screen.say("Copied the last reply.")
    else:
        app.screen.output.write_raw(f"\x1b]52;c;{base64.b64encode(data).decode()}\x07")
        app.screen.say("Sent the last reply to the terminal's clipboard (OSC 52).")


async def diff(app: App, text: str) -> None:
    nodes = [word for word in text.split() if word.lower() != "--stat"]
    if len(nodes) > 2 or any(word.startswith("--") for word in nodes):
        raise UsageError("/diff takes --stat, and at most two nodes.")
    found = await app.agent.diff(*nodes)
    since = "" if nodes else " since this session's first prompt"
    if not found:
        app.screen.say(f"No file that snapshots cover has changed{since}.")
        return
    if len(nodes) < len(text.split()):
        app.screen.block(stat_lines(found, app.screen.width))
    else:
        show_diffs(app, found)
    added, removed = map(sum, zip(*(each.line_counts for each in found), strict=True))
    app.screen.say(f"{count(len(found), 'file')} changed{since}: +{added:,} -{removed:,}")


def show_diffs(app: App, found: Sequence[FileDiff]) -> None:
    width, room = app.screen.width, _MOST_DIFF_BYTES
    for each in found:
        app.screen.block(paint(diff_heading(each), width, Text("● ", "cyan")))
        if len(each.patch) > room:
            app.screen.write(paint(Text("Too long to show here: use `playfilo diff`.", "dim"), width, Text("  ")))
        elif any(each.line_counts):
            room -= len(each.patch)
            app.screen.write(diff_card(each.patch.decode(errors="replace"), width).lines)
