"""Without `keep_unused`, a session goes only if this agent began it and nothing was put in it."""

import pytest

from playfilo.config import load_config
from playfilo.store import sessions
from playfilo.store.opening import open_store
from playfilo.transfer.importing import find_files, import_files
from playfilo.web import listing
from tests.support.director import directed
from tests.support.graphs import lines_of, original_home, pi_file, sql, write_lock
from tests.support.running import configure
from tests.support.whole import problems


@pytest.fixture(autouse=True)
def quick(home, project):
    configure(home, "[store]\nlock_wait = 0\n[snapshots]\nenabled = false")


def stored_ids(home):
    return {session_id for (session_id,) in sql(home, "SELECT id FROM pf_sessions")}


async def test_whatever_was_put_in_a_session_keeps_it(home, project):
    async with directed(session=project / "named.jsonl", keep_unused=False) as director:
        agent, kept = director.agent, set()

        async def leave():
            kept.add(agent.session_id)
            await agent.new_session()

        agent.set_name("only a name")
        await leave()
        await agent.shell("true")
        said = agent.head
        await leave()
        agent.label("only a label")
        await leave()
        agent.set_thinking("high")
        await agent.fork(said)
        await leave()
    assert stored_ids(home) == kept and len(kept) == 4 and problems() == []


async def test_an_unused_session_that_was_there_before_stays(home, project):
    async with directed() as director:
        director.agent.set_thinking("high")
    level = {"type": "thinking_level_change", "thinkingLevel": "low"}
    with open_store(load_config()) as store:
        list(import_files(store, find_files(pi_file(project / "pi.jsonl", [level])), pytest.fail))
    before = stored_ids(home)
    assert len(before) == 2
    for session_id in before:
        async with directed(session=session_id, keep_unused=False):
            pass
    assert stored_ids(home) == before and problems() == []


async def test_a_session_whose_content_the_store_missed_stays(home):
    async with directed(keep_unused=False) as director:
        (agent := director.agent).set_thinking("high")
        session_id, file = agent.session_id, agent.session_file
        with write_lock(home):
            agent.set_name("missed")
            await agent.new_session()
    async with directed(keep_unused=False):
        pass
    with open_store(load_config()) as store:
        assert sessions.get(store, session_id).name == lines_of(file)[-1]["name"] == "missed"
    assert stored_ids(home) == {session_id} and problems() == []


async def test_what_is_left_of_one_is_not_taken_for_a_tree_of_the_first_playfilo(home):
    original_home(home)
    with open_store(load_config()) as store:
        async with directed(keep_unused=False) as director:
            before = listing.recent(store, None, 50)
            director.agent.set_thinking("high")
        assert listing.recent(store, None, 50) == before != []
