"""Reading a store where nothing can be written."""

import subprocess

import pytest

from playfilo.config import load_config
from playfilo.store import read_only, sessions
from playfilo.store.opening import open_store
from tests.support.graphs import original_home, stored, user
from tests.support.needs import bubblewrap
from tests.support.running import COMMAND, playfilo


def on_a_read_only_mount(folder, *arguments, code=0):
    mounts = ["--dev-bind", "/", "/", "--ro-bind", folder, folder]
    done = subprocess.run([bubblewrap(), *mounts, *COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def unwritable(monkeypatch):
    """Permissions do not stop root, who may be running the tests."""
    monkeypatch.setattr(read_only, "is_writable", lambda file: False)


def test_a_reader_without_locks_notices_a_writer(home, unwritable):
    with open_store(load_config(), create=True) as store:
        stored(store, [user("one")], "first")
    with open_store(load_config(), access="read") as reader:
        assert sessions.all_ids(reader) == ["first"] and [*home.iterdir()] == [home / "playfilo.db"]
        with open_store(load_config()) as store:
            stored(store, [user("two")], "second")
        assert sessions.all_ids(reader) == ["first", "second"]
        with pytest.raises(read_only.ReadOnly):
            stored(reader, [user("three")], "third")


def test_the_first_playfilos_store_is_indexed_in_a_copy(home, unwritable):
    original_home(home)
    before = contents(home)
    with open_store(load_config(), access="read") as store:
        assert store.value("SELECT COUNT(*) FROM pf_nodes") == 51
    assert contents(home) == before


def test_a_pull_does_not_upgrade_its_source(released_home, home, tmp_path):
    before = contents(home)
    assert "of 1 session" in playfilo("pull", home / "playfilo.db", "--all", "--store", tmp_path / "new.db").stdout
    assert {file: contents(home)[file] for file in before} == before and not (home / "playfilo.db-backups").exists()


@pytest.mark.parametrize("migrated", [False, True])
def test_life_search_and_pull_work_and_forget_is_refused(released_home, home, tmp_path, migrated):
    if migrated:
        open_store(load_config()).close()
    assert "planted" in on_a_read_only_mount(home, "life")
    assert "lovage" in on_a_read_only_mount(home, "search", "lovage", "--scope", "all")
    assert "of 1 session" in on_a_read_only_mount(
        home, "pull", home / "playfilo.db", "--all", "--store", tmp_path / "a"
    )
    assert "is read-only" in on_a_read_only_mount(home, "forget", "--session", "5c8b", "--yes", code=1)


@pytest.mark.parametrize("endings", [("", "-wal"), ("", "-wal", "-shm")])
def test_what_is_only_in_the_log_is_read(home, tmp_path, endings):
    (disk := tmp_path / "disk").mkdir()
    with open_store(load_config(), create=True) as store:
        stored(store, [user("a wombat")])
        subprocess.run(["cp", *(home / f"playfilo.db{ending}" for ending in endings), disk], check=True)
    assert "a wombat" in on_a_read_only_mount(
        disk, "search", "wombat", "--scope", "all", "--store", disk / "playfilo.db"
    )
