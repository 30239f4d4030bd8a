import asyncio
import json
import os
import sqlite3
from contextlib import closing

import pytest

from playfilo.config import load_config
from playfilo.history.blobs import make_blob
from playfilo.store.base import StoreError, StoreSettings
from playfilo.store.sqlite import SqliteStore
from playfilo.store.upkeep import space
from playfilo.upkeep import gc
from playfilo.workspace.workspace import Workspace
from tests.support.fake_server import Reply, call
from tests.support.graphs import stored, user
from tests.support.running import agent_on
from tests.support.whole import problems


def test_it_frees_what_nothing_refers_to_and_nothing_else(store, home, project, server, run, monkeypatch):
    async def talk():
        server.script(Reply(calls=[call("bash", command="seq 3000 | tee numbers")]), "Counted.")
        async with agent_on(server) as agent:
            await agent.prompt("count")

    asyncio.run(talk())
    blobs, files = store.query("SELECT hash FROM blobs ORDER BY 1"), sorted(home.glob("[os][ue]*/**/*.*"))
    store.query("INSERT INTO blobs (hash, type, content) VALUES (?, ?, ?)", *make_blob("text", os.urandom(10**5).hex()))
    (home / "output" / "bash-20200101-00000000.log").write_text("named nowhere")
    (home / "sessions" / "killed.jsonl.partial").write_text("half")
    (project / "numbers").write_text("never recorded")
    Workspace(load_config(), project, store=store.location).snapshot()

    young = json.loads(run("gc", "--json"))
    monkeypatch.setattr(gc, "GRACE_SECONDS", -1)
    old = json.loads(run("gc", "--json"))

    assert young["removed"] == {"blobs": 1, "snapshots": 0, "files": 0}
    assert young["bytes"]["store"] < young["bytes_before"]["store"] - 10**5
    assert old["removed"] == {"blobs": 0, "snapshots": 1, "files": 2}
    assert store.query("SELECT hash FROM blobs ORDER BY 1") == blobs
    assert len(files) == 2 and sorted(home.glob("[os][ue]*/**/*.*")) == files
    assert problems() == [] and "tool results" in run("gc")


def test_a_new_user_gets_an_answer_and_no_home(home, run):
    assert "Freed 0 KB" in run("gc") and "0 nodes" in run("fsck")
    assert not home.exists()


def test_a_reader_that_pins_old_pages_is_reported(tmp_path):
    with SqliteStore(tmp_path / "s.db", StoreSettings(lock_wait=0)) as store:
        stored(store, [user("hello")])
        with closing(sqlite3.connect(store.file)) as reader:
            reader.executescript("BEGIN; SELECT * FROM blobs")
            with pytest.raises(StoreError, match="again"):
                space.vacuum(store)
        space.vacuum(store)
        assert (tmp_path / "s.db-wal").stat().st_size == 0
