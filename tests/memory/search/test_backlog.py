"""A live session's nodes reach the index late, and nobody can tell."""

from contextlib import AsyncExitStack

import pytest

from playfilo import open_agent
from playfilo.config import load_config
from playfilo.history.messages import AssistantMessage, Text, UserMessage
from playfilo.llm.scripted import ScriptedModel
from playfilo.memory.search import search
from playfilo.memory.view import View
from playfilo.store.fulltext import index
from playfilo.store.opening import open_store
from playfilo.store.upkeep import dropping
from tests.support.graphs import stored, user, write_lock
from tests.support.running import playfilo

TEXTS = ["call parseHttpHeader here", "the http header is lost", "数据库 \ud800 header", "", "we were retrying"]
QUERIES = ["header", "parse_http_header", '"http header"', "数据库", "why is the header lost?", "retry lost", "absent"]


def say(agent, *texts):
    for number, text in enumerate(texts):
        agent._runtime.session.add((AssistantMessage if number % 2 else UserMessage)((Text(text),)))


def view_of(store, agent):
    return View(store, str(agent.cwd), agent.session_id, agent.head)


async def test_a_search_finds_the_same_before_and_after_the_index_catches_up(store, any_store_url, project):
    def answers():
        filters = [{}, {"scope": "session"}, {"scope": "all"}, {"role": "user"}, {"until": 1}, {"limit": 1}]
        return [search(view_of(store, agent), query, **within) for query in QUERIES for within in filters]

    stored(store, [user("an older header")], "older", str(project))
    stored(store, [user("a foreign header")], "foreign")
    async with open_agent(store=any_store_url) as agent:
        say(agent, *TEXTS)
        assert index.backlog_size(store) == len(TEXTS) and index.is_sound(store)
        before = answers()
        assert [len(hits) for hits in before[:6]] == [4, 3, 5, 3, 0, 1]
    assert index.backlog_size(store) == 0 and index.is_sound(store)
    assert answers() == before


async def test_another_writer_holds_up_neither_a_search_nor_the_end_of_a_session(home):
    async with AsyncExitStack() as open_session:
        say(agent := await open_session.enter_async_context(open_agent()), "a wombat")
        with write_lock(home), open_store(load_config(), access="read") as reader:
            await open_session.aclose()
            assert index.backlog_size(reader) == len(search(view_of(reader, agent), "wombat")) == 1
    async with open_agent():
        pass
    with open_store(load_config()) as store:
        assert index.backlog_size(store) == 0 and len(search(view_of(store, agent), "wombat")) == 1


async def test_the_backlog_is_bounded_and_empties_while_the_model_answers(home):
    with open_store(load_config(), create=True) as store:
        async with open_agent(ScriptedModel([lambda request: [Text("done")]], seconds_per_word=0.2)) as agent:
            say(agent, *(f"word{number}" for number in range(index.MAX_BACKLOG + 40)))
            assert index.backlog_size(store) == 40
            await agent.prompt("go")
            assert index.backlog_size(store) == 1 and index.is_sound(store)


@pytest.mark.parametrize("rebuild", [False, True])
async def test_upkeep_leaves_no_node_both_indexed_and_waiting(store, any_store_url, rebuild):
    async with open_agent(store=any_store_url) as kept, open_agent(store=any_store_url) as dropped:
        say(kept, "a wombat")
        say(dropped, "another wombat")
        if rebuild:
            with store.transaction():
                index.rebuild(store)
        dropping.drop(store, dropped.session_id)
        assert index.is_sound(store) and index.backlog_size(store) == 0
        assert [hit.node.id for hit in search(view_of(store, kept), "wombat")] == [kept.head]


async def test_a_text_that_is_forgotten_while_its_node_waits_never_reaches_the_index(home):
    async with open_agent() as agent:
        say(agent, "a wombat knows hunter2isthepassword")
        playfilo("forget", "--text", "--yes", stdin="hunter2isthepassword")
    with open_store(load_config()) as store:
        assert len(search(view_of(store, agent), "wombat")) == 1 and index.is_sound(store)
    assert not any(b"hunter2" in file.read_bytes() for file in home.rglob("*") if file.is_file())
