import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest

from evaluation.checking import fault
from evaluation.task import KINDS, write_files
from evaluation.tasks import all_tasks

TASKS = {task.name: task for task in all_tasks()}


def each(kind=None):
    tasks = {name: task for name, task in TASKS.items() if kind in (None, task.kind)}
    return pytest.mark.parametrize("task", tasks.values(), ids=tasks)


def test_there_are_five_tasks_of_each_kind_and_they_are_the_same_each_time():
    assert Counter(task.kind for task in TASKS.values()) == dict.fromkeys(KINDS, 5)
    assert all_tasks() == list(TASKS.values())


@each()
def test_the_checker_passes_the_solution_but_not_the_untouched_task_or_the_wrong_answer(task, tmp_path):
    assert task.wrong
    for name, changes in {"untouched": {}, "wrong": task.wrong, "solved": task.solution}.items():
        write_files(tmp_path / name, {**task.files, **changes})
    assert fault(task, tmp_path / "untouched")
    assert re.match("AssertionError|RecursionError", fault(task, tmp_path / "wrong"))
    assert fault(task, tmp_path / "solved") is None


@each("dead-end")
def test_the_model_can_find_out_that_a_dead_end_is_one(task, tmp_path):
    command = ["build.py"] if "build.py" in task.files else ["-m", "unittest"]

    def output(name, changes):
        write_files(tmp_path / name, {**task.files, **changes})
        done = subprocess.run([sys.executable, "-S", *command], cwd=tmp_path / name, capture_output=True, text=True)
        return done.returncode, done.stderr

    assert output("solved", task.solution)[0] == 0
    assert re.search("AssertionError|RecursionError", output("wrong", task.wrong)[1])


@each("exploration")
def test_an_exploration_exceeds_its_window_even_without_repeated_lines(task):
    lines = [line for text in task.files.values() for line in text.splitlines()]
    assert sum(map(len, lines)) / 4 > 1.4 * task.window
    if task.name != "unguarded-writes":  # Code repeats its lines, and means nothing without their order.
        assert sum(map(len, set(lines))) / 4 > 1.4 * task.window


def test_the_unguarded_writes_are_those_that_running_the_handlers_finds():
    task, found, saved = TASKS["unguarded-writes"], {}, []
    item = SimpleNamespace(locked=False, draft=True)
    framework = {
        "db": SimpleNamespace(load=lambda id: item, save=saved.append),
        "allowed": lambda user, thing: thing is not item,
        "Denied": PermissionError,
        "log": id,
    }
    for path, source in task.files.items():
        exec(source.partition("\n")[2], framework)
        for name in re.findall(r"def (\w+)", source):
            with suppress(PermissionError):
                framework[name]("user", SimpleNamespace(id=1, get=lambda name, default: default))
            if saved:
                assert found.setdefault(path.removeprefix("handlers/").removesuffix(".py"), name) == name
                saved.clear()
    assert repr(found) in task.check


def test_a_frozen_file_must_not_change(tmp_path):
    task = TASKS["deep-includes"]
    write_files(tmp_path, {**task.files, **task.solution, "site/theme/colours.css": ".ink { color: navy }\n"})
    assert fault(task, tmp_path) == "site/theme/colours.css was changed"


def test_code_that_exits_or_hangs_does_not_pass(tmp_path):
    task = replace(TASKS["last-page"], check="import paging")
    write_files(tmp_path, {"paging.py": "raise SystemExit(0)"})
    assert fault(task, tmp_path) == "the check ended early"
    write_files(tmp_path, {"paging.py": "import time; time.sleep(60)"})
    assert fault(task, tmp_path, seconds=0.1) == "the check took more than 0.1 s"
