"""Opening the app, and closing it however it ends."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from typing import Any

from prompt_toolkit.keys import Keys
from rich.text import Text

from playfilo import Agent
from playfilo.errors import PlayfiloError
from playfilo.history.describe import is_shown
from playfilo.history.messages import Image
from playfilo.tui import commands
from playfilo.tui.actions import permissions, sessions
from playfilo.tui.actions.browsing import place_in_words
from playfilo.tui.app import App
from playfilo.tui.attention import Attention
from playfilo.tui.drawing.paint import paint
from playfilo.tui.drawing.screen import Printed, Screen, Terminal
from playfilo.tui.history import earlier_prompts
from playfilo.tui.keys import Job, key_bindings
from playfilo.tui.transcript import Transcript
from playfilo.tui.window import LiveWindow
from playfilo.types import PermissionAnswer, PermissionRequest
from playfilo.version import VERSION

Opener = Callable[..., AbstractAsyncContextManager[Agent]]

_WITHOUT_A_MODEL = ("login", "model", "demo", "import")


async def run_app(opener: Opener, text: str = "", images: Sequence[Image] = (), *, pick_session: bool = False) -> None:
    """`opener` is `open_agent` with the flags filled in."""
    launch = Launch(Screen(Terminal.of_stdout()), opener)
    if pick_session:
        launch.jobs.put_nowait(launch.pick_session)
    if text or images:
        launch.jobs.put_nowait(lambda app: commands.submit(app, text, images))
    printed: Any = Printed(launch.screen)
    with redirect_stdout(printed), redirect_stderr(printed):
        await launch.run()


class Launch:
    """The editor takes typing before the agent is open. What is submitted meanwhile waits in `jobs`."""

    def __init__(self, screen: Screen, opener: Opener) -> None:
        self.screen = screen
        self.app: App | None = None
        self.jobs: asyncio.Queue[Job | None] = asyncio.Queue()
        self._opener = opener
        self._flags: dict[str, Any] = getattr(opener, "keywords", {})
        self._transcript = Transcript(screen, self._describe)
        self._window = LiveWindow(screen, self._transcript, lambda: commands.offered(self.app))
        self._attention = Attention(screen, self._window, os.environ)

    async def run(self) -> None:
        screen, main = self.screen, asyncio.current_task()
        assert main

        def end(_: object) -> None:
            if not main.cancelling():
                main.cancel()

        def post(job: Job | None) -> None:
            if job or self.app:
                self.jobs.put_nowait(job)
            else:  # Quitting does not wait for a slow start.
                end(job)

        screen.key_bindings = keys = key_bindings(screen, self._window, self._transcript, post)
        # Ctrl-C is a signal only while another program has the terminal, and is then meant for that one.
        keys.add(Keys.SIGINT)(lambda event: None if screen.is_lent else end(event))
        title = Text.assemble(("playfilo", "bold magenta"), (f" {VERSION}", "dim"))
        hints = Text("/ commands · @ files · ! shell · /tree and /undo go back · /help", "dim")
        screen.write([*paint(title, screen.width), *paint(hints, screen.width)])
        drawn = asyncio.Event()
        screen.after_render += lambda _: drawn.set()
        drawing = asyncio.create_task(screen.run_async(set_exception_handler=False))
        drawing.add_done_callback(end)
        try:
            await drawn.wait()
            await self._serve()
        finally:
            drawing.remove_done_callback(end)
            if screen.is_running and not screen.is_done:
                screen.exit()
            with suppress(EOFError, OSError):  # The terminal is gone.
                await drawing
            screen.terminal.show_title(None)
            screen.write_out()

    async def pick_session(self, app: App) -> None:
        await sessions.resume(app, "")
        # Flags beat the session's own settings, as they do with --session.
        if model := self._flags.get("model"):
            app.agent.set_model(model)
        if level := self._flags.get("thinking"):
            app.agent.set_thinking(level)

    async def _serve(self) -> None:
        opened = self._opener(on_event=self._transcript, ask=self._window.ask, approve=self._approve, keep_unused=False)
        async with opened as agent:
            self.app = app = App(agent, self.screen, self._transcript, self._window, self._attention)
            if store := self._flags.get("store"):
                app.environ["PLAYFILO_STORE"] = os.fspath(store)
            try:
                self._greet(app)
                while not app.quitting and (job := await self.jobs.get()):
                    await app.reporting(partial(job, app))
            finally:
                await app.close()
        if agent.session_file and agent.session_file.exists():
            self.screen.say(f"To go on: playfilo --session {agent.session_id}")

    def _greet(self, app: App) -> None:
        app.editor.remember(earlier_prompts(app.agent))
        if any(is_shown(node, "default") for node in app.agent.path):
            sessions.show_resumed(app)
        try:
            app.agent.warm_up()
        except PlayfiloError as error:
            self.screen.say(str(error), "yellow")
            self.screen.say("Until then:", "")
            offers = {f"/{name}": commands.COMMANDS[name].about for name in _WITHOUT_A_MODEL}
            self.screen.write(commands.two_columns(offers, self.screen.width))
        self.screen.invalidate()

    async def _approve(self, request: PermissionRequest) -> PermissionAnswer:
        assert self.app
        return await permissions.approve(self.app, request)

    def _describe(self, node_id: str) -> str:
        assert self.app
        return place_in_words(self.app.agent.history, node_id)
