"""All the tasks: those written out in the folders here, and the explorations, which are generated."""

from pathlib import Path

from evaluation.task import KINDS, Task, read_task
from evaluation.tasks.explorations import explorations


def all_tasks() -> list[Task]:
    written = map(read_task, Path(__file__).parent.glob("*/*.txt"))
    return sorted([*written, *explorations()], key=lambda task: (KINDS.index(task.kind), task.name))
