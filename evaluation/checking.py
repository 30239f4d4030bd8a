"""Judging a project. The checker is never written to disk: it reaches a new interpreter on stdin."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from evaluation.task import Task

_PASSED = "the checker ran to its end"


def fault(task: Task, project: Path, seconds: float = 30) -> str | None:
    """Why the task is not solved, or `None` if it is."""
    for name, text in task.files.items():
        file = project / name
        if name.startswith(tuple(task.frozen)) and not (file.is_file() and file.read_bytes() == text.encode()):
            return f"{name} was changed"
    for cache in list(project.rglob("__pycache__")):  # It would hide an edit of the same size in the same second.
        shutil.rmtree(cache, ignore_errors=True)
    # An exit code would not do: the project's code may call sys.exit(0) when it is imported.
    program = f"import sys\nsys.path.insert(0, '')\n{task.check}\nprint({_PASSED!r})"
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-I", "-S", "-X", "utf8", "-"]
        try:
            done = subprocess.run(
                command,
                input=program,
                cwd=project,
                env={"HOME": scratch, "TMPDIR": scratch},
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return f"the check took more than {seconds:g} s"
    if _PASSED in done.stdout:
        return None
    return (done.stderr.strip().splitlines() or ["the check ended early"])[-1][:300]
