"""`/why`."""

from playfilo.errors import UsageError
from playfilo.tui.app import App


async def why(app: App, place: str) -> None:
    if not place:
        raise UsageError("Name a line of a file, as in /why src/app.py:12.")
    # An @ is how the editor completes a file's name.
    app.screen.say(str(app.agent.history.why(place.removeprefix("@").replace('"', ""))), "")
