"""From a home that the release wrote, on both kinds of store."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from playfilo import PlayfiloError, open_history
from playfilo.config import load_config
from playfilo.store import forgotten, migrations, sessions
from playfilo.store.base import StoreError
from playfilo.store.migrations import format_2
from playfilo.store.opening import open_store
from playfilo.text import MASK
from playfilo.upkeep.home import backup_names
from tests.support.director import directed
from tests.support.running import playfilo
from tests.support.trees import texts
from tests.support.whole import problems

FORMAT = "SELECT value FROM pf_meta WHERE name = 'format'"


def connect(url):
    """As another program does, with no migration."""
    if url.startswith("/"):
        return closing(sqlite3.connect(url, isolation_level=None))
    import psycopg

    return psycopg.connect(url, autocommit=True)


def ask(url, sql):
    with connect(url) as connection:
        return connection.execute(sql).fetchall()


def schema(url):
    if url.startswith("/"):
        return set(ask(url, "SELECT name, sql FROM sqlite_master"))
    sql = (
        "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = current_schema"
    )
    found = {}
    for table, *column in ask(url, f"{sql} ORDER BY ordinal_position"):
        found[table] = (*found.get(table, ()), *column)
    return set(found.items())


def backups(url):
    with open_store(load_config(), url) as store:
        return backup_names(store)


@pytest.fixture
def steps(tmp_path, monkeypatch):
    """The newest format's folder, to which a test may add steps."""
    copy = shutil.copytree(migrations._FOLDER, tmp_path / "migrations")
    monkeypatch.setattr(migrations, "_FOLDER", copy)
    return copy / f"format_{migrations.FORMAT}"


async def test_the_session_its_snapshots_and_what_was_forgotten_survive(released, project):
    with open_store(load_config(), released.url) as store:
        assert store.value(FORMAT) == "2" and problems(store) == []
        assert forgotten.is_dropped(store, released.dropped)
    with open_history(released.url) as history:
        assert [node.id for node in history.ancestors(released.path[0])] == released.path
    changes = playfilo("diff", "planted", released.path[0], "--store", released.url).stdout
    assert f"-{released.planted}\n+basil\n" in changes
    async with directed(session=released.session, store=released.url) as director:
        await director.agent.prompt("Was it marigold-4711-trowel?")
        assert (director.agent.session_id, director.last_message) == (released.session, f"Was it {MASK}?")
    assert problems(released.url) == []


async def test_every_snapshot_restores_once_the_project_is_linked_and_again_after_a_push(released, project, tmp_path):
    assert "gained 1 session" in playfilo("project", "link", "/home/user/garden", "--store", released.url).stdout
    playfilo("push", backup := tmp_path / "backup.db", "--files", "--store", released.url)
    playfilo("pull", backup, "--files", env={"PLAYFILO_HOME": str(tmp_path / "other")})
    marks = ask(released.url, "SELECT node, snapshot FROM pf_snapshots WHERE node IS NOT NULL ORDER BY seq DESC")
    nodes = {snapshot: node for node, snapshot in dict(marks).items()}.values()
    for options in ({"store": released.url}, {"home": tmp_path / "other"}):
        beds = []
        async with directed(continue_latest=True, **options) as director:
            assert director.agent.session_id == released.session
            for node in nodes:
                await director.agent.rewind(released.path[0], files_from=node, files=True, conversation=False)
                beds.append(texts(project).get("bed"))
        assert len(set(beds)) == len(nodes) >= 3 and {f"{released.planted}\n", "basil\n"} < set(beds)


def test_the_backup_is_the_store_as_it_was(released):
    nodes = ask(released.url, "SELECT * FROM nodes ORDER BY id")
    (backup,) = backups(released.url)
    url, prefix = (backup, "") if backup.endswith(".db") else (released.url, f"{backup.split()[1]}.")
    assert ask(url, FORMAT.replace("pf_meta", f"{prefix}pf_meta")) == [("1",)]
    assert ask(url, f"SELECT * FROM {prefix}nodes ORDER BY id") == nodes
    assert backups(released.url) == [backup]


def test_a_process_of_the_release_can_go_on_writing(released):
    """It inserts by position, and refuses details that it does not know."""
    before = schema(released.url)
    with connect(released.url) as release:
        ((details,),) = release.execute("SELECT details FROM pf_sessions").fetchall()
        with open_store(load_config(), released.url) as store:
            with store.transaction():
                sessions.save(store, sessions.get(store, released.session))
            release.execute("INSERT INTO pf_sessions VALUES (99, 'late', '/p', NULL, NULL, 1, 0, '{}')")
            assert sessions.get(store, "late").project == "/p"
            saved = store.value("SELECT details FROM pf_sessions WHERE id = ?", released.session)
    assert json.loads(saved).keys() == json.loads(details).keys()
    assert before < schema(released.url)


def test_processes_that_start_together_migrate_once(released):
    together = threading.Barrier(4)

    def start(_):
        together.wait()
        with open_store(load_config(), released.url) as store:
            return sessions.get(store, released.session).head

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(start, range(4))) == {released.path[0]}
    assert len(backups(released.url)) == 1


def test_a_step_that_fails_leaves_nothing_behind(released, steps):
    before = schema(released.url)
    (steps / "zz.sql").write_text("SELECT * FROM nowhere;\n")
    with pytest.raises(StoreError, match="nowhere"):
        open_store(load_config(), released.url)
    assert schema(released.url) == before and ask(released.url, FORMAT) == [("1",)]
    (steps / "zz.sql").unlink()
    assert len(backups(released.url)) == 1


def test_a_kill_before_the_commit_leaves_the_old_format(released):
    before = schema(released.url)
    code = """import os, sys
from playfilo.config import load_config
from playfilo.store.opening import store_for
store = store_for(load_config(), sys.argv[1])
store.write_many = lambda *_: os.kill(os.getpid(), 9)
store.connect()"""
    assert subprocess.run([sys.executable, "-c", code, released.url]).returncode == -signal.SIGKILL
    assert schema(released.url) == before
    assert problems(released.url) == []


def test_a_step_that_is_added_later_runs_once_and_python_after_sql(any_store_url, steps, monkeypatch):
    open_store(load_config(), any_store_url, create=True).close()
    (steps / "z.sql").write_text("-- A comment;\nCREATE TABLE pf_later (n INTEGER);\n")
    (steps / "a.py").write_text("def migrate(store):\n    store.query('INSERT INTO pf_later VALUES (?)', 2**40)\n")
    monkeypatch.setattr(format_2, "__path__", [*format_2.__path__, str(steps)])
    for _ in range(2):
        open_store(load_config(), any_store_url).close()
    assert ask(any_store_url, "SELECT n FROM pf_later") == [(2**40,)]


def test_without_room_for_the_backup_nothing_is_migrated(released_home, home):
    (home / "playfilo.db-backups").write_text("in the way")
    with pytest.raises(StoreError, match="Cannot back up"):
        open_store(load_config())
    assert ask(str(home / "playfilo.db"), FORMAT) == [("1",)]


def test_an_old_sqlite_is_named_at_the_start(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(PlayfiloError, match=r"SQLite 3\.35") as raised:
        open_store(load_config(), create=True)
    assert not isinstance(raised.value, StoreError)
