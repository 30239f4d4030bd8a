"""`/login` and `/logout`. The key is typed into the command's own hidden prompt, never into the editor."""

import sys

from playfilo.errors import UsageError
from playfilo.tui.app import App


async def login(app: App, provider: str) -> None:
    had_a_model = app.agent.model is not None
    await _run("login", app, provider)
    if not had_a_model and (model := app.agent.model):
        app.screen.say(f"The model is {model.name}.")
        app.agent.warm_up()


async def logout(app: App, provider: str) -> None:
    await _run("logout", app, provider)


async def _run(command: str, app: App, provider: str) -> None:
    if len(provider.split()) > 1:
        raise UsageError(f"/{command} takes only a provider's name.")
    await app.stop()
    app.screen.write([[]])
    # Without -P, Python would import from the project's folder.
    words = [sys.executable, "-P", "-m", "playfilo", command, *([f"--provider={provider}"] if provider else [])]
    await app.screen.lend(words, app.agent.cwd, app.environ)
