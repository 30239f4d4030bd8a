"""`push --files` and `pull --files` of a project with 2,000 files and 100 snapshots."""

import asyncio
import contextlib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import click

from bench.harness import Row, median_seconds, messages
from playfilo import open_agent
from playfilo.cli.transfer.sync import pull_command, push_command
from playfilo.config import load_config
from playfilo.history.messages import Text
from playfilo.llm.scripted import ScriptedModel
from playfilo.store.files import StoredSnapshots
from playfilo.store.opening import open_store

FILES, SNAPSHOTS = 2_000, 100


def rows(scratch: Path) -> Iterator[Row]:
    project, url, texts = scratch / "project", str(scratch / "team.db"), messages()
    files = [project / f"module{n // 20}" / f"file{n}.py" for n in range(FILES)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(next(texts), "utf-8")

    async def work() -> None:
        async with open_agent(ScriptedModel(itertools.repeat(lambda request: [Text("Noted.")])), cwd=project) as agent:
            for file in files[:: FILES // SNAPSHOTS]:
                file.write_text(next(texts), "utf-8")
                await agent.prompt("I have changed a file.")

    asyncio.run(work())
    with contextlib.chdir(project):
        first, second = _timed(push_command, url), _timed(push_command, url)
        os.environ["PLAYFILO_HOME"] = str(scratch / "colleague")
        pull = _timed(pull_command, url)
    with open_store(load_config(), url) as store:
        stored = StoredSnapshots(store).size()
    yield Row("Files sent by a second `push --files`", second[1], first[1], "the first", 0, unit="")
    yield Row("That second push", second[0], first[0], "the first")
    yield Row("`pull --files` of it all", pull[0], first[0], "that first push")
    yield Row("Space for 100 snapshots in a store", stored, sum(f.stat().st_size for f in files), "the files", unit="B")


def _timed(command: click.Command, url: str) -> tuple[float, int]:
    """Seconds, and the files that it says it copied."""
    with contextlib.redirect_stdout(io.StringIO()) as said:
        seconds = median_seconds(lambda: command.main([url, "--files"], standalone_mode=False), 1)
    return seconds, int(said.getvalue().splitlines()[1].split()[1].replace(",", ""))
