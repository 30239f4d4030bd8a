"""Writing a session, opening it, and its size on disk."""

import asyncio
import gc
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from operator import add
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from bench.harness import Row, in_turns, median_seconds, seconds
from bench.processes import TOOLS, run
from bench.stores import conversation
from playfilo import open_agent
from playfilo.cli.main import GC_THRESHOLD
from playfilo.config import load_config
from playfilo.history.context import context
from playfilo.history.entries import message_json
from playfilo.history.messages import Message, UserMessage
from playfilo.memory.search import search
from playfilo.memory.view import View
from playfilo.session.update import load_path
from playfilo.store.base import Store
from playfilo.store.fulltext.index import MAX_BACKLOG
from playfilo.store.opening import open_store

ENTRIES = 10_000

_LANGGRAPH = """
import json, statistics, sys, time
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

texts, times, thread = json.load(open(sys.argv[1])), [], {"configurable": {"thread_id": "1"}}
builder = StateGraph(MessagesState).add_node("model", lambda state: {}).add_edge(START, "model")
with SqliteSaver.from_conn_string(sys.argv[2]) as saver:
    graph, put = builder.compile(checkpointer=saver), saver.put
    graph.update_state(thread, {"messages": [("user", text) for text in texts[:1000]]}, "model")

    def timed_put(*arguments):  # The checkpointer's share alone, without the graph's.
        start = time.perf_counter()
        result = put(*arguments)
        times.append(time.perf_counter() - start)
        return result

    saver.put = timed_put
    for text in texts[1000:]:
        graph.update_state(thread, {"messages": [("user", text)]}, "model")
print(statistics.mean(times))
"""


class Written(NamedTuple):
    """The seconds that each message took."""

    head: str
    commits: list[float]
    trailing: list[float]
    inserts: list[float]


def rows(scratch: Path) -> Iterator[Row]:
    said = list(islice(conversation(), ENTRIES))
    with closing(sqlite3.connect(scratch / "bare.db", isolation_level=None)) as bare:
        bare.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE messages (json TEXT)")
        written = asyncio.run(write(scratch, said, bare))
        yield from committing(scratch, said, written)
        with open_store(load_config()) as store:
            yield from opening(store, written.head, bare)
            size = store.value("PRAGMA page_count") * store.value("PRAGMA page_size")
    yield Row("Store size for each message, index included", size / ENTRIES, 1024, "its text", target=3.5, unit="B")
    yield asyncio.run(search_with_backlog(scratch))


async def write(scratch: Path, said: list[Message], bare: sqlite3.Connection) -> Written:
    """We and the bare insert take turns, so that both meet the same disk."""

    def insert(message: Message) -> None:
        bare.execute("INSERT INTO messages VALUES (?)", [json.dumps(message_json(message, 0))])

    run("git", "init", project := scratch / "project")
    commits, trailing, inserts = [], [], []
    async with open_agent(cwd=project) as agent:
        session = agent._runtime.session
        session.services.redactor.keys.add("sk-a-key-to-look-for-in-every-entry")
        for message in said:
            commits.append(seconds(partial(session.add, message)))
            inserts.append(seconds(partial(insert, message)))
            # As the loop does, while it waits for the model.
            trailing.append(seconds(session.index_backlog) if isinstance(message, UserMessage) else 0)
        return Written(agent.head or "", commits, trailing, inserts)


def committing(scratch: Path, said: list[Message], written: Written) -> Iterator[Row]:
    (texts := scratch / "texts.json").write_text(json.dumps([message.text for message in said[:1050]]))
    checkpoint = float(run(TOOLS / "baselines/bin/python", "-c", _LANGGRAPH, texts, scratch / "langgraph.db"))
    commits, trailing, insert = written.commits, written.trailing, mean(written.inserts)
    whole, langgraph = list(map(add, commits, trailing)), "LangGraph's SQLite checkpointer"
    work = "Commit one entry: masked, hashed, synced, and added to the session file, but not yet in the search index"
    yield Row(work, mean(commits), insert, "one bare insert", target=3)
    yield Row("The same, at 1,000 messages", mean(commits[750:1250]), checkpoint, langgraph, target=0.1)
    work = "Commit one entry, with the work that trails it: the search index and SQLite's checkpoint"
    yield Row(work, mean(whole), insert, "one bare insert")
    yield Row("The same, at 1,000 messages", mean(whole[750:1250]), checkpoint, langgraph)


def opening(store: Store, head: str, bare: sqlite3.Connection) -> Iterator[Row]:
    def row(work: str) -> Row:
        ours, theirs = in_turns(
            lambda: context(load_path(store, head)),
            lambda: [json.loads(text) for (text,) in bare.execute("SELECT json FROM messages")],
        )
        return Row(work, ours, theirs, "read one table", target=3)

    yield row(f"Open a path of {ENTRIES:,} entries, and build its context")
    usual = gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)
    yield row("The same, with the garbage collector on both sides set as the `playfilo` command sets it")
    gc.set_threshold(*usual)


async def search_with_backlog(scratch: Path) -> Row:
    async with open_agent(cwd=scratch / "project") as agent:
        session = agent._runtime.session
        for message in islice(conversation(seed=1), MAX_BACKLOG - 1):
            session.add(message)
        view = View(session.services.store, session.services.project, agent.session_id, agent.head)
        behind = median_seconds(partial(search, view, "context manager"))
        session.index_backlog()
        level = median_seconds(partial(search, view, "context manager"))
    return Row(f"Search with the most entries waiting for the index, {MAX_BACKLOG - 1}", behind, level, "with none")
