"""Snapshots of a repository of 20,000 files."""

import asyncio
import itertools
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Row, median_seconds, messages
from playfilo import open_agent
from playfilo.config import load_config
from playfilo.fs import private_folder
from playfilo.history.messages import Text
from playfilo.llm.model import Request
from playfilo.llm.scripted import ScriptedModel
from playfilo.workspace.workspace import Workspace

FILES = 20_000


def rows(scratch: Path) -> Iterator[Row]:
    files = make_repository(project := scratch / "project")
    waits = [_first_prompt(project, scratch / f"home-{n}", snapshots=bool(n % 2)) for n in range(7)][1:]
    request_on, request_off = (statistics.median(request for request, _ in waits[start::2]) for start in (0, 1))
    first_snapshot = statistics.median(whole for _, whole in waits[::2])
    yield Row("First request, during the first snapshot of 20,000 files", request_on, request_off, "snapshots off")
    yield Row("The same", request_on, first_snapshot, "that first snapshot", 0.05)

    workspace, ours, theirs = Workspace(load_config(scratch / "home-1"), project), [], []
    for file in files[:: FILES // 15]:
        file.write_text("changed")
        theirs.append(median_seconds(lambda: _git(project, "status"), 1))
        ours.append(median_seconds(workspace.snapshot, 1))
    yield Row("Snapshot after one changed file of 20,000", *map(statistics.median, (ours, theirs)), "`git status`", 2)


def make_repository(project: Path) -> list[Path]:
    files = [project / f"package{n // 1000}" / f"module{n // 20}" / f"file{n}.py" for n in range(FILES)]
    for file, text in zip(files, messages(), strict=False):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
    (project / "build").mkdir()
    (project / "build" / "output").touch()
    (project / ".gitignore").write_text("build/\n*.pyc\n")
    time.sleep(1)  # git reads again every file that is as young as its index.
    _git(project, "init")
    _git(project, "-c", "core.bigFileThreshold=1", "add", ".")  # Into one pack, which is quicker.
    _git(project, "-c", "user.name=Bench", "-c", "user.email=", "-c", "gc.auto=0", "commit", "-qm", "Start")
    return files


def _git(project: Path, *arguments: str) -> None:
    subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True)


def _first_prompt(project: Path, home: Path, *, snapshots: bool) -> tuple[float, float]:
    """Seconds from opening an agent on a new home to its first request, and to the end of the prompt."""
    (private_folder(home) / "config.toml").write_text(f"[snapshots]\nenabled = {str(snapshots).lower()}\n")
    asked = []

    def reply(request: Request) -> list[Text]:
        asked.append(time.perf_counter())
        return [Text("Hello.")]

    async def prompt() -> None:
        async with open_agent(ScriptedModel(itertools.repeat(reply)), cwd=project, home=home) as agent:
            await agent.prompt("Hello.")

    start = time.perf_counter()
    asyncio.run(prompt())
    return asked[0] - start, time.perf_counter() - start
