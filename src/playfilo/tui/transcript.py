"""From the agent's events to the scrollback, and to the live lines above the editor."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from rich.text import Text

from playfilo import events
from playfilo.history.describe import is_shown
from playfilo.history.entries import as_object, as_text
from playfilo.history.messages import AssistantMessage, Thinking, ToolCall, ToolResultMessage, UserMessage
from playfilo.history.messages import Text as TextPart
from playfilo.history.nodes import Node
from playfilo.history.notes import carryover, is_note
from playfilo.text import count, one_line
from playfilo.tui.drawing import cards
from playfilo.tui.drawing.cards import Card
from playfilo.tui.drawing.markdown import MarkdownStream, render_markdown
from playfilo.tui.drawing.paint import Line, clipped, compact_number, paint, plain
from playfilo.tui.drawing.screen import Screen
from playfilo.tui.drawing.task_rows import TaskRows
from playfilo.types import Delta

Drawing = Callable[[int, bool], Card]
"""From a width, and whether to leave nothing out."""

_THINKING = "dim italic"
_LIVE_OUTPUT = 8000


@dataclass
class _Running:
    call: ToolCall
    output: str = ""


class Transcript:
    def __init__(self, screen: Screen, describe: Callable[[str], str]) -> None:
        """`describe` gives a few words on a node, by its id."""
        self.shows_thinking = True
        self.tasks = TaskRows()
        self._screen = screen
        self._describe = describe
        self._stream: MarkdownStream | None = None
        self._part: tuple[str, int] | None = None
        self._streamed: set[str] = set()
        self._activity = ""
        self._written = 0
        self._retry_at = 0.0
        self._running: dict[int, _Running] = {}
        self._queued: list[tuple[str, UserMessage]] = []
        self._shortened: deque[Drawing] = deque(maxlen=50)
        self._watching = False

    @property
    def activity(self) -> str:
        if (wait := self._retry_at - time.monotonic()) > 0:
            return f"Retrying in {wait:.0f} s"
        return self._activity or "Working"

    @property
    def runs_command(self) -> bool:
        return any(running.call.name in ("bash", "!") for running in self._running.values())

    def __call__(self, event: events.Event) -> None:
        screen = self._screen
        match event:
            case events.ReplyStart():
                self._end_part()
                self._streamed.clear()
            case events.ReplyDelta(delta):
                self._add(delta)
            case events.MessageEnd(node):
                self._show_new(node)
            case events.ToolStart(call):
                self._running[id(call)] = _Running(call)
            case events.ToolProgress(call, text) if running := self._running.get(id(call)):
                running.output = (running.output + text)[-_LIVE_OUTPUT:]
            case events.ToolEnd(call, result):
                self.drop(call)
                if call.name != "tobe" or result.is_error:  # A jump has its own card.
                    self._card(partial(cards.tool_card, call, result))
            case events.Jumped(left, target):
                screen.block(cards.jump_card(event, (self._describe(left), self._describe(target)), screen.width).lines)
            case events.RetryStart(attempt, attempts, seconds, error):
                self._end_part()
                self._retry_at = time.monotonic() + seconds
                again = " The reply starts over." * bool(self._streamed)
                screen.say(f"{error} Retry {attempt} of {attempts} in {seconds:.0f} s.{again}", "yellow")
            case events.RetryEnd() | events.AgentEnd():
                self._retry_at = 0
            case events.CompactionStart():
                self._end_part()
                self._activity = "Compacting"
            case events.CompactionEnd(_, node, before, after, error):
                self._activity = ""
                if node:
                    title = f"Compacted: {compact_number(before)} → {compact_number(after)} tokens"
                    self._card(partial(_summary_card, title, node))
                elif error and event.reason != "manual":  # Which raises, and is reported then.
                    screen.say(f"Compaction failed, and nothing was changed. {error}", "yellow")
            case events.ResultsCleared(number, before, after):
                tokens = f"{compact_number(before)} → {compact_number(after)} tokens"
                screen.say(f"Cleared {count(number, 'old result')} from the context: {tokens}")
            case events.QueueChanged(steering, follow_ups):
                self._queued = [("Steering", one) for one in steering] + [("Follow-up", one) for one in follow_ups]
            case events.JobEnded(job):
                screen.say(
                    f"Job {job.id} ({one_line(job.command, 60)}) {job.state}.", "yellow" if job.exit_code else "dim"
                )
            case events.TaskUpdate(event=events.ReplyDelta() | events.ToolProgress()):
                return  # Nothing that its line shows has changed.
            case events.TaskStart() | events.TaskUpdate() | events.TaskEnd():
                self.tasks(event)
            case events.Notice(text):
                screen.say(text, "yellow")
        screen.invalidate()

    def live(self) -> list[Line]:
        width = self._screen.width
        lines = self._stream.pending() if self._stream else []
        limit = max(self._screen.height - 12, cards.OUTPUT_LINES) if self._watching else cards.OUTPUT_LINES
        for running in self._running.values():
            lines = [*lines, [], *cards.call_card(running.call, Text("○", "yellow"), width).lines]
            lines += cards.output_card(running.output, width, limit, end=True).lines[-limit:]
        if tasks := self.tasks.lines(width, max(self._screen.height // 3, 2)):
            lines = [*lines, *tasks] if self._running else [*lines, [], *tasks]
        return lines

    def queued(self) -> list[Line]:
        rows = [f"{kind}: {one_line(message.text, 200)}" for kind, message in self._queued[-3:]]
        return [clipped(plain(row, "dim"), self._screen.width) for row in rows]

    def drop(self, call: ToolCall) -> None:
        self._running.pop(id(call), None)
        self._watching &= bool(self._running)

    def expand(self) -> None:
        """Show more of the running tool, or all of the last thing that was shortened."""
        if any(running.output for running in self._running.values()):
            self._watching = not self._watching
        elif self._shortened:
            self._screen.block(self._shortened.pop()(self._screen.width, True).lines)
        else:
            self._screen.say("Nothing else was shortened. /tree shows any step in full.")

    def replay(self, path: Sequence[Node], limit: int) -> None:
        """The end of a conversation that was not seen to happen."""
        self._shortened.clear()
        shown = [node for node in path if is_shown(node, "default")]
        if len(shown) > limit:
            self._screen.say(f"… {count(len(shown) - limit, 'earlier message')} (/tree)")
        replies = (node.message for node in shown[-limit - 100 :] if isinstance(node.message, AssistantMessage))
        calls = {call.id: call for reply in replies for call in reply.calls}
        for node in shown[-limit:]:
            if isinstance(result := node.message, ToolResultMessage):
                call = calls.get(result.call_id) or ToolCall(result.call_id, result.tool_name)
                self._card(partial(cards.tool_card, call, result))
            elif is_note(node):
                self._screen.block(cards.note_card(carryover(node), self._screen.width).lines)
            else:
                self._streamed.clear()
                self._show_new(node)
                if isinstance(reply := node.message, AssistantMessage) and reply.failed:
                    self._screen.say(reply.error or "Stopped.", "red" if reply.error else "yellow")

    def _add(self, delta: Delta) -> None:
        if self._part != (delta.kind, delta.index):
            self._end_part()
            self._part = delta.kind, delta.index
            if delta.kind == "text" or (delta.kind == "thinking" and self.shows_thinking):
                self._stream = MarkdownStream(lambda: self._screen.width, _THINKING * (delta.kind == "thinking"))
        self._streamed.add(delta.kind)
        self._written += len(delta.text)
        if self._stream:
            self._screen.write(self._stream.feed(delta.text))
        if delta.kind == "toolcall":
            self._activity = f"Preparing {one_line(delta.tool_name, 40) or 'a call'} ({self._written:,} characters)"
        elif delta.kind == "thinking":
            self._activity = "Thinking"

    def _end_part(self) -> None:
        if self._stream:
            self._screen.write(self._stream.close())
        self._stream, self._part, self._activity, self._written = None, None, "", 0

    def _show_new(self, node: Node) -> None:
        raw, width = as_object(node.entry.get("message")), self._screen.width
        if isinstance(message := node.message, AssistantMessage):
            self._end_part()
            for part in message.content:
                if isinstance(part, TextPart) and "text" not in self._streamed:
                    self._screen.write(render_markdown(part.text, width))
                elif isinstance(part, Thinking) and "thinking" not in self._streamed and self.shows_thinking:
                    self._screen.write(render_markdown(part.text, width, _THINKING))
        elif node.kind == "bashExecution":
            self._card(partial(cards.shell_card, raw))
        elif "summary" in node.entry:
            self._card(partial(_summary_card, "Compacted" if node.kind == "compaction" else "Another branch", node))
        elif isinstance(message, UserMessage) and not is_note(node) and node.entry.get("display") is not False:
            self._card(partial(cards.prompt_card, message))

    def _card(self, draw: Drawing) -> None:
        card = draw(self._screen.width, False)
        self._screen.block(card.lines)
        if card.shortened:
            self._shortened.append(draw)


def _summary_card(title: str, node: Node, width: int, whole: bool) -> Card:
    hint = "" if whole else " (ctrl+o shows the summary)"
    lines = paint(Text.assemble((title, "bold"), (hint, "dim italic")), width, Text("◆ ", "magenta"))
    return Card(lines + render_markdown(as_text(node.entry["summary"]) or "", width) if whole else lines, not whole)
