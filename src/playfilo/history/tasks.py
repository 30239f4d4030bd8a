"""How a task shows in the graph: its branch begins with a hidden entry, under the call that started it."""

from dataclasses import dataclass

from playfilo.history.entries import as_object, as_text
from playfilo.history.nodes import Node

TASK = "playfilo.task"
"""The `customType` of that entry. Its `data` is a `TaskMark`."""


@dataclass(frozen=True)
class TaskMark:
    session: str
    """The id of the task's own session, whose head is where the task has got to."""
    name: str
    """Such as `task 2`, `attempt 1` or `side question`."""
    text: str
    """The start of what it was asked."""
    call: str | None
    """The id of the `delegate` call. `None` if the user or a program started it."""


def task_mark(node: Node) -> TaskMark | None:
    if node.kind != "custom" or node.entry.get("customType") != TASK:
        return None
    data = as_object(node.entry.get("data"))
    session, name, text = (as_text(data.get(key)) or "" for key in ("session", "name", "text"))
    return TaskMark(session, name, text, as_text(data.get("call")))
