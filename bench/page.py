"""The page on a session of 10,000 nodes, in headless Chromium."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Row, in_turns, messages, seconds
from bench.processes import peak_bytes
from playfilo.config import load_config
from playfilo.formats.read import read_source
from playfilo.history.entries import iso_time
from playfilo.store import sessions
from playfilo.store.opening import open_store
from playfilo.store.sessions import SessionInfo
from playfilo.transfer.export import markdown
from playfilo.transfer.ingest import ingest
from playfilo.web.offline import offline_page
from tests.support.browser import chromium, serving

SIZES = (10_000, 1000, 100)

_START = 1_750_000_000_000
_STEP = """async () => {
    const current = () => document.querySelector("article[aria-current=true]");
    const [before, start] = [current(), performance.now()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "h", bubbles: true }));
    do await new Promise((next) => setTimeout(next)); while (current() === before);
    document.body.offsetHeight;
    return (performance.now() - start) / 1000;
}"""


def rows(scratch: Path) -> Iterator[Row]:
    config = load_config()
    with open_store(config, create=True) as store:
        large, medium, small = (ingest(store, read_source(_file(scratch, size), print)).session for size in SIZES)
        exporting, as_markdown = in_turns(
            lambda: offline_page(store, medium, config), lambda: list(markdown(store, medium)), repeat=5
        )

    with open_store(config) as store, chromium() as browser, serving(cwd=scratch) as address:

        def visit(session: SessionInfo) -> tuple[float, float, float]:
            """Seconds until the graph and transcript are there, until the plot is, and for a step to the parent."""
            with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                start = time.perf_counter()
                page.goto(f"{address}#session={session.id}")
                page.wait_for_function("() => document.querySelector('article[aria-current=true]')")
                usable = time.perf_counter() - start
                page.wait_for_function("() => document.querySelector('#plot .edge')", timeout=0)
                return usable, time.perf_counter() - start, statistics.median(page.evaluate(_STEP) for _ in range(15))

        visit(small)  # Warms up the server and the browser.
        # The server keeps nothing between visits, and each has a browser context of its own.
        rounds = [
            (*visit(small), *visit(large), seconds(lambda: list(sessions.records(store, large.id)))) for _ in range(3)
        ]
        open_small, _, step_small, open_large, plotted, step_large, reading = map(
            statistics.median, zip(*rounds, strict=True)
        )

    yield Row("Page: open a session of 10,000 nodes", open_large, open_small, "one of 100", 4)
    yield Row("Page: until its plot is drawn too", plotted, reading, "reading its nodes", 2)
    yield Row("Page: step to another node among 10,000", step_large, step_small, "among 100", 4)
    yield Row("Page: export 1,000 nodes as HTML", exporting, as_markdown, "as Markdown", 4)

    with open_store(config, create=True) as store:
        ids = [ingest(store, read_source(_file(scratch, size), print)).session.id for size in (5000, 50_000)]
    few, many = (peak_bytes("export", session_id, "--format", "html") for session_id in ids)
    yield Row("Peak memory, HTML export of 50,000 entries", many, few, "of 5,000", 2, "B")


def _file(folder: Path, size: int) -> Path:
    header = {"type": "session", "version": 3, "id": f"page-{size}", "timestamp": iso_time(_START), "cwd": str(folder)}
    file = folder / f"{size}.jsonl"
    file.write_text("".join(json.dumps(line) + "\n" for line in [header, *_entries(size)]), "utf-8")
    return file


def _entries(size: int) -> Iterator[dict[str, object]]:
    """Turns of 10 nodes. Every seventh turn begins a branch, and every fiftieth ends in a compaction."""
    texts = messages(size)
    for index in range(size):
        turn, step = divmod(index, 10)
        parent = index - 21 if step == 0 and turn % 7 == 6 else index - 1
        entry = {"id": f"e{index}", "parentId": f"e{parent}" if index else None}
        entry |= {"timestamp": iso_time(_START + index * 5000)}
        content: list[object] = [{"type": "text", "text": next(texts)}]
        if step == 9 and turn % 50 == 49:
            yield entry | {"type": "compaction", "summary": next(texts), "firstKeptEntryId": f"e{index - 9}"}
            continue
        if step == 0:
            message = {"role": "user", "content": content}
        elif step % 2:
            call = {"type": "toolCall", "id": f"c{index}", "name": "bash", "arguments": {"command": "make test"}}
            message = {"role": "assistant", "content": content + [call] * (step < 9)}
        else:
            message = {"role": "toolResult", "toolCallId": f"c{index - 1}", "toolName": "bash", "content": content}
        yield entry | {"type": "message", "message": message}
