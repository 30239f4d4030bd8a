"""Writing a session, opening it, and its size on disk."""

import asyncio
import json
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from bench.harness import Row, median_seconds
from bench.processes import TOOLS, run
from bench.stores import conversation
from playfilo import open_agent
from playfilo.config import load_config
from playfilo.history.context import context
from playfilo.history.entries import message_json
from playfilo.history.messages import Message
from playfilo.session.update import load_path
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


def rows(scratch: Path) -> Iterator[Row]:
    said = list(islice(conversation(), ENTRIES))
    with closing(sqlite3.connect(scratch / "bare.db", isolation_level=None)) as bare:
        bare.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE messages (json TEXT)")

        def insert(message: Message) -> None:
            bare.execute("INSERT INTO messages VALUES (?)", [json.dumps(message_json(message, 0))])

        head, ours, theirs = asyncio.run(write(scratch, said, insert))
        work = "Commit one entry: hashed, indexed, and added to the session file"
        yield Row(work, statistics.mean(ours), statistics.mean(theirs), "one bare insert", target=3)
        (texts := scratch / "texts.json").write_text(json.dumps([message.text for message in said[:1050]]))
        checkpoint = float(run(TOOLS / "baselines/bin/python", "-c", _LANGGRAPH, texts, scratch / "langgraph.db"))
        work = "The same, at 1,000 messages"
        yield Row(work, statistics.mean(ours[750:1250]), checkpoint, "LangGraph's SQLite checkpointer", target=0.1)

        with open_store(load_config()) as store:
            opening = median_seconds(lambda: context(load_path(store, head)), repeat=5)
            size = store.value("PRAGMA page_count") * store.value("PRAGMA page_size")
        reading = median_seconds(lambda: [json.loads(text) for (text,) in bare.execute("SELECT json FROM messages")])
    yield Row(
        f"Open a path of {ENTRIES:,} entries, and build its context", opening, reading, "read one table", target=2
    )
    yield Row("Store size for each message, index included", size / ENTRIES, 1024, "its text", target=3.5, unit="B")


async def write(
    folder: Path, said: list[Message], insert: Callable[[Message], None]
) -> tuple[str, list[float], list[float]]:
    """The two take turns, so that both meet the same disk."""
    ours: list[float] = []
    theirs: list[float] = []
    async with open_agent(cwd=folder) as agent:
        for message in said:
            for add, times in ((agent._runtime.session.add, ours), (insert, theirs)):
                start = time.perf_counter()
                add(message)
                times.append(time.perf_counter() - start)
        return agent.head or "", ours, theirs
