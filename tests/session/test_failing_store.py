"""Failures at the worst moment, and other cases that the torture run meets only by chance."""

import errno
import fcntl
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from playfilo.agent.events import Jumped, Notice
from playfilo.config import load_config
from playfilo.errors import PlayfiloError
from playfilo.formats import session_file
from playfilo.session.file import pending_folder
from playfilo.store import sessions, snapshots
from playfilo.store.base import StoreError
from playfilo.store.locks import lock_session
from playfilo.store.opening import open_store
from playfilo.transfer.importing import find_files, import_files
from tests.support.director import directed
from tests.support.graphs import lines_of, pi_file, user, write_lock
from tests.support.running import configure
from tests.support.trees import texts
from tests.support.whole import problems


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def file_matches_store(agent, url=None):
    with open_store(load_config(), url) as store:
        records = list(sessions.records(store, agent.session_id))
        assert problems(store) == []
    return lines_of(agent.session_file)[1:] == [record.line for record in records]


def replies(agent):
    return sum(node.kind == "assistant" for node in agent._runtime.session.path)


@pytest.fixture(autouse=True)
def impatient(home, project):
    configure(home, "[store]\nlock_wait = 0")


async def end_with_nowhere_to_write(home, monkeypatch):
    async with directed() as director:
        await director.prompt()
    with monkeypatch.context() as patch, ExitStack() as until_the_end:
        async with directed(continue_latest=True) as director:
            until_the_end.enter_context(write_lock(home))
            patch.setattr(session_file, "append", no_space)
            await director.prompt()
    return director.seen(Notice)[-1].text


async def test_what_neither_store_nor_file_took_is_saved_elsewhere(home, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    copy = Path(shlex.split((await end_with_nowhere_to_write(home, monkeypatch)).partition("playfilo import")[2])[0])
    assert copy.stat().st_mode & 0o777 == 0o600
    with open_store(load_config()) as store:
        assert [outcome.added for outcome in import_files(store, find_files(copy), pytest.fail)] == [2]
    async with directed(continue_latest=True) as director:
        await director.prompt()
    assert replies(director.agent) == 3
    assert file_matches_store(director.agent)


async def test_a_rescued_session_that_the_store_never_had_keeps_its_node_ids(home, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    async with directed() as director:
        with monkeypatch.context() as patch, write_lock(home):
            patch.setattr(session_file, "append", no_space)
            head, rescued = await director.prompt(), director.agent.session_id
            await director.agent.new_session()
        await director.prompt()
    [copy] = shlex.split("".join(each.text.partition("playfilo import")[2] for each in director.seen(Notice)))
    with open_store(load_config()) as store:
        list(import_files(store, find_files(Path(copy)), pytest.fail))
        assert sessions.get(store, rescued).head == head == store.value("SELECT from_node FROM action_log")
        assert problems(store) == []


@pytest.mark.parametrize("is_stored", [False, True])
async def test_the_user_is_told_when_the_next_start_cannot_know_what_the_store_missed(home, monkeypatch, is_stored):
    with monkeypatch.context() as patch, ExitStack() as until_the_end:
        async with directed() as director:
            if is_stored:
                await director.prompt()
            until_the_end.enter_context(write_lock(home))
            patch.setattr(Path, "symlink_to", no_space)
            head = await director.prompt()
    [file] = shlex.split(director.seen(Notice)[-1].text.partition("playfilo --session")[2])
    async with directed(session=file) as again:
        assert (again.agent.session_id, again.agent.head) == (director.agent.session_id, head)
    assert file_matches_store(again.agent)


async def test_importing_that_file_after_going_on_keeps_the_newer_turn(home, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    copy = Path(shlex.split((await end_with_nowhere_to_write(home, monkeypatch)).partition("playfilo import")[2])[0])
    async with directed(continue_latest=True) as director:
        newer = await director.prompt()
    with open_store(load_config()) as store:
        assert [outcome.added for outcome in import_files(store, find_files(copy), pytest.fail)] == [2]
        assert sessions.head_ref(store) == newer
    async with directed(continue_latest=True) as director:
        assert director.agent.head == newer
    assert file_matches_store(director.agent)
    async with directed(session=director.agent.session_file, store=tmp_path / "from-the-file.db") as director:
        assert director.agent.head == newer


async def test_a_jump_waits_its_turn_after_a_wait_has_timed_out(home, any_store_url):
    configure(home, "[store]\nlock_wait = 1\n[snapshots]\nenabled = false")
    with open_store(load_config(), any_store_url, create=True) as rival, ExitStack() as held:

        def jump_just_before_the_rival_ends():
            threading.Timer(0.3, held.close).start()
            return [director.tobe(target, "keep")]

        async with directed(store=any_store_url) as director:
            target = await director.prompt()
            held.enter_context(rival.transaction())
            await director.prompt(jump_just_before_the_rival_ends)
    assert "will catch up" in director.seen(Notice)[0].text and len(director.seen(Jumped)) == 1


async def test_a_loss_that_cannot_be_helped_is_told(home, monkeypatch):
    monkeypatch.setattr(session_file, "save_elsewhere", no_space)
    assert "is lost" in await end_with_nowhere_to_write(home, monkeypatch)


async def test_a_store_that_returns_before_the_file_gets_what_the_file_missed(home, monkeypatch):
    async with directed() as director:
        await director.prompt()
    (home / "playfilo.db").rename(home / "aside")
    (home / "playfilo.db").mkdir()
    async with directed(continue_latest=True) as director:
        with monkeypatch.context() as patch:
            patch.setattr(session_file, "append", no_space)
            await director.prompt()
            (home / "playfilo.db").rmdir()
            (home / "aside").rename(home / "playfilo.db")
            await director.prompt()
    assert replies(director.agent) == 3
    assert file_matches_store(director.agent)


async def test_a_store_that_fails_just_after_a_jump_does_not_take_the_files_back(project, monkeypatch):
    def fail(*_):
        raise StoreError("It is gone.")

    async with directed() as director:
        target = await director.shell("echo old > file")
        await director.shell("echo new > file")
        monkeypatch.setattr(snapshots, "move_from", fail)
        assert "INCARNATION NOTE" in await director.jump(target, "restore")
    assert texts(project) == {"file": "old\n"}


async def test_a_node_whose_snapshot_the_store_missed_does_not_get_older_files(home, project):
    def lose_the_store_then_write():
        until_the_end.enter_context(write_lock(home))
        return [director.call("write", path="file", content="new")]

    with ExitStack() as until_the_end:
        async with directed() as director:
            director.agent.on("before_request", lambda event: director.agent._runtime.files.settled())
            head = await director.prompt(lose_the_store_then_write)
    async with directed(continue_latest=True) as director:
        with pytest.raises(PlayfiloError, match="no snapshot"):
            await director.agent.rewind(head, files=True)
    assert texts(project) == {"file": "new"}


async def test_a_start_waits_for_another_that_is_catching_up(home):
    async with directed() as director:
        await director.prompt()
    with write_lock(home):
        async with directed() as missed:
            await missed.prompt()
    services, other_start = missed.agent._runtime.services, ExitStack()
    other_start.callback(os.close, folder := os.open(pending_folder(services), os.O_RDONLY))
    fcntl.flock(folder, fcntl.LOCK_EX)
    other_start.enter_context(lock_session(home, services.store, missed.agent.session_id))
    threading.Timer(0.3, other_start.close).start()
    async with directed(continue_latest=True) as director:
        assert director.agent.session_id == missed.agent.session_id


@pytest.mark.skipif(sys.platform != "linux", reason="needs locks that belong to an open file")
async def test_a_model_that_reads_the_store_file_loses_no_later_entry(home):
    def nodes_for_another_program():
        script = (
            "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]);"
            "print(*db.execute('SELECT COUNT(*) FROM nodes').fetchone()); db.close()"
        )
        return int(subprocess.check_output([sys.executable, "-c", script, home / "playfilo.db"]))

    async with directed() as director:
        await director.prompt([director.call("read", path=str(home / "playfilo.db"))])
        before = nodes_for_another_program()
        await director.prompt()
        assert nodes_for_another_program() == before + 2
    assert not (home / "playfilo.db-wal").exists()


async def test_an_imported_id_that_looks_like_a_path_still_names_its_session(project):
    async with directed(session=pi_file(project / "old.jsonl", [user("hello")], session_id="team/one")):
        pass
    async with directed(session="team/one") as director:
        assert director.agent._runtime.session.head.message.text == "hello"


async def test_a_jump_stands_if_the_answer_to_its_commit_is_lost(postgres_url, monkeypatch):
    async with directed(store=postgres_url) as director:
        target = await director.prompt()
        await director.prompt()
        store = director.agent._runtime.services.store
        query, jumping = store.query, []

        def lose_the_answer(sql, *parameters):
            jumping.extend([sql] * ("INCARNATE" in parameters and sql.startswith("INSERT")))
            if sql == "COMMIT" and jumping:
                jumping.clear()
                query(sql)
                return query("SELECT pg_terminate_backend(pg_backend_pid())")
            return query(sql, *parameters)

        monkeypatch.setattr(store, "query", lose_the_answer)
        await director.jump(target, "keep")
        assert store.value("SELECT COUNT(*) FROM action_log WHERE action_type = 'INCARNATE'") == 1
        assert len(director.seen(Jumped)) == len(sessions.recent(store, None)) == 1
    assert file_matches_store(director.agent, postgres_url)
