"""Import, against putting the same lines into one bare table; and its memory as the files multiply."""

import json
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from bench.harness import Row, median_seconds, messages
from bench.processes import peak_bytes
from playfilo.history.entries import iso_time
from playfilo.store.base import StoreSettings
from playfilo.store.sqlite import SqliteStore
from playfilo.transfer.importing import find_files, import_files

FILES, ENTRIES_PER_FILE = 50, 200


def rows(scratch: Path) -> Iterator[Row]:
    folder = write_sessions(scratch / "timed", FILES, ENTRIES_PER_FILE)
    ours = median_seconds(lambda: import_all(folder, new_database(scratch)), repeat=3)
    bare = median_seconds(lambda: insert_bare(folder, new_database(scratch), searchable=False), repeat=3)
    indexed = median_seconds(lambda: insert_bare(folder, new_database(scratch), searchable=True), repeat=3)
    work = f"Import {FILES * ENTRIES_PER_FILE:,} messages from {FILES} files"
    yield Row(work, ours, bare, "parse, and insert into one table")
    yield Row(work, ours, indexed, "the same with a full-text index", target=2.5)

    import_all(folder, database := new_database(scratch))
    yield Row("Import them again, unchanged", median_seconds(lambda: import_all(folder, database)), ours, "first time")

    folders = (write_sessions(scratch / str(files), files, 10) for files in (100, 1000))
    few, many = (peak_bytes("import", folder, "--store", new_database(scratch)) for folder in folders)
    yield Row("Peak memory, importing 1,000 files", many, few, "100 files", target=2, unit="B")

    few, many = (peak_of_resuming(scratch / f"codex-{turns}", turns) for turns in (2500, 25_000))
    work = "Peak memory, first resume of an imported Codex session: 50,000 messages, 500 compactions"
    yield Row(work, many, few, "a tenth of them", target=2, unit="B")


def peak_of_resuming(folder: Path, turns: int) -> int:
    """Each compaction repeats the user's last 50 messages, as Codex's do."""
    folder.mkdir()
    texts, asked = messages(), []
    with (folder / "rollout.jsonl").open("w") as file:

        def log(kind: str, **payload: object) -> None:
            print(json.dumps({"timestamp": iso_time(file.tell()), "type": kind, "payload": payload}), file=file)

        log("session_meta", id="long", cwd=str(folder))
        for turn in range(1, turns + 1):
            asked.append({"type": "message", "role": "user", "content": [{"type": "input_text", "text": next(texts)}]})
            log("response_item", **asked[-1])
            log("response_item", type="message", role="assistant", content=[{"type": "text", "text": next(texts)}])
            if turn % 50 == 0:
                log("compacted", message=next(texts), replacement_history=asked[-50:])
    home = str(folder / "home")
    peak_bytes("import", folder / "rollout.jsonl", PLAYFILO_HOME=home)
    return peak_bytes("--mode", "rpc", "--session", "long", PLAYFILO_HOME=home)


def write_sessions(folder: Path, files: int, entries: int) -> Path:
    folder.mkdir()
    texts = messages()
    for number in range(files):
        lines: list[object] = [{"type": "session", "version": 3, "id": f"s{number}", "cwd": str(folder)}]
        for index, text in enumerate(islice(texts, entries)):
            links = {"id": f"{number}-{index}", "parentId": f"{number}-{index - 1}" if index else None}
            message = {"role": "assistant" if index % 2 else "user", "content": [{"type": "text", "text": text}]}
            lines.append({"type": "message", **links, "timestamp": iso_time(index), "message": message})
        (folder / f"{number}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


def new_database(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch), "store.db")


def import_all(folder: Path, database: Path) -> None:
    with SqliteStore(database, StoreSettings()) as store:
        for outcome in import_files(store, find_files(folder), sys.exit):
            assert outcome.session, outcome.problem


def insert_bare(folder: Path, database: Path, *, searchable: bool) -> None:
    """As durable as import: one transaction for each file."""
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
            CREATE TABLE entries (id TEXT PRIMARY KEY, line TEXT);
            CREATE VIRTUAL TABLE words USING fts5(text, content = '', tokenize = 'porter unicode61')"""
        )
        for file in sorted(folder.iterdir()):
            parsed = [(json.loads(line), line) for line in file.read_text().splitlines()[1:]]
            with connection:
                connection.executemany("INSERT INTO entries VALUES (?, ?)", [(e["id"], line) for e, line in parsed])
                if searchable:
                    texts = [(entry["message"]["content"][0]["text"],) for entry, _ in parsed]
                    connection.executemany("INSERT INTO words VALUES (?)", texts)
