"""The live line of each task that is under way."""

import time
from dataclasses import replace

from rich.text import Text

from playfilo import events
from playfilo.text import one_line
from playfilo.tui.drawing.paint import Line, plain, spread
from playfilo.tui.task_figures import figures
from playfilo.types import TaskInfo

MARKS = {
    "waiting": ("·", "dim"),
    "running": ("○", "yellow"),
    "done": ("●", "green"),
    "failed": ("✗", "red"),
    "stopped": ("✗", "yellow"),
}


class TaskRows:
    def __init__(self) -> None:
        self.latest: dict[str, TaskInfo] = {}
        """Of every task since the app started, by id."""
        self._shown: dict[str, float] = {}
        """With the time of each one's last event."""

    def __call__(self, event: events.TaskStart | events.TaskUpdate | events.TaskEnd) -> None:
        self._shown[event.task.id] = time.monotonic()
        self.latest[event.task.id] = event.task
        if not any(self.latest[each].state in ("waiting", "running") for each in self._shown):
            self._shown.clear()

    def lines(self, width: int, limit: int) -> list[Line]:
        """Where not all fit, those that run come first."""
        tasks = [_by_now(self.latest[each], heard) for each, heard in self._shown.items()]
        if len(tasks) > limit:
            tasks.sort(key=lambda task: (task.state != "running", task.state != "waiting"))
        more = f"{len(tasks) - limit} more · " * (len(tasks) > limit)
        hint = [spread(Text(f"  {more}/tasks opens one", "dim"), Text(), width)] if tasks else []
        return [_row(task, width) for task in tasks[:limit]] + hint


def _by_now(task: TaskInfo, heard: float) -> TaskInfo:
    return replace(task, seconds=task.seconds + time.monotonic() - heard) if task.state == "running" else task


def _row(task: TaskInfo, width: int) -> Line:
    title = one_line(task.text, max(width // 4, 12)) if task.name.startswith("task") or not task.activity else ""
    left = Text.assemble("  ", MARKS[task.state], " ", (task.name, "bold"), " ", plain(title))
    left += plain(f"{' ' * bool(title)}{one_line(task.activity or task.error or '', width)}", "dim")
    return spread(left, Text(figures(task) if task.state != "waiting" and width >= 60 else "", "dim"), width)
