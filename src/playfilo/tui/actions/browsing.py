"""The pickers of nodes: a session's tree, and the hits of a search."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import TypeVar

from rich.text import Text

from playfilo import Agent, History
from playfilo.errors import PlayfiloError
from playfilo.history.describe import age, call_summary, full_text, preview, speaker
from playfilo.history.messages import AssistantMessage, ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.history.notes import carryover, is_instruction, is_note
from playfilo.history.tasks import task_mark
from playfilo.text import one_line
from playfilo.tui.drawing.diffs import file_names
from playfilo.tui.drawing.outline import Twig, outline
from playfilo.tui.drawing.paint import Line, clipped, paint, plain
from playfilo.tui.drawing.screen import Screen
from playfilo.tui.picker import Picker, Row
from playfilo.types import Hit, Scope, SnapshotError

T = TypeVar("T")

_TALK = ("user", "assistant", "toolResult", "bashExecution", "compaction", "branch_summary", "custom_message")
_VIEWS = {"messages": _TALK, "prompts": ("user",), "every entry": None}
_HITS = 50
_SLICE_SECONDS = 0.005
_PREVIEW_LINES = 10


def tree_picker(agent: Agent, screen: Screen, title: str, query: str = "") -> Picker[Twig]:
    history, head = agent.history, agent.head
    shape, labels = history.outline(), history.labels()
    tasks, own = history.tasks(), {link.id for link in shape}
    in_tasks = [link for task in tasks for link in history.outline(task.id) if link.id not in own]
    starts = {task.start for task in tasks}
    marks = {link.id for link in in_tasks if link.parent_id in starts}
    load = lru_cache(256)(history.node)

    @cache
    def rows(kinds: tuple[str, ...] | None) -> list[Twig]:
        """Unless every entry is wanted, a task has two rows: its start and its end."""
        ends = marks.union(task.head or "" for task in tasks if kinds is _TALK)
        folded = [link if link.id in ends else link._replace(kind="") for link in in_tasks]
        return outline([*folded, *shape], head, kinds, {*labels, *ends.difference(own)})

    texts: dict[str, str] = {}
    unread = (record.node for session in (None, *(task.id for task in tasks)) for record in history.records(session))

    async def filtered(twigs: list[Twig], words: list[str]) -> list[Twig]:
        """The next key cancels it, and the next filter reads on from there."""
        async for node in _between_keys(unread):
            texts[node.id] = f"{short(node.id)} {labels.get(node.id, '')} {full_text(node)}".lower()
        return [twig async for twig in _between_keys(twigs) if all(word in texts.get(twig.id, "") for word in words)]

    def view(kinds: tuple[str, ...] | None, typed: str) -> Sequence[Twig] | Awaitable[Sequence[Twig]]:
        return filtered(rows(kinds), typed.lower().split()) if typed else rows(kinds)

    def row(twig: Twig) -> Row:
        node, label = load(twig.id), labels.get(twig.id)
        mark = task_mark(node)
        left = Text.assemble(
            (twig.guide, "dim"),
            ("● " if twig.is_here else "", "magenta"),
            plain(f"[{one_line(label, 40)}] " if label else "", "yellow"),
            plain(f"{one_line(mark.name, 40)}: ", "cyan") if mark else _speaker(node),
            plain(
                one_line(mark.text, screen.width) if mark else preview(node, screen.width),
                "" if twig.on_path and node.kind != "toolResult" else "dim",
            ),
        )
        return left, Text(age(node.timestamp), "dim")

    return Picker(
        title,
        {name: partial(view, kinds) for name, kinds in _VIEWS.items()},
        row,
        preview=lambda twig, width: _preview(history, load(twig.id), width),
        in_full=lambda twig: _in_full(screen, load(twig.id)),
        start=lambda twigs: next((index for index, twig in enumerate(twigs) if twig.is_here), len(twigs) - 1),
        query=query,
    )


def search_picker(agent: Agent, screen: Screen, query: str) -> Picker[Hit]:
    def view(scope: Scope) -> Callable[[str], Sequence[Hit]]:
        return lambda typed: agent.history.search(typed, limit=_HITS, scope=scope) if typed else []

    def row(hit: Hit) -> Row:
        words, text = re.findall(r"\w+", picker.buffer.text.lower()), one_line(hit.snippet, 400)
        first = min((at for word in words if (at := text.lower().find(word)) >= 0), default=0)
        snippet = plain(f"…{text[first - screen.width // 5 :]}" if first > screen.width // 3 else text)
        snippet.highlight_words(words, "yellow", case_sensitive=False)
        elsewhere = "" if hit.session == agent.session_id else "other session · "
        return _speaker(hit.node) + snippet, Text(elsewhere + age(hit.node.timestamp), "dim")

    picker: Picker[Hit] = Picker(
        "Search",
        {"this project": view("project"), "all projects": view("all"), "this session": view("session")},
        row,
        preview=lambda hit, width: _preview(agent.history, hit.node, width),
        in_full=lambda hit: _in_full(screen, hit.node),
        query=query,
        hint="type to search",
    )
    return picker


def place_in_words(history: History, node_id: str) -> str:
    """A tool's result is told by its call. A jump leaves by a result of its own, which says nothing of the place."""
    call_id = None
    with suppress(PlayfiloError):
        for node in history.ancestors(node_id):
            if isinstance(message := node.message, ToolResultMessage):
                call_id = call_id or (message.call_id if message.tool_name != "tobe" else None)
            elif message:
                calls = message.calls if isinstance(message, AssistantMessage) else ()
                answered = [f"after {call_summary(call, 200)}" for call in calls if call.id == call_id]
                return answered[0] if answered else f"{speaker(node)}: {preview(node, 200)}"
    return ""


async def _between_keys(items: Iterable[T]) -> AsyncIterator[T]:
    """It pauses only after an item has been dealt with, so cancelling loses none."""
    since = time.monotonic()
    for item in items:
        yield item
        if time.monotonic() - since > _SLICE_SECONDS:
            await asyncio.sleep(0)
            since = time.monotonic()


def _speaker(node: Node) -> Text:
    style = {"assistant": "green", "toolResult": "dim"}.get(node.kind, "cyan" if is_instruction(node) else "magenta")
    return plain(f"{speaker(node)}: ", style)


def _title(node: Node) -> Text:
    return Text.assemble((short(node.id), "yellow"), " ", plain(speaker(node), "bold"))


def _preview(history: History, node: Node, width: int) -> list[Line]:
    title = _title(node)
    with suppress(SnapshotError):
        if changes := history.changes(node.id):
            title += plain(" · changed ", "dim") + plain(one_line(file_names(each.path for each in changes), 300))
    text = carryover(node) if is_note(node) else full_text(node)
    if isinstance(reply := node.message, AssistantMessage) and (reply.text.strip() or reply.calls):
        text = "\n".join([*(f"→ {call_summary(call, width - 4)}" for call in reply.calls), reply.text])
    text = text[: width * _PREVIEW_LINES]
    lines = [line for line in text.split("\n") if line.strip()][:_PREVIEW_LINES]
    return [clipped(Text("  ") + title, width), *paint(plain("\n".join(lines)), width, Text("  "))]


def _in_full(screen: Screen, node: Node) -> None:
    screen.block(paint(_title(node) + "\n" + plain(full_text(node)), screen.width))
