"""Tasks: how they overlap, what one adds to the store, and how soon its files are ready."""

import asyncio
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.harness import Row, median_seconds
from bench.snapshots import make_repository
from bench.stores import take_in, write_session
from playfilo import open_agent
from playfilo.config import load_config
from playfilo.history.messages import AssistantMessage, Text
from playfilo.llm.model import Delta, ModelInfo, Request
from playfilo.store.base import Store
from playfilo.store.opening import open_store
from playfilo.workspace.task_folders.folder import TaskFolder
from playfilo.workspace.workspace import Workspace

_TABLES = ("nodes", "blobs", "pf_entries", "pf_snapshots")


class _Slow:
    info, secrets = ModelInfo("scripted", "slow", "openai-completions", 1_000_000), ()

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> AssistantMessage:
        await asyncio.sleep(self._seconds)
        return AssistantMessage((Text("Done."),), "stop", self.info.api, self.info.provider, self.info.id)

    async def close(self) -> None:
        pass


def rows(scratch: Path) -> Iterator[Row]:
    (small := scratch / "small").mkdir()
    (small / "file").write_text("text")
    (home := scratch / ".playfilo").mkdir()
    (home / "config.toml").write_text("[tasks]\nat_once = 8\n")
    for files in ("read", "own"):
        eight, one = asyncio.run(_eight_and_one(small, files))
        yield Row(f"Eight tasks (`{files}`), at a second a reply", eight, one, "one task", 1.5)
    deep, shallow = (asyncio.run(_rows_added(scratch, small, depth)) for depth in (10_000, 100))
    yield Row("Rows that a task adds to the store, at depth 10,000", deep, shallow, "at depth 100", 1, "")
    yield from _copies(scratch)


async def _eight_and_one(project: Path, files: str) -> tuple[float, float]:
    async with open_agent(_Slow(1), cwd=project, discover=False) as agent:
        await agent.prompt("Begin.")
        times: dict[int, list[float]] = {8: [], 1: []}
        for number in [8, 1] * 3:
            start = time.perf_counter()
            ended = await agent.delegate(["Answer."] * number, files=files)
            times[number].append(time.perf_counter() - start)
            assert [task.answer for task in ended] == ["Done."] * number
    return statistics.median(times[8]), statistics.median(times[1])


async def _rows_added(scratch: Path, project: Path, depth: int) -> int:
    def size(store: Store) -> int:
        return sum(store.value(f"SELECT COUNT(*) FROM {table}") for table in _TABLES)

    home = scratch / f"home-{depth}"
    with open_store(load_config(home), None, create=True) as store:
        session = take_in(
            store, write_session(scratch / f"{depth}.jsonl", project, depth, depth, compacted=depth > 100)
        )
        async with open_agent(_Slow(0), cwd=project, home=home, session=session.id, discover=False) as agent:
            await agent.prompt("Begin.")
            before = size(store)
            [task] = await agent.delegate("Answer.")
            assert task.answer == "Done."
            return size(store) - before


def _copies(scratch: Path) -> Iterator[Row]:
    """Each with the snapshot that it starts from. The project has had its first, as it has after any prompt."""
    files, config = make_repository(project := scratch / "project"), load_config()
    workspace, first, again, theirs = Workspace(config, project), [], [], []
    workspace.snapshot()
    for number in range(3):
        add = ["git", "worktree", "add", "-q", "--detach", str(scratch / f"linked-{number}")]
        theirs.append(median_seconds(lambda add=add: subprocess.run(add, cwd=project, check=True), 1))
        folder = TaskFolder(config, project, project, "")
        for times in (first, again):
            files[number].write_text(text := f"uncommitted {len(first)} {len(again)}")
            times.append(median_seconds(lambda folder=folder: folder.fill(workspace.snapshot().id), 1))
            assert (folder.root / files[number].relative_to(project)).read_text() == text
            time.sleep(1)  # As a task does. git reads again every file that is as young as its index.
            (folder.root / files[-1].relative_to(project)).write_text("a task's change")
            folder.snapshot()
    baseline = statistics.median(theirs)
    yield Row("A task's own copy of 20,000 files", statistics.median(first), baseline, "`git worktree add`", 1.5)
    yield Row("The next task's, in that folder", statistics.median(again), baseline, "`git worktree add`", 0.3)
