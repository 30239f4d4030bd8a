import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from playfilo.agent.events import Jumped, MessageEnd, Notice
from playfilo.config import load_config
from playfilo.errors import PlayfiloError
from playfilo.memory.files import changed_by
from playfilo.store import graph, snapshots
from playfilo.workspace.snapshot_store import SnapshotStore
from playfilo.workspace.upkeep import verify
from playfilo.workspace.workspace import Workspace
from tests.support.director import directed
from tests.support.needs import ROOT
from tests.support.trees import repository, texts, write

START = {"a": "0\n", "b": "0\n"}


@pytest.fixture(autouse=True)
def starting_files(project):
    write(project, START)


async def test_a_jump_restores_shell_changes_and_says_how_to_get_them_back(project):
    async with directed() as run:
        early = await run.shell("echo 1 > a")
        await run.shell("echo 2 > a; rm b; mkdir d; echo 2 > d/c")
        note = await run.jump(early, "restore")
        assert texts(project) == {"a": "1\n", "b": "0\n"}
        assert "Restored 3 files: modified a; added b; deleted d/c." in note
        (jumped,) = run.seen(Jumped)
        assert jumped.restored == ("a", "b", "d/c")

        await run.jump(jumped.left, "restore")
        assert texts(project) == {"a": "2\n", "d/c": "2\n"}


async def test_a_call_beside_the_jump_is_undone_too(project):
    async with directed() as run:
        early = await run.prompt()
        await run.prompt([run.call("bash", command="echo 1 > a"), run.tobe(early, "restore")])
        assert texts(project) == START


async def test_a_jump_that_keeps_the_files_lists_those_that_differ(project):
    (project / "sub").mkdir()
    repository(project, START)
    async with directed(cwd=project / "sub") as run:
        early = await run.prompt()
        assert "as you remember" in await run.jump(early, "keep")
        await run.shell("echo 1 > ../a; for n in $(seq 100); do touch f$n; done")
        note = await run.jump(early, "keep")
        assert "modified ../a; added f1, f10," in note
        assert "and 70 others" in note
        assert len(texts(project)) == 102
        assert await run.agent.diff("HEAD") == []


@pytest.mark.parametrize("when", ["between prompts", "while the model thinks", "by another session", "before a resume"])
async def test_the_model_may_not_revert_what_others_changed(project, when):
    async with directed() as run:
        early = await run.prompt()
        await run.shell("echo 1 > a")
        if when == "between prompts":
            write(project, {"b": "user\n"})
        elif when == "while the model thinks":
            await run.prompt(lambda: write(project, {"b": "user\n"}) or [run.call("bash", command="true")])
        elif when == "by another session":
            async with directed() as other:
                await other.shell("echo user > b")
    if when == "before a resume":
        write(project, {"b": "user\n"})
    async with directed(session=run.agent.session_id) as run:
        await run.shell("echo more >> b")
        error = await run.jump(early, "restore")
        assert "outside your tool calls: b." in error
        assert not run.seen(Jumped)
        assert texts(project) == {"a": "1\n", "b": "user\nmore\n"}

        move = await run.agent.rewind(early, files=True)
        assert (texts(project), move.outside_edits) == (START, ("b",))


async def test_edits_of_others_that_a_restore_would_not_revert_are_no_obstacle(project):
    async with directed() as run:
        await run.shell("echo 1 > a")
        write(project, {"b": "user\n"})
        early = await run.prompt()
        await run.shell("echo 2 > a; echo 2 > b")
        for content in ("a slip\n", "2\n"):
            write(project, {"a": content})
            await run.prompt()
    async with directed(continue_latest=True) as run:
        await run.jump(early, "restore")
        assert texts(project) == {"a": "1\n", "b": "user\n"}


async def test_the_user_making_the_same_change_as_the_model_once_did_makes_it_theirs(project):
    async with directed() as run:
        early = await run.prompt()
        await run.shell("rm b")
        await run.jump(early, "restore")
        (project / "b").unlink()
        assert "outside your tool calls: b." in await run.jump(early, "restore")


async def test_an_edit_made_while_a_file_was_ignored_is_not_the_models(project):
    async with directed() as run:
        early = await run.prompt()
        await run.shell("echo b > .gitignore")
        write(project, {"b": "user\n"})
        await run.shell("rm .gitignore")
        assert "outside your tool calls: b." in await run.jump(early, "restore")


async def test_a_new_session_may_not_revert_an_earlier_ones_work(project):
    async with directed() as run:
        early = await run.prompt()
        await run.shell("echo 1 > a")
    async with directed() as run:
        assert "outside your tool calls: a." in await run.jump(early, "restore")


async def test_every_node_from_the_first_prompt_on_knows_its_files(project):
    async with directed() as run:
        run.agent.steer("And this.")
        await run.prompt(
            [run.call("write", path="a", content="1"), run.call("bash", command="rm b")], [run.call("life")]
        )
        store, config = run.agent._runtime.services.store, load_config()
        nodes = [event.node for event in run.seen(MessageEnd)]
        assert all(snapshots.at(store, node.id) for node in nodes)
        assert [[change.path for change in changed_by(config, store, node)] for node in nodes] == [
            *([[]] * 4),
            ["a", "b"],
            *([[]] * 3),
        ]
        assert verify(config, snapshots.live(store)) == {}


@pytest.mark.parametrize("conversation", [True, False])
async def test_the_users_rewind_keeps_even_edits_that_no_prompt_has_seen(project, conversation):
    async with directed() as run:
        early = await run.prompt()
        await run.shell("echo 1 > a")
        write(project, {"b": "user\n"})
        move = await run.agent.rewind(early, files=True, conversation=conversation)
        assert texts(project) == START
        assert await run.agent.diff("HEAD") == []
        assert ("echo 1" in repr([node.entry for node in run.agent._runtime.session.path])) != conversation
        assert f"playfilo rewind {move.way_back[:12]} --files-only" in move.summary
        await run.agent.rewind(move.way_back, files=True, conversation=False)
        assert texts(project) == {"a": "1\n", "b": "user\n"}


async def test_a_rewind_does_not_change_what_the_node_it_left_remembers(project):
    async with directed() as run:
        early = await run.prompt()
        late = await run.shell("echo 1 > a")
        write(project, START)
        assert (await run.agent.rewind(early, files=True)).restored == ()
        await run.agent.rewind(late, files=True)
        assert texts(project)["a"] == "1\n"


async def test_an_aborted_command_leaves_changes_that_can_be_restored(project):
    async with directed() as run:
        early = await run.prompt()
        running = asyncio.create_task(run.shell("echo 1 > a; touch started; sleep 60"))
        while not (project / "started").exists():
            await asyncio.sleep(0.01)
        await run.agent.abort()
        await running
        await run.jump(early, "restore")
        assert texts(project) == START


async def test_the_request_does_not_wait_for_the_first_snapshot_but_a_writing_tool_does(project, monkeypatch):
    asked, take = threading.Event(), Workspace.snapshot
    monkeypatch.setattr(Workspace, "snapshot", lambda *arguments: asked.wait(30) and take(*arguments))
    async with directed() as run:
        await run.prompt(lambda: asked.set() or [run.call("write", path="a", content="1")])
        await run.agent.rewind(run.seen(MessageEnd)[0].node.id, files=True)
        assert texts(project) == START


async def test_a_target_without_a_snapshot_is_a_clear_error(project, home, tmp_path):
    async with directed() as run:
        here = await run.prompt()
    write(home, {"config.toml": "[snapshots]\nenabled = false\n"})
    async with directed(continue_latest=True) as run:
        uncovered = await run.shell("echo 1 > a")
        assert "snapshots.enabled" in await run.jump(here, "restore")
        assert not run.seen(Notice)
    write(home, {"config.toml": 'scope = "all"\n'})
    async with directed(continue_latest=True) as run:
        assert "no snapshot of the files at node" in await run.jump(uncovered, "restore")
        assert "may differ" in await run.jump(uncovered, "keep")
    write(tmp_path / "elsewhere", {"x": ""})
    async with directed(cwd=tmp_path / "elsewhere") as run:
        assert "another folder" in await run.jump(here, "restore")
    assert texts(tmp_path / "elsewhere") == {"x": ""}


@pytest.mark.parametrize(
    ("obstacle", "named"),
    [("home", "snapshots.home_folder"), ("git", "not on the PATH"), ("large", "snapshots.max_file_mb")],
)
async def test_the_agent_works_on_and_says_once_what_is_not_covered(project, home, obstacle, named):
    options = {"home": {"cwd": home.parent}, "git": {"environ": {"PATH": str(project)}}}.get(obstacle, {})
    with (project / "huge").open("wb") as file:
        file.truncate(2**31)
    async with directed(**options) as run:
        for content in "12":
            await run.prompt([run.call("write", path="a", content=content)])
        (notice,) = run.seen(Notice)
        assert named in notice.text
    assert (options.get("cwd", project) / "a").read_text() == "2"


async def test_no_session_takes_no_snapshots(home):
    async with directed(persist=False) as run:
        early = await run.shell("echo 1 > a")
        assert "--no-session" in await run.jump(early, "restore")
    assert not home.exists()


async def test_the_session_file_the_store_and_a_file_with_the_key_do_not_travel(project, monkeypatch):
    key = "sk-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    async with directed(session=project / "talk.jsonl", store=project / "graph.db") as run:
        early = await run.prompt()
        write(project, {".env": key})
        await run.shell("echo 1 > a")
        await run.jump(early, "restore")
        assert run.seen(Jumped)[0].restored == ("a",)
    (snapshot_store,) = SnapshotStore.all(load_config())
    assert not [name for name, _, content in snapshot_store.objects() if key.encode() in content]


async def test_a_store_that_refuses_the_move_leaves_the_files_where_they_were(project, home):
    write(home, {"config.toml": "[store]\nlock_wait = 0\n"})
    async with directed() as run:
        early = await run.prompt()
        late = await run.shell("echo 1 > a")
        with closing(sqlite3.connect(home / "playfilo.db")) as rival:
            rival.execute("BEGIN IMMEDIATE")
            with pytest.raises(PlayfiloError, match="locked"):
                await run.agent.rewind(early, files=True)
            assert (run.agent.head, texts(project)["a"]) == (late, "1\n")
            missed = await run.shell("echo 2 > a")
        await run.shell("echo 3 > a")
        await run.jump(missed, "restore")
        assert texts(project)["a"] == "2\n"


CRASH = """
import asyncio, os, signal, sys
from playfilo.session.session import Session
from tests.support.director import directed

def apply(session, draft, *, strict=False, real=Session.apply):
    if not draft.actions or sys.argv[1] == "after":
        real(session, draft, strict=strict)
    if draft.actions:
        os.kill(os.getpid(), signal.SIGKILL)

async def main():
    async with directed() as run:
        early = await run.prompt()
        await run.shell("echo 1 > a; rm b")
        if sys.argv[2] == "tool":
            await run.shell("echo 2 > a; kill -9 $PPID")
        Session.apply = apply
        await (run.jump(early, "restore") if sys.argv[2] == "jump" else run.agent.rewind(early, files=True))
asyncio.run(main())
"""


def crash(*arguments):
    done = subprocess.run([sys.executable, "-c", CRASH, *arguments], env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert done.returncode == -signal.SIGKILL


@pytest.mark.parametrize("move", ["jump", "rewind"])
@pytest.mark.parametrize("commit", ["before", "after"])
async def test_files_and_head_move_together_across_a_crash(project, commit, move):
    crash(commit, move)
    assert texts(project) == START
    async with directed(continue_latest=True) as run:
        moved = "rm b" not in repr([node.entry for node in run.agent._runtime.session.path])
        assert moved == (commit == "after")
        assert texts(project) == (START if moved else {"a": "1\n"})
        assert len(run.seen(Notice)) == (not moved)
        assert await run.agent.diff("HEAD") == []


async def test_changes_of_a_command_that_was_killed_with_us_count_as_anyones(project):
    crash("before", "tool")
    async with directed(continue_latest=True) as run:
        first = [*graph.ancestors(run.agent._runtime.services.store, run.agent.head, kind="user")][-1]
        assert "outside your tool calls: a." in await run.jump(first.id, "restore")


def undoer(run, answer):
    asked = []

    async def confirm(paths):
        asked.append(paths)
        return answer

    return SimpleNamespace(undo=lambda: run.agent.undo(confirm), redo=lambda: run.agent.redo(confirm)), asked


async def test_undo_and_redo_spare_the_users_other_files_without_asking(project):
    async with directed() as run:
        undo, asked = undoer(run, False)
        await run.shell("echo 1 > a")
        write(project, {"a": "user\n"})
        await run.shell("echo 2 >> a")
        write(project, {"b": "user\n"})
        for expected in ("user\n", "user\n"):
            prompt, _ = await undo.undo()
            assert (prompt.message.text, texts(project)) == ("Go on.", {"a": expected, "b": "user\n"})
            assert await undo.redo()
            assert texts(project) == {"a": "user\n2\n", "b": "user\n"}
        assert asked == []
        with pytest.raises(PlayfiloError, match="nothing to redo"):
            await undo.redo()


@pytest.mark.parametrize("agrees", [True, False])
async def test_undo_asks_before_it_reverts_the_users_edit(project, agrees):
    async with directed() as run:
        undo, asked = undoer(run, agrees)
        await run.shell("echo 1 > a")
        write(project, {"a": "user\n"})
        assert bool(await undo.undo()) == agrees
        assert (asked, texts(project)["a"]) == ([("a",)], "0\n" if agrees else "user\n")
        if agrees:
            await undo.redo()
            assert (len(asked), texts(project)["a"]) == (1, "user\n")


async def test_undo_goes_back_prompt_by_prompt_also_over_a_jump(project):
    async with directed() as run:
        undo, _ = undoer(run, False)
        first = await run.shell("echo 1 > a")
        await run.shell("echo 2 > a")
        await run.jump(first, "restore")
        for expected in ("2\n", "1\n", "0\n"):
            assert await undo.undo()
            assert texts(project)["a"] == expected
        with pytest.raises(PlayfiloError, match="no prompt"):
            await undo.undo()
        for expected in ("1\n", "2\n", "1\n"):
            assert await undo.redo()
            assert texts(project)["a"] == expected


async def test_after_an_undo_the_model_may_still_undo_its_earlier_work(project):
    async with directed() as run:
        early = await run.prompt()
        await run.shell("echo 1 > a")
        undone = await run.shell("echo 2 > a")
        await undoer(run, False)[0].undo()
        assert "outside your tool calls: a." in await run.jump(undone, "restore")
        await run.jump(early, "restore")
        assert texts(project) == START
