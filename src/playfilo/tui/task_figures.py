"""A task's figures in words, and the table that compares attempts."""

from collections.abc import Sequence

from playfilo.history.nodes import short
from playfilo.text import count, one_line
from playfilo.tui.drawing.paint import compact_number, duration
from playfilo.types import TaskInfo


def figures(task: TaskInfo) -> str:
    known = (count(task.steps, "step"), _lines(task) if task.changes else "", _cost(task), duration(task.seconds))
    return " · ".join(filter(None, known))


def verdict(attempt: TaskInfo) -> str:
    if attempt.state != "done":
        return "error" if attempt.state == "failed" else attempt.state
    return "-" if attempt.passed is None else "passed" if attempt.passed else "failed"


def table(attempts: Sequence[TaskInfo]) -> list[str]:
    """A heading, and a row for each. The models are named where they differ."""
    rows = [["#", "check", "lines", "tokens", "cost", "time", "head", "model"]]
    for number, each in enumerate(attempts, 1):
        used = [compact_number(each.usage.tokens) if each.usage else "-", _cost(each) or "-", duration(each.seconds)]
        rows.append([str(number), verdict(each), _lines(each), *used, short(each.head), each.model])
    if len({each.model for each in attempts}) == 1:
        rows = [row[:-1] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def left_behind(attempts: Sequence[TaskInfo]) -> list[str]:
    """A check may have passed only because of these."""
    return [
        f"Taking {each.name} will not bring its changes to: {one_line(', '.join(each.unkept), 200)}"
        for each in attempts
        if each.unkept
    ]


def smallest_passing(attempts: Sequence[TaskInfo]) -> TaskInfo | None:
    passing = (each for each in attempts if each.passed)
    return min(passing, key=lambda each: (sum(each.line_counts), len(each.changes)), default=None)


def _lines(task: TaskInfo) -> str:
    return "+{} -{}".format(*task.line_counts)


def _cost(task: TaskInfo) -> str:
    return f"${task.usage.cost.total:.3f}" if task.usage and task.usage.cost else ""
