"""Measuring whole processes."""

import os
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench.harness import in_turns

PLAYFILO = Path(sys.executable).with_name("playfilo")
TOOLS = Path(__file__).resolve().parents[1] / ".tools"

# A child inherits the peak of the process that starts it, so a small one stands in between.
_PRINT_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


def run(*command: object, cwd: Path | None = None, **environ: str) -> str:
    arguments = [str(part) for part in command]
    done = subprocess.run(arguments, cwd=cwd, env=os.environ | environ, input="", capture_output=True, text=True)
    assert done.returncode == 0, f"{arguments}: {done.stderr}"
    return done.stdout


def process_seconds(*commands: Sequence[object], cwd: Path | None = None, **environ: str) -> list[float]:
    """The median seconds of each, in turns."""
    works = [partial(run, *command, cwd=cwd, **environ) for command in commands]
    for work in works:
        work()  # Once for the caches.
    return in_turns(*works, repeat=7)


def peak_bytes(*arguments: object, **environ: str) -> int:
    return int(run(sys.executable, "-c", _PRINT_PEAK, PLAYFILO, *arguments, **environ))
