"""The same work at a depth of 1,000, and at a depth of 100,000 in a store of a million nodes."""

import asyncio
import statistics
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

from bench.harness import Row, median_seconds
from bench.processes import TOOLS, process_seconds, run
from bench.stores import take_in, write_session
from playfilo import Text, open_agent
from playfilo.config import load_config
from playfilo.history.messages import ToolCall
from playfilo.llm.scripted import ScriptedModel
from playfilo.memory.life import life
from playfilo.memory.recall import recall
from playfilo.memory.search import search
from playfilo.memory.trace import trace
from playfilo.memory.view import shell_view
from playfilo.store import sessions
from playfilo.store.opening import open_store

NODES, DEPTH, SESSION = 1_000_000, 100_000, 1000
RARE, COMMON = "quokka", "self"
_RG = TOOLS / "baselines/bin/rg"


def rows(scratch: Path) -> Iterator[Row]:
    (project := scratch / "project").mkdir()
    small, large = scratch / "small", scratch / "large"
    build(small, project, SESSION, SESSION)
    build(large, project, NODES, DEPTH)
    few, many = measure(small, project), measure(large, project)
    for work, seconds in many.items():
        yield Row(f"{work}, at depth {DEPTH:,} among {NODES:,} nodes", seconds, few[work], "at 1,000", target=2)

    with open_store(load_config(large)) as store:
        view = shell_view(store, str(project))
        for word, target in ((RARE, 1 / 100), (COMMON, 1 / 5)):
            grep = (_RG, "--count", "--ignore-case", "--word-regexp", "--no-filename", word, large / "sessions")
            found = sum(map(int, run(*grep).split()))
            assert search(view, word, scope="all")
            ours = median_seconds(partial(search, view, word, scope="all"))
            yield Row(
                f"Search for a word in {found:,} of {NODES:,} nodes", ours, process_seconds(grep)[0], "`rg`", target
            )


def build(home: Path, project: Path, nodes: int, depth: int) -> None:
    """One deep session in the project, which begins with the rare word, and then other projects' sessions."""
    (folder := home / "sessions").mkdir(parents=True)
    (home / "config.toml").write_text("[snapshots]\nenabled = false")
    with open_store(load_config(home), create=True) as store:
        take_in(store, write_session(folder / "0.jsonl", project, depth, 0, compacted=True, first=f"a {RARE} appears"))
        for seed in range(1, 1 + (nodes - depth) // SESSION):
            take_in(store, write_session(folder / f"{seed}.jsonl", home / f"project-{seed % 30}", SESSION, seed))


def measure(home: Path, project: Path) -> dict[str, float]:
    async def resume() -> None:
        async with open_agent(cwd=project, home=home, continue_latest=True, discover=False) as agent:
            assert 100 <= len(agent._runtime.session.path) < 200

    asyncio.run(resume())  # The first time, it levels the file with the graph.
    times = {"Resume a compacted session": median_seconds(lambda: asyncio.run(resume()))}
    times["A jump"] = asyncio.run(jump_seconds(home, project))
    with open_store(load_config(home)) as store:
        view = shell_view(store, str(project), confined=True)
        works = {
            "`life`": lambda: life(view, ancestors=20),
            "`recall`": lambda: recall(view, "HEAD"),
            "`trace`": lambda: trace(view, limit=1000),
            "`sessions`": lambda: sessions.recent(store, str(project)),
            "Search for a rare word": lambda: search(view, RARE),
        }
        return times | {name: median_seconds(work, repeat=51) for name, work in works.items()}


async def jump_seconds(home: Path, project: Path) -> float:
    """From one request to the next, which has the note."""
    moments = []

    def step(request: object) -> list[Text | ToolCall]:
        moments.append(time.perf_counter())
        jump = ToolCall("call", "tobe", {"target_node_hash": target, "carryover_message": "a note"})
        return [jump] if len(moments) < 20 else [Text("Done.")]

    async with open_agent(ScriptedModel([step] * 20), cwd=project, home=home, continue_latest=True) as agent:
        target = agent._runtime.session.path[-10].id
        await agent.prompt("go")
    return statistics.median(later - earlier for earlier, later in pairwise(moments))
