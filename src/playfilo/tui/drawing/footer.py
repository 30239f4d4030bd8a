"""The two lines under the editor: where we are, and what the session has used."""

import asyncio
from contextlib import suppress
from itertools import islice
from pathlib import Path

from rich.text import Text

from playfilo import Agent, PlayfiloError, events
from playfilo.history.messages import Usage, total_usage
from playfilo.history.totals import usage_of
from playfilo.text import count, one_line
from playfilo.tui.drawing.paint import Line, compact_number, dollars, plain, spread
from playfilo.types import PlanStep

_METER_CELLS = 8
_RECORDS_AT_ONCE = 500
_MODE_COLOURS = {"read-only": "cyan", "ask": "dim", "sandbox": "green", "full": "red"}


class Footer:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._usage: Usage | None = None
        self._measured: tuple[tuple[object, ...], int] = ((), 0)
        self._planned: tuple[str | None, tuple[PlanStep, ...]] = (None, ())

    async def count_session(self) -> None:
        """What it used itself before we came, branches included. A long session is read between keys."""
        session_id, self._usage = self._agent.session_id, None
        with suppress(PlayfiloError):
            records = self._agent.history.records()
            while session_id == self._agent.session_id and (page := list(islice(records, _RECORDS_AT_ONCE))):
                self._usage = total_usage([self._usage, *(usage_of(each.node) for each in page if not each.copied)])
                await asyncio.sleep(0)
            if session_id == self._agent.session_id and self._agent.history.tasks():
                self._usage = total_usage(self._agent.stats().spent.values())

    def measure_again(self) -> None:
        self._measured = (), 0

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.MessageEnd | events.CompactionEnd) and event.node:
            self._usage = total_usage([self._usage, usage_of(event.node)])
        elif isinstance(event, events.TaskUpdate):
            self(event.event)

    def lines(self, width: int) -> list[Line]:
        agent, usage = self._agent, self._usage
        place = [tilde(agent.cwd), agent.session.name]
        if not agent.session_file:
            place.append("not saved")
        used = [Text(dollars(usage.cost.total))] if usage and usage.cost else []
        if usage:
            used.append(Text(f"↑{compact_number(usage.tokens - usage.output)} ↓{compact_number(usage.output)}"))
        waiting = len(agent.queued)
        jobs = sum(job.running for job in agent.jobs)
        busy = [f"{waiting} queued" * bool(waiting), count(jobs, "job") * bool(jobs)]
        mode = Text(agent.permissions, _MODE_COLOURS[agent.permissions])
        state = Text(" · ", "dim").join([*(Text(words, "yellow") for words in busy if words), mode])
        if (info := agent.model) and (window := agent.context_window):
            model = plain(
                f"{one_line(info.name if len(info.name) <= width // 3 else info.id, width // 2)} · {agent.thinking}",
                "dim",
            )
            used.insert(0, self._meter(window, width))
        else:
            model = Text("no model", "yellow")
        left = plain(one_line(" · ".join(filter(None, place)), 300), "dim")
        if width < 60:
            return [spread(left, model, width), spread(Text(" · ", "dim").join(used), state, width)]
        return [spread(left, state, width), spread(Text(" · ", "dim").join(used), model, width)]

    @property
    def plan(self) -> tuple[PlanStep, ...]:
        """Looked for once for each head, not for each frame."""
        if self._planned[0] != self._agent.head:
            self._planned = self._agent.head, self._agent.plan
        return self._planned[1]

    def _meter(self, window: int, width: int) -> Text:
        if self._measured[0] != (key := (self._agent.head, len(self._agent.tools))):
            self._measured = key, self._agent.context_tokens
        share = self._measured[1] / window
        full = min(round(share * _METER_CELLS), _METER_CELLS)
        colour = "not dim red" if share > 0.9 else "not dim yellow" if share > 0.7 else ""
        bar = "▰" * full + "▱" * (_METER_CELLS - full) + " " if width >= 60 else ""
        return Text(f"{bar}{share:.0%} of {compact_number(window)}", colour)


def tilde(path: Path) -> str:
    return str("~" / path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else str(path)
