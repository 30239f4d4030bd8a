import shutil

import pytest
from click.testing import CliRunner

from playfilo.cli.transfer.sync import pull_command, push_command
from playfilo.config import load_config
from playfilo.memory.trace import trace
from playfilo.memory.view import View
from playfilo.store import sessions
from playfilo.store.opening import open_store
from playfilo.transfer import sync
from tests.support.fake_server import ANTHROPIC, Reply
from tests.support.graphs import jump, lines_of, original_home, sql, stored, user
from tests.support.running import agent_on, playfilo
from tests.support.whole import problems


def run(command, *arguments, home=None, code=0):
    environ = {"PLAYFILO_HOME": home and str(home)}
    done = CliRunner().invoke(command, arguments, env=environ, catch_exceptions=False, standalone_mode=False)
    assert done.return_value == code, done.output
    return done.output


def heads(url=None, home=None):
    with open_store(load_config(home), url) as store:
        return {session.id: session.head for session in sessions.recent(store, None)}


async def say(server, text, **options):
    async with agent_on(server, ANTHROPIC, **options) as agent:
        await agent.prompt(text)
    return agent


async def test_a_pulled_session_continues_by_id_without_its_file_or_folder(
    server, project, home, tmp_path, any_store_url
):
    (old := tmp_path / "old").mkdir()
    server.script(Reply("Planned.", thinking="a signed thought"))
    first = await say(server, "one", cwd=old)
    server.script(jump(first.head, "carried"))
    agent = await say(server, "two", cwd=old, continue_latest=True)
    assert "has no session of" in run(push_command, any_store_url)
    entries = len(lines_of(agent.session_file)) - 1
    assert f"Copied {entries} nodes of 1 session" in run(push_command, any_store_url, agent.session_id[:8])
    assert "Copied 0 nodes" in run(push_command, any_store_url, "--all")
    shutil.rmtree(home)
    old.rmdir()

    run(pull_command, any_store_url, agent.session_id)
    again = await say(server, "three", session=agent.session_id)
    assert "carried" in server.requests[-1].text and again.session_id == agent.session_id
    assert (await say(server, "four", continue_latest=True)).session_id == agent.session_id
    with open_store(load_config()) as store:
        assert "carried" in trace(View(store, "", None, again.head))
        assert store.value("SELECT COUNT(*) FROM blobs WHERE type = 'system_prompt'") == 2
    assert problems() == problems(any_store_url) == []


async def test_a_session_can_be_pushed_before_the_one_that_it_was_switched_from(server, project, tmp_path):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        left = agent.head
        await agent.new_session()
        await agent.prompt("two")
    for names in ([agent.session_id], []):
        run(push_command, remote := str(tmp_path / "playfilo.db"), *names)
        assert problems(remote) == [] and sql(tmp_path, "SELECT from_node FROM action_log") == [(left,)]


async def test_a_session_that_moved_on_both_sides_becomes_two_and_stays_two(server, project, tmp_path, any_store_url):
    other = tmp_path / "other"
    await say(server, "shared")
    run(push_command, any_store_url)
    run(pull_command, any_store_url, home=other)
    mine, theirs = (
        await say(server, "mine", continue_latest=True),
        await say(server, "theirs", continue_latest=True, home=other),
    )
    run(push_command, any_store_url)
    assert "became two" in run(push_command, any_store_url, home=other)
    theirs = await say(server, "theirs again", session=theirs.session_id, home=other)
    for _ in range(2):
        for where in (None, other):
            run(push_command, any_store_url, home=where)
            run(pull_command, any_store_url, home=where)
    for found in (heads(), heads(home=other), heads(any_store_url)):
        assert sorted(found.values()) == sorted([mine.head, theirs.head])
    assert heads()[mine.session_id] == mine.head and heads(home=other)[mine.session_id] == theirs.head


async def test_a_pull_brings_a_closed_sessions_file_level_and_leaves_an_open_one(server, project, tmp_path):
    remote = str(tmp_path / "other" / "playfilo.db")
    agent = await say(server, "one")
    run(push_command, remote)
    await say(server, "two", continue_latest=True, home=tmp_path / "other")
    async with agent_on(server, continue_latest=True):
        assert "is open" in run(pull_command, remote, code=1)
    run(pull_command, remote)
    await say(server, "three", continue_latest=True)
    assert server.requests[-1].text.split() == ["one", "OK.", "two", "OK.", "three"]
    assert '"two"' in agent.session_file.read_text()


def test_an_interrupted_push_is_completed(any_store_url):
    def interrupt(entries):
        raise KeyboardInterrupt

    config = load_config()
    with open_store(config, create=True) as local, open_store(config, any_store_url, create=True) as remote:
        stored(local, [user(f"message {number}") for number in range(600)])
        with pytest.raises(KeyboardInterrupt):
            sync.send_session(local, remote, sessions.get(local, "s"), remote.session_lock, interrupt)
    assert problems(any_store_url) == []
    assert "Copied 350 nodes" in run(push_command, any_store_url, "--all")
    assert heads(any_store_url) == heads()


@pytest.mark.parametrize(
    "tampering",
    ["blobs SET content = '\"evil\"' WHERE content = '\"bad\"'", "nodes SET timestamp = 1 WHERE external_id = 'e1'"],
)
def test_a_node_whose_hash_is_wrong_is_refused(tmp_path, tampering):
    with open_store(load_config(tmp_path), create=True) as remote:
        stored(remote, [user("fine"), user("bad")], "tampered")
        stored(remote, [user("good")], "whole")
    sql(tmp_path, f"UPDATE {tampering}")
    assert "does not match its hash" in run(pull_command, str(tmp_path / "playfilo.db"), "--all", code=1)
    assert list(heads()) == ["whole"] and problems() == []


def test_the_originals_store_travels_row_for_row(home, tmp_path, postgres_url):
    original_home(home)
    run(push_command, postgres_url, "--all")
    run(pull_command, postgres_url, "--all", home=tmp_path)
    for rows in ("* FROM nodes ORDER BY id", "* FROM blobs ORDER BY hash", "* FROM action_log"):
        assert sql(tmp_path, f"SELECT {rows}") == sql(home, f"SELECT {rows}")


async def test_what_was_forgotten_does_not_come_back(server, project, home, any_store_url):
    secret = "hunter2-is-the-password"
    dropped, kept = await say(server, "an embarrassing session"), await say(server, f"it is {secret}")
    run(push_command, any_store_url)
    await say(server, f"once more: {secret}", session=kept.session_id, store=any_store_url, home=project / "other")
    playfilo("forget", "--session", dropped.session_id, "--yes")
    playfilo("forget", "--text", "--yes", stdin=secret)
    assert "stays out" in run(pull_command, any_store_url)
    assert heads() == {kept.session_id: heads(any_store_url)[kept.session_id]}
    contents = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert b"once more" in contents and secret.encode() not in contents and b"embarrassing" not in contents
    assert problems() == []
