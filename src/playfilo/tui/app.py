"""What happens to what the user submits."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from functools import partial
from typing import Any

from playfilo import Agent, events
from playfilo.errors import describe_failure
from playfilo.history.messages import Image, Text, ToolCall, UserMessage
from playfilo.text import one_line
from playfilo.tui.attention import Attention
from playfilo.tui.drawing.diffs import file_names
from playfilo.tui.drawing.footer import Footer
from playfilo.tui.drawing.markdown import render_markdown
from playfilo.tui.drawing.paint import plain, rule
from playfilo.tui.drawing.screen import Screen
from playfilo.tui.transcript import Transcript
from playfilo.tui.window import LiveWindow

_TICK = 0.1


class App:
    """An open agent and the screen that shows it."""

    def __init__(
        self, agent: Agent, screen: Screen, transcript: Transcript, window: LiveWindow, attention: Attention
    ) -> None:
        self.agent = attention.agent = agent
        self.attention = attention
        self.screen, self.transcript, self.window, self.editor = screen, transcript, window, window.editor
        self.footer = window.footer = Footer(agent)
        self.editor.cwd, self.editor.list_files = agent.cwd, agent.list_files
        self.environ = dict(agent.environ)
        """For our own commands, when they run in a process of their own."""
        self.quitting = False
        self.planning: Callable[[], None] | None = None
        """While /plan is on: what ends its questions."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._work: set[asyncio.Task[None]] = set()
        agent.subscribe(self.footer)
        agent.subscribe(self._notice_run)

    async def send(self, text: str, images: Sequence[Image] = (), *, follow_up: bool = False) -> None:
        text, images = self.with_images(text, images)
        if self.agent.is_running:
            (self.agent.follow_up if follow_up else self.agent.steer)(text, images)
        else:
            await self.work(self._prompt(text, images))

    def with_images(self, text: str, others: Sequence[Image] = ()) -> tuple[str, list[Image]]:
        """The text as the model is to read it, and the images that its placeholders stand for."""
        text, pasted = self.editor.as_message(text)
        if (images := [*pasted, *others]) and (model := self.agent.model) and not model.images:
            self.screen.say(f"{model.name} reads no images, so it gets only your words. /model has others.", "yellow")
        return text, images

    async def shell(self, line: str) -> None:
        if command := line.lstrip("!").strip():
            await self.work(self._shell(command, in_context=not line.startswith("!!")))

    async def extension_command(self, name: str, text: str) -> None:
        async def run() -> None:
            self.screen.write(render_markdown(await self.agent.run_command(name, text), self.screen.width))

        await self.work(run())

    async def compact(self, instructions: str) -> None:
        async def run() -> None:
            if await self.agent.compact(instructions):
                await self.send_queued()
            else:
                self.screen.say("Stopped.", "yellow")

        await self.stop()
        await self.work(run())

    async def stop(self) -> None:
        """End all work, and put the queued messages back in the editor."""
        self.hand_back(await self.agent.abort())
        await _cancel(self._work)

    async def close(self) -> None:
        await self.stop()
        await _cancel(self._tasks)

    def stop_planning(self) -> None:
        if self.planning:
            self.planning()
            self.planning = None

    def hand_back(self, messages: Iterable[UserMessage]) -> None:
        self.editor.give_back(map(self.editor.as_text, messages))

    def arrive(self, headline: str, messages: int) -> None:
        """Show where the head has moved to, with the last few messages there."""
        self.screen.block([rule(self.screen.width, "magenta", plain(one_line(headline, 200), "bold magenta"))])
        if messages:
            self.transcript.replay(self.agent.path, messages)

    async def work(self, job: Coroutine[Any, Any, None]) -> None:
        """Start something that shows the spinner, and that Esc stops."""
        task = self.spawn(job)
        self._work.add(task)
        task.add_done_callback(self._work.discard)
        if self.window.busy_since is None:
            self.window.busy_since = time.monotonic()
            self.spawn(self._spin())
        await asyncio.sleep(0)  # So that the next submission finds the agent running.

    def spawn(self, job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(self.reporting(lambda: job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: job.close())  # It may have been cancelled before it began.
        return task

    async def reporting(self, job: Callable[[], Awaitable[None]]) -> None:
        """No failure ends the app."""
        try:
            await job()
        except Exception as error:
            self.screen.say(describe_failure(error), "red")
        finally:
            self.screen.invalidate()

    def _notice_run(self, event: events.Event) -> None:
        """One that an extension began can be seen and stopped like any other."""

        if isinstance(event, events.AgentStart) and not self._work:
            self.spawn(self.work(self._until_idle()))

    async def _until_idle(self) -> None:
        while self.agent.is_running:
            await self.agent.wait()

    async def _prompt(self, text: str, images: Sequence[Image]) -> None:
        seen: set[type] = set()
        unsubscribe = self.agent.subscribe(lambda event: seen.add(type(event)))
        try:
            reply = await self.agent.prompt(text, images)
        except Exception:
            self.hand_back(self.agent.take_queued())
            if events.AgentStart not in seen:  # There is no model, or a hook said no.
                self.hand_back([UserMessage((Text(text), *images))])
            raise
        finally:
            unsubscribe()
        if reply.stop_reason == "aborted":
            self.screen.say("Stopped.", "yellow")
        else:
            await self.send_queued()

    async def send_queued(self) -> None:
        """Messages that came too late for the run, or during a compaction."""
        if not self.agent.is_running and (waiting := self.agent.take_queued(only_next=True)):
            await self.send("\n\n".join(map(self.editor.as_text, waiting)))

    async def _shell(self, command: str, *, in_context: bool) -> None:
        call, began_in = ToolCall("", "!", {"command": command}), self.agent.session_id
        self.transcript(events.ToolStart(call))
        try:
            progress = partial(events.ToolProgress, call)
            await self.agent.shell(command, lambda text: self.transcript(progress(text)), in_context=in_context)
        finally:
            self.transcript.drop(call)
        if self.agent.session_id != began_in:
            self.screen.say(f"!{one_line(command, 40)} has ended. Its output is in the session that started it.")

    async def _spin(self) -> None:
        while self._work:
            await asyncio.wait(self._work, timeout=_TICK)
            self.screen.invalidate()
        self.window.busy_since = None

    async def may_revert(self, paths: Sequence[str]) -> bool:
        question = f"That would also revert edits made outside this session, in {file_names(paths)}."
        return await self.window.ask(question, ["Leave everything as it is", go := "Revert them too"]) == go


async def _cancel(tasks: set[asyncio.Task[None]]) -> None:
    if others := tasks - {asyncio.current_task()}:
        await asyncio.sleep(0)
        for task in others:
            if not task.cancelling():  # A second cancel would cut short the ending of a command's processes.
                task.cancel()
        await asyncio.wait(others)
