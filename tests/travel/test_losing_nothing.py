"""What a restore must leave alone, and what it must say."""

import asyncio
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from playfilo.agent.events import Jumped, MessageEnd, Notice
from playfilo.config import load_config
from playfilo.workspace import capture
from playfilo.workspace.snapshot_store import SnapshotStore
from tests.support.director import directed
from tests.support.running import playfilo
from tests.support.trees import git, repository, texts, write

COMMIT = "git -c user.name=T -c user.email=t@example.invalid commit -q"


def stored_bytes():
    return b"".join(content for each in SnapshotStore.all(load_config()) for _, _, content in each.objects())


@pytest.mark.parametrize("ignored", ["*.db", "*-wal"])
async def test_a_database_does_not_move_without_its_side_files(project, ignored):
    write(project, {".gitignore": ignored, "a": "0"})
    with closing(sqlite3.connect(project / "app.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE rows (n)")

        def add_rows(event):
            database.execute("INSERT INTO rows VALUES " + ", ".join(["(1)"] * 500))
            database.execute("PRAGMA wal_checkpoint")

        async with directed() as run:
            early = await run.prompt()
            run.agent.on("tool_result", lambda event: add_rows(event) if event.call.name == "bash" else None)
            await run.shell("echo 1 > a")
            before = {file: file.read_bytes() for file in project.glob("app.db*")}
            assert "a database moves only together" in await run.jump(early, "restore")
        assert {file: file.read_bytes() for file in project.glob("app.db*")} == before
        assert (project / "a").read_text() == "0"
        assert database.execute("SELECT COUNT(*) FROM rows").fetchone() == (500,)


async def test_a_database_that_snapshots_cover_moves_with_its_side_files(project):
    write(project, {"app.db": "0"})
    async with directed() as run:
        early = await run.prompt()
        await run.shell("echo 1 | tee app.db app.db-wal")
        await run.jump(early, "restore")
    assert texts(project) == {"app.db": "0"}


@pytest.mark.parametrize("snapshots_of", ["today", "format 1"])
async def test_a_restore_destroys_no_commit_whatever_the_repository_is_called(project, monkeypatch, snapshots_of):
    write(project, {"a": "0", ".hg/store/log": "0"})
    git(project, "init", "-q", "--separate-git-dir", ".bare")
    git(project, "init", "-q", "--bare", "remote.git")
    async with directed() as run:
        with monkeypatch.context() as patch:
            if snapshots_of == "format 1":
                patch.setattr(capture, "repositories_around", lambda *_: {})
            early = await run.prompt()
            await run.shell(f"echo 1 | tee a .hg/store/log; git add a; {COMMIT} -m Mine; git push -q remote.git HEAD:x")
            await run.jump(early, "restore")
        assert run.seen(Jumped)[0].restored == ("a",)
        assert (b"refs/heads" in stored_bytes()) == (snapshots_of == "format 1")
    assert git(project, "log", "--format=%s") == git(project / "remote.git", "log", "--format=%s", "x") == b"Mine\n"
    assert (project / ".hg/store/log").read_text() == "1\n"


@pytest.mark.parametrize(
    ("commands", "kept"),
    [
        (["mv .env .env.bak; gzip big.csv"], [".env.bak", "big.csv.gz"]),
        (["cp .env .env.bak", "rm .env"], [".env.bak"]),
        (["cat .env > one; rm .env", "gzip one"], ["one.gz"]),
        (["tar czf backup.tgz data", "rm -r data"], ["backup.tgz"]),
        (["mv data/raw ."], ["raw"]),
        (["mv ../download ."], ["download"]),
        (["mv .env b"], ["b"]),
        (["rm -r __pycache__; touch new", "cp -p ../download .", "mv b c; echo more >> c"], []),
    ],
)
async def test_the_only_copy_of_a_file_that_snapshots_skip_is_kept_and_named(project, home, commands, kept):
    write(home, {"config.toml": "[snapshots]\nmax_file_mb = 0.001\n"})
    write(project, {".gitignore": ".env\ndata/\n__pycache__\n", "a": "a", "b": "b", ".env": "mine", "../download": "d"})
    write(project, {"big.csv": "0," * 1000, "data/raw": "raw", "data/more": "", "__pycache__/x": ""})
    async with directed() as run:
        early = await run.prompt()
        for command in ["echo 1 > a; echo 1 > junk", *commands]:
            await run.shell(command)
        before = {name: (project / name).read_bytes() for name in kept}
        note = await run.jump(early, "restore")
    assert (f"files that snapshots do not cover: {', '.join(kept)}." in note) if kept else "Left alone" not in note
    assert {name: (project / name).read_bytes() for name in kept} == before
    assert ((project / "a").read_text(), (project / "junk").exists()) == ("a", False)


@pytest.mark.parametrize(
    ("commands", "named"),
    [
        (["mkdir docs; mv notes docs; echo 1 > other"], "docs/notes"),
        (["cp notes one", "rm notes", "mv one two"], "two"),
        (["gzip notes"], "notes.gz"),
        (["echo 1 > all", "cat notes >> all; rm notes"], "all"),
        (["mv notes one; echo new > notes", "rm notes"], "one"),
    ],
)
async def test_the_users_file_stays_theirs_when_the_model_moves_it(project, commands, named):
    async with directed() as run:
        early = await run.prompt()
        write(project, {"notes": "The user's."})
        for command in commands:
            await run.shell(command)
        assert f"outside your tool calls: {named}." in await run.jump(early, "restore")
    assert (project / named).exists()


@pytest.mark.parametrize("tool", ["write", "bash"])
async def test_what_another_session_writes_during_our_command_is_not_ours(project, tmp_path, tool):
    async with directed() as run, directed() as other:
        early, their_early = await run.prompt(), await other.prompt()
        command = "echo 1 > a; touch ../started; until [ -e ../done ]; do sleep 0.02; done"
        running = asyncio.create_task(run.shell(command))
        while not (project.parent / "started").exists():
            await asyncio.sleep(0.01)
        arguments = {"path": "b", "content": "theirs"} if tool == "write" else {"command": "printf theirs > b"}
        await other.prompt([other.call(tool, **arguments)])
        (project.parent / "done").touch()
        await running

        assert "By you: added a.\nBy the user or another session: added b." in await run.jump(early, "keep")
        assert "outside your tool calls: b." in await run.jump(early, "restore")
        # A file that `write` named is its session's, whatever else was running.
        refused = "a" if tool == "write" else "a, b"
        assert f"outside your tool calls: {refused}." in await other.jump(their_early, "restore")
    assert texts(project) == {"a": "1\n", "b": "theirs"}


@pytest.mark.parametrize("waiting_call", [0, 1])
async def test_an_edit_made_while_a_hook_waits_is_the_users(project, waiting_call):
    async with directed() as run:
        early = await run.prompt()
        calls = [run.call("bash", command="echo 1 > a"), run.call("bash", command="echo 1 > c")]
        edited = calls[waiting_call].arguments
        run.agent.on("tool_call", lambda event: write(project, {"b": "user"}) if event.arguments == edited else None)
        await run.prompt(calls)
        assert await run.agent.undo()
        assert texts(project) == {"b": "user"}
        assert "outside your tool calls: b." in await run.jump(early, "restore")


async def test_skipped_files_that_a_command_changed_are_named(project):
    write(project, {".gitignore": "*.log\n*.pyc", "changed.log": "", "gone.log": "", "same.log": "", "x.pyc": ""})
    async with directed() as run:
        early = await run.prompt()
        await run.shell("echo 1 | tee changed.log x.pyc; rm gone.log")
        for files in ("keep", "restore"):
            assert "do not cover them: changed.log, gone.log." in await run.jump(early, files)


async def test_a_diff_during_a_command_leaves_its_changes_the_models(project):
    async with directed() as run:
        early = await run.prompt()

        async def look(event):
            await run.agent.diff(early)

        run.agent.on("tool_result", look)
        await run.shell("echo 1 > a")
        await run.jump(early, "restore")
    assert texts(project) == {}


@pytest.mark.parametrize("first_commit", [True, False])
async def test_a_restore_across_a_commit_says_that_it_stays(project, first_commit):
    git(project, "init", "-q") if first_commit else repository(project, {"a": "0"})
    async with directed() as run:
        await run.shell("echo 1 > a")
        assert "commit" not in (await run.agent.undo())[1].summary
        await run.shell(f"echo 1 > a; git add a; {COMMIT} -m 'Count to one'")
        _, move = await run.agent.undo()
    assert f"The commit made since stays: {git(project, 'log', '-1', '--oneline').decode().strip()}." in move.summary


async def test_undo_takes_back_a_run_with_its_steering(project):
    async with directed() as run:
        await run.shell("echo 0 > a")
        steer = lambda: run.agent.steer("Also b.") or [run.call("bash", command="echo 1 > a")]  # noqa: E731
        await run.prompt(steer, [run.call("bash", command="echo 1 > b")])
        prompt, _ = await run.agent.undo()
    assert (prompt.message.text, texts(project)) == ("Go on.", {"a": "0\n"})


@pytest.mark.parametrize("way", ["from", "resume", "files only"])
async def test_the_model_is_told_once_which_files_are_not_as_it_remembers(project, way):
    async with directed() as run:
        first = await run.prompt()
        early = await run.shell("echo 1 > a")
        if way == "from":
            await run.shell("rm a")
        elif way == "resume":
            (project / "a").unlink()
        else:
            await run.agent.rewind(first, files=True, conversation=False)
    for options in ({"from_node": early} if way == "from" else {"continue_latest": True}, {"continue_latest": True}):
        async with directed(**options) as run:
            await run.prompt()
            await run.prompt()
            notes = [message.text for message in run.last_request.messages if "not as the conversation" in message.text]
            assert len(notes) == 1
            assert ": deleted a." in notes[0]


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a folder to another user.")
async def test_a_repository_that_git_refuses_is_named_with_the_way_out(project):
    repository(project, {".gitignore": "*.lock", "tracked.lock": "0"})
    subprocess.run(["chown", "-R", "12345", project], check=True)
    async with directed() as run:
        early = await run.prompt()
        await run.shell("echo 1 > tracked.lock")
        note = await run.jump(early, "restore")
        (notice,) = run.seen(Notice)
    assert f"git config --global --add safe.directory {project}" in notice.text
    assert notice.text in note


async def test_no_node_of_a_batch_with_a_wait_lacks_its_files(project):
    async with directed() as run:
        run.agent.on("tool_call", lambda event: None)
        await run.prompt([run.call("write", path="a", content="1"), run.call("read", path="a")])
        last_result = run.seen(MessageEnd)[-2].node
        assert [each.change.path for each in await run.agent.diff(last_result.parent_id, last_result.id)] == ["a"]


async def test_diff_neither_prints_nor_stores_a_provider_key(project, monkeypatch):
    async with directed() as run:
        early = await run.prompt()
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdef")
    write(project, {"a": "1", "settings": key})
    done = playfilo("diff", early)
    assert ("b/a" in done.stdout, key in done.stdout, key.encode() in stored_bytes()) == (True, False, False)
    assert "Snapshots skip settings: holding an API key" in done.stderr and key not in done.stderr
