"""Ignored files that `write` and `edit` change."""

import pytest

from playfilo.agent.events import Jumped, MessageEnd
from playfilo.config import load_config
from playfilo.memory.files import changed_by
from playfilo.store import snapshots
from playfilo.workspace import upkeep
from playfilo.workspace.snapshot_store import SnapshotStore
from tests.support.director import directed
from tests.support.trees import texts, write

START = {".gitignore": ".env\nout/\n", ".env": "PORT=1\n", "out/a": "0"}


@pytest.fixture(autouse=True)
def starting_files(project):
    write(project, START)


def stored_bytes():
    return b"".join(content for each in SnapshotStore.all(load_config()) for _, _, content in each.objects())


async def overwrite(run, path, content):
    return await run.prompt([run.call("write", path=path, content=content)])


async def test_undo_redo_diff_and_jumps_cover_them(project):
    async with directed() as run:
        early = await run.prompt()
        middle = await overwrite(run, ".env", "PORT=2\n")
        edit = run.call("edit", path=".env", edits=[{"oldText": "2", "newText": "3"}])
        await run.prompt([edit, run.call("write", path="out/new", content="1")])
        latest = START | {".env": "PORT=3\n", "out/new": "1"}
        assert texts(project) == latest
        patches = {each.change.path: each.patch for each in await run.agent.diff(early)}
        assert (b"-PORT=1\n+PORT=3\n" in patches[".env"], set(patches)) == (True, {".env", "out/new"})
        (backwards,) = await run.agent.diff(middle, early)
        assert b"-PORT=2\n+PORT=1\n" in backwards.patch

        await run.agent.undo()
        assert texts(project) == START | {".env": "PORT=2\n"}
        await run.agent.redo()
        assert texts(project) == latest

        assert "modified .env" in await run.jump(early, "restore")
        assert texts(project) == START
        await run.jump(run.seen(Jumped)[0].left, "restore")
        assert texts(project) == latest


async def test_one_that_write_made_goes_again(project):
    (project / ".env").unlink()
    async with directed() as run:
        await overwrite(run, ".env", "PORT=2\n")
        await run.agent.undo()
    assert not (project / ".env").exists()


async def test_the_users_later_edit_is_theirs_and_has_a_way_back(project):
    async with directed() as run:
        early = await run.prompt()
        await overwrite(run, ".env", "PORT=2\n")
        write(project, {".env": "mine"})
        assert "outside your tool calls: .env." in await run.jump(early, "restore")
        move = await run.agent.rewind(early, files=True, conversation=False)
        assert (texts(project), move.outside_edits, await run.agent.diff("HEAD")) == (START, (".env",), [])
        await run.agent.rewind(move.way_back, files=True, conversation=False)
    assert texts(project)[".env"] == "mine"


async def test_one_that_holds_a_key_is_not_copied_and_the_restore_says_so(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdef")
    write(project, {".env": key})
    async with directed() as run:
        await overwrite(run, ".env", "PORT=2\n")
        _, move = await run.agent.undo()
    assert "Not restored, as snapshots do not cover them: .env." in move.summary
    assert (key.encode() in stored_bytes(), texts(project)[".env"]) == (False, "PORT=2\n")


async def test_copies_outlive_gc_are_purged_and_are_in_no_nodes_files(project):
    config = load_config()
    async with directed() as run:
        await overwrite(run, ".env", "PORT=2\n")
        store = run.agent._runtime.services.store
        assert not [each for event in run.seen(MessageEnd) for each in changed_by(config, store, event.node)]
        upkeep.collect(config, snapshots.live(store), store.location, grace_seconds=0)
        assert b"PORT=1" in stored_bytes()
        assert upkeep.purge(config, lambda content: b"PORT=1" in content) == 1
        assert b"PORT=1" not in stored_bytes()
        assert "do not cover them: .env." in (await run.agent.undo())[1].summary


async def test_the_old_text_is_in_no_entry_and_so_in_no_export_or_push():
    async with directed() as run:
        await overwrite(run, ".env", "PORT=2\n")
    history = run.agent.session_file.read_text()
    assert ("PORT=2" in history, "PORT=1" in history) == (True, False)
