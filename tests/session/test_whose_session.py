"""Work trees, homes and stores each keep to their own sessions and files."""

import json
import shutil
import subprocess

import pytest

from playfilo import PlayfiloError, open_history
from playfilo.config import load_config
from playfilo.store.opening import open_store
from tests.support.director import directed
from tests.support.graphs import lines_of, sql, write_lock
from tests.support.running import configure, playfilo
from tests.support.whole import problems


def git(*arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def linked(project):
    """A second work tree, inside the first."""
    git("init", "-b", "main")
    git("commit", "--allow-empty", "-m", "first")
    git("worktree", "add", "-b", "feature", project / "trees" / "feature")
    return project / "trees" / "feature"


@pytest.fixture(autouse=True)
def quick(home, project):
    configure(home, "[store]\nlock_wait = 0\n[snapshots]\nenabled = false")


async def say(text, **options):
    async with directed(**options) as director:
        await director.agent.prompt(text)
    return director.agent


def prompts(store=None, **options):
    with open_history(store, **options) as history:
        return [node.message.text for node in history.ancestors() if node.kind == "user"][::-1]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def forget(agent, *arguments, **options):
    playfilo("forget", "--session", agent.session_id, "--yes", *arguments, **options)


@pytest.mark.parametrize("noted", [True, False], ids=["format 2", "format 1"])
async def test_each_work_tree_goes_on_with_its_own(home, project, linked, noted):
    (project / "src").mkdir()
    await say("main", cwd=project / "src")
    with open_history(cwd=linked) as history, pytest.raises(PlayfiloError, match="no HEAD"):
        history.node()
    await say("feature", cwd=linked, continue_latest=True)
    if not noted:
        sql(home, "DELETE FROM pf_session_places")
    await say("main again", continue_latest=True)
    assert (prompts(), prompts(cwd=linked)) == (["main", "main again"], ["feature"])


async def test_rewind_and_the_list_of_sessions_know_the_work_tree(project, linked):
    first = (await say("one")).head
    await say("two", continue_latest=True)
    await say("feature", cwd=linked)
    playfilo("rewind", first)
    assert (prompts(), prompts(cwd=linked)) == (["one"], ["feature"])
    listed = json.loads(playfilo("sessions", "--json").stdout)
    assert [(each["folder"], each["branch"]) for each in listed] == [(str(project), "main"), (str(linked), "feature")]
    assert f"feature  ({linked}, feature)" in playfilo("sessions").stdout


async def test_a_session_that_is_named_moves_to_this_work_tree_but_not_to_another_project(linked, tmp_path):
    agent = await say("one")
    await say("two", cwd=linked, session=agent.session_id)
    await say("three", cwd=tmp_path, session=agent.session_id)
    assert prompts(cwd=linked) == ["one", "two", "three"]
    assert (await say("fresh", continue_latest=True)).session_id != agent.session_id


async def test_the_work_tree_is_heeded_while_the_store_is_down(home, linked):
    agent = await say("main")
    await say("feature", cwd=linked)
    (home / "playfilo.db").write_bytes(b"damaged" * 100)
    assert (await say("again", continue_latest=True)).session_id == agent.session_id


@pytest.mark.parametrize("session", [None, "named.jsonl"])
async def test_a_copied_home_leaves_the_original_alone(home, tmp_path, session):
    agent = await say("one", session=session)
    copy, before, lines = shutil.copytree(home, tmp_path / "copy"), contents(home), lines_of(agent.session_file)
    went_on = await say("two", home=copy, continue_latest=True)
    assert went_on.session_file.is_relative_to(copy) and prompts(home=copy) == ["one", "two"]
    forget(agent, env={"PLAYFILO_HOME": str(copy)})
    assert not list(copy.rglob("*.jsonl"))
    assert contents(home) == before and lines_of(agent.session_file) == lines


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
async def test_what_the_store_missed_goes_with_the_home(home, tmp_path, carry):
    await say("one")
    with write_lock(home):
        missed = await say("missed")
    before = missed.session_file.read_bytes()
    carry(home, new := tmp_path / "new")
    agent = await say("two", home=new, continue_latest=True)
    assert prompts(home=new) == ["missed", "two"] and problems(home=new) == []
    assert agent.session_file == new / missed.session_file.relative_to(home) and not list(new.glob("pending/*/*"))
    assert missed.session_file.read_bytes() == before if carry is shutil.copytree else not home.exists()


@pytest.mark.parametrize("how", ["copied", "copied at format 1", "pushed"])
@pytest.mark.parametrize("session", [None, "named.jsonl"])
async def test_only_the_named_store_changes(home, tmp_path, how, session):
    agent, other = await say("one", session=session), tmp_path / "other.db"
    (home / "history").mkdir()
    (home / "history" / "typed").write_text('"one"\n')
    if how == "copied at format 1":
        sql(home, "DELETE FROM pf_session_places")
    playfilo("push", other) if how == "pushed" else shutil.copy(home / "playfilo.db", other)
    backup, before = shutil.copy(other, tmp_path / "backup.db"), agent.session_file.read_bytes()

    forget(agent, "--store", backup)
    went_on = await say("two", store=other, continue_latest=True)

    assert agent.session_file.read_bytes() == before and (home / "history" / "typed").read_text() == '"one"\n'
    await say("three", continue_latest=True)
    assert (prompts(), prompts(other)) == (["one", "three"], ["one", "two"])
    assert "lacks" not in playfilo("fsck", "--store", backup).stdout
    forget(agent)
    assert went_on.session_file.exists() and not agent.session_file.exists()


async def test_forgetting_a_text_in_a_backup_leaves_the_main_stores_file(home, tmp_path):
    agent = await say("the code is marigold-4711")
    backup = shutil.copy(home / "playfilo.db", tmp_path / "backup.db")
    said = playfilo("forget", "--text", "--yes", "--store", backup, stdin="marigold-4711")
    assert "marigold-4711" in agent.session_file.read_text() and f"still in {agent.session_file}" in said.stderr
    assert "marigold" not in prompts(backup)[0]


async def test_forgetting_in_a_backup_keeps_the_main_stores_snapshots(home, tmp_path):
    configure(home, "")
    async with directed() as director:
        await director.prompt([director.call("write", path="a", content="one")])
    forget(director.agent, "--store", shutil.copy(home / "playfilo.db", tmp_path / "backup.db"))
    assert sql(home, "SELECT 1 FROM pf_snapshots WHERE snapshot IS NOT NULL") and problems() == []


async def test_a_named_store_keeps_the_file_that_it_had_at_format_1(home, tmp_path):
    agent = await say("one")
    sql(home, "DELETE FROM pf_session_places")
    other = shutil.move(home / "playfilo.db", tmp_path / "other.db")
    open_store(load_config(), create=True).close()
    assert (await say("two", store=other, continue_latest=True)).session_file == agent.session_file
    forget(agent, "--store", other)
    assert not agent.session_file.exists()
