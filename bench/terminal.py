"""The terminal app: /tree on a long session, and the cost of drawing a token as a reply grows."""

import asyncio
import gc
import io
import itertools
import statistics
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path

from prompt_toolkit.data_structures import Size
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input

from bench.harness import Row, median_seconds, messages
from playfilo import open_agent
from playfilo.agent import events
from playfilo.agent.runtime import Runtime
from playfilo.history.messages import AssistantMessage, Text, UserMessage
from playfilo.llm.model import Delta
from playfilo.llm.scripted import ScriptedModel
from playfilo.store import sessions
from playfilo.tui.actions.browsing import tree_picker
from playfilo.tui.drawing.screen import Screen, Terminal
from playfilo.tui.transcript import Transcript
from playfilo.tui.window import LiveWindow

NODES, FEW_NODES = 10_000, 100
LINES = 3000
_PROSE = "A paragraph with **some** emphasis and `code`, long enough to wrap. " * 2 + "\n\n"
_CODE = '    total = sum(len(part) for part in parts if part != "")  # why\n'


def rows(scratch: Path) -> Iterator[Row]:
    yield asyncio.run(_token("a reply", "", _PROSE))
    yield asyncio.run(_token("one code block", "```python\n", _CODE))
    (opening, moving, filtering, stall, reading), few = (
        asyncio.run(_tree(scratch, NODES)),
        asyncio.run(_tree(scratch, FEW_NODES)),
    )
    yield Row(f"/tree opens on {NODES:,} nodes", opening, reading, "reading the session's nodes", 0.5)
    yield Row(f"/tree moves a page on {NODES:,} nodes", moving, few[1], f"on {FEW_NODES} nodes", 1.5)
    yield Row(f"/tree's first filter on {NODES:,} nodes", filtering, reading, "reading the session's nodes", 2)
    yield Row("The longest that a key waits during that filter", stall, reading, "reading the session's nodes", 0.1)


@asynccontextmanager
async def _app() -> AsyncIterator[tuple[Screen, Transcript, LiveWindow]]:
    with create_pipe_input() as keyboard:
        screen = Screen(Terminal(io.StringIO(), lambda: Size(40, 100), enable_cpr=False), keyboard)
        transcript = Transcript(screen, str)
        window = LiveWindow(screen, transcript, dict)
        running = asyncio.create_task(screen.run_async())
        await asyncio.sleep(0)
        yield screen, transcript, window
        screen.exit()
        await running


async def _token(where: str, opening: str, line: str) -> Row:
    """Each token gets a frame of its own here. In the app, tokens that come within 25 ms share one."""
    async with _app() as (screen, transcript, _):

        def draw(text: str) -> None:
            transcript(events.ReplyDelta(Delta("text", 0, text)))
            screen._redraw()

        tokens = [line[start : start + 4] for start in range(0, len(line), 4)]

        def per_token() -> float:
            return median_seconds(lambda: [draw(token) for token in tokens]) / len(tokens)

        draw(opening + line)
        early = per_token()
        draw(line * LINES)
        return Row(f"Draw a token {LINES:,} lines into {where}", per_token(), early, "at its start", 1.5)


async def _tree(scratch: Path, size: int) -> tuple[float, float, float, float, float]:
    """Seconds to open it, to move a page, to filter, of the filter's longest stall, and to read all its nodes."""
    options = {"cwd": scratch, "home": scratch / f"tree-{size}", "environ": {}, "discover": False}
    async with open_agent(ScriptedModel([]), **options) as agent, _app() as (screen, _, window):
        runtime = agent._runtime
        _fill(runtime, size)

        def drawn(change: Callable[[], object]) -> Callable[[], object]:
            return lambda: (change(), screen._redraw())

        def open_tree() -> None:
            window.picker = tree_picker(agent, screen, "Tree")

        opening = median_seconds(drawn(open_tree), 5)
        moving = median_seconds(drawn(lambda: window.picker.move(-window.picker.page)), 5)
        filters = [await _first_filter(screen, window, open_tree) for _ in range(3)]
        filtering, stall = map(statistics.median, zip(*filters, strict=True))
        reading = median_seconds(lambda: list(sessions.records(runtime.services.store, agent.session_id)), 3)
        return opening, moving, filtering, stall, reading


async def _first_filter(screen: Screen, window: LiveWindow, open_tree: Callable[[], None]) -> tuple[float, float]:
    """Seconds in all, and the longest turn of the event loop, which reads keys once a turn."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)  # As the command does.
    open_tree()
    screen._redraw()
    turns = [time.perf_counter()]
    window.picker.buffer.set_document(Document("lambda"))
    screen._redraw()
    while window.picker.is_finding:
        await asyncio.sleep(0)
        turns.append(time.perf_counter())
    screen._redraw()
    turns.append(time.perf_counter())
    gc.set_threshold(*thresholds)
    return turns[-1] - turns[0], max(after - before for before, after in itertools.pairwise(turns))


def _fill(runtime: Runtime, size: int) -> None:
    """Of every hundred messages, ten are on a branch that was left."""
    texts = messages()
    for _ in range(size // 100):
        update = runtime.session.begin_update()
        update.path = update.path[-1:]
        for number, text in enumerate(itertools.islice(texts, 100)):
            if number == 80:
                fork = update.path, update.head_entry_id
            elif number == 90:
                update.path, update.head_entry_id = fork
            update.add((AssistantMessage if number % 2 else UserMessage)((Text(text),)))
        runtime.session.apply(update)
