"""`/reload`."""

from pathlib import Path

from rich.text import Text

from playfilo.errors import UsageError
from playfilo.tui.app import App
from playfilo.tui.attention import TerminalSettings
from playfilo.tui.drawing.footer import tilde
from playfilo.tui.drawing.paint import paint, plain
from playfilo.types import Reloaded

_COLOURS = {"added": "green", "changed": "cyan", "removed": "red"}


async def reload(app: App, _: str) -> None:
    async def run() -> None:
        settings = TerminalSettings.read()
        changes = await app.agent.reload()
        app.attention.settings = settings
        app.footer.measure_again()
        app.screen.say("Reloaded." if changes else "Reloaded. Nothing has changed.")
        for each in changes:
            colour = _COLOURS.get(each.change, "yellow")
            line = plain(f"{each.kind} {_name(each, app.agent.cwd)}: ") + plain(each.change, colour)
            app.screen.write(paint(line, app.screen.width, Text("  "), Text("    ")))
        await app.send_queued()

    if app.agent.is_running:
        raise UsageError("The agent is at work. Use /reload when it has ended, or after esc.")
    await app.work(run())


def _name(reloaded: Reloaded, cwd: Path) -> str:
    if reloaded.kind not in ("instructions", "extension"):
        return reloaded.name
    file = Path(reloaded.name)
    return str(file.relative_to(cwd)) if file.is_relative_to(cwd) else tilde(file)
