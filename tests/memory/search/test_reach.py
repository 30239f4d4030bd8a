"""The model cannot reach another project by any tool, unless the user allows it."""

from types import SimpleNamespace

import pytest

from playfilo import open_history
from playfilo.config import load_config
from playfilo.formats.read import read_source
from playfilo.memory.search import search
from playfilo.memory.view import shell_view
from playfilo.store.opening import open_store
from playfilo.transfer.ingest import ingest
from tests.support.fake_server import Reply, call
from tests.support.graphs import jump, pi_file, reply, sql, tobe, user
from tests.support.running import agent_on, configure

SECRET = "zanzibar"
SETTING = 'scope = "all"'


def label(target, text):
    return {"type": "label", "targetId": target, "label": text}


@pytest.fixture
async def world(server, project, tmp_path):
    """Our session, and another project that has its own, and forked ours twice: at its end and in the middle."""
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    server.script("our answer about the wombat")
    async with agent_on(server) as agent:
        await agent.prompt("what about the wombat?")
        ours, file = agent.head, agent.session_file
    with open_history() as history:
        middle = history.node(ours).parent_id
    for start in (ours, middle):
        async with agent_on(server, cwd=theirs, from_node=start) as agent:
            server.script(f"{SECRET} reply", jump(start, f"{SECRET} note"), f"{SECRET} end")
            await agent.prompt(f"{SECRET} wombat")
            await agent.prompt(f"{SECRET} again")
    own = [user(f"{SECRET} wombat") | {"id": "far"}, reply(SECRET) | {"parentId": "far"}, label("far", "their-label")]
    twice = [user("ours"), reply("also ours"), label("e0", "shared")]
    files = [
        pi_file(theirs / "a.jsonl", [*own, label("e1", "shared")], "their-session"),
        pi_file(project / "b.jsonl", twice, "b"),
        pi_file(project / "c.jsonl", [user("ours too"), *twice[1:]], "c"),
    ]
    with open_store(load_config()) as store:
        for path in files:
            ingest(store, read_source(path, pytest.fail))
        hidden = search(shell_view(store, str(project)), SECRET, scope="all", limit=99)
    assert len(hidden) == 12
    return SimpleNamespace(ours=ours, middle=middle, file=file, hidden=hidden, theirs=theirs)


async def results(server, agent, calls):
    server.script(Reply(calls=calls), "done")
    await agent.prompt("look")
    return [message.text for message in server.requests[-1].messages[-len(calls) :]]


def names_of(world):
    ids = [hit.node.id for hit in world.hidden]
    return [*ids, *(node_id[:12] for node_id in ids), "their-label", "pi:far"]


def looking_around(world):
    wide = {"ancestors": 200, "max_depth": 200, "filter_mode": "all"}
    short_names = [*"0123456789abcdef", "shared", "pi:e1", "HEAD", world.ours, world.middle]
    return [
        *(call("life", focus_hash=name, **wide) for name in short_names),
        *(call("recall", hash=name, filter_mode="all") for name in short_names),
        call("trace", filter_mode="all"),
        *(
            call("search", query=q, scope=s)
            for q in ("wombat", "what about our wombat?")
            for s in ("project", "session")
        ),
    ]


async def test_naming_their_nodes_is_an_error_that_names_the_setting(server, world):
    async with agent_on(server, session=world.file) as agent:
        calls = [
            made for name in names_of(world) for made in (call("life", focus_hash=name), call("recall", hash=name))
        ]
        texts = await results(
            server, agent, [*calls, *map(tobe, names_of(world)), call("search", query="a", scope="all")]
        )
    assert all(SETTING in text and SECRET not in text for text in texts)


async def test_looking_around_shows_nothing_of_theirs(server, world):
    async with agent_on(server, session=world.file) as agent:
        seen = "\n".join(await results(server, agent, looking_around(world)))
        (nothing,) = await results(server, agent, [call("search", query=SECRET)])
    assert "names several nodes" in seen
    assert "our answer about the wombat" in seen
    assert SECRET not in seen
    assert not [hit for hit in world.hidden if hit.node.id[:12] in seen or hit.session in seen]
    assert "Nothing was found" in nothing


async def test_what_the_first_playfilo_wrote_under_their_node_does_not_open_their_path(server, world, home):
    insert = "INSERT INTO nodes (id, parent_id, role, parts_list, timestamp) VALUES (?, ?, 'user', '[]', 1)"
    under_theirs, deeper, under_ours = "a" * 64, "b" * 64, "c" * 64
    for row in ((under_theirs, world.hidden[0].node.id), (deeper, under_theirs), (under_ours, world.ours)):
        sql(home, insert, *row)
    calls = [
        call("recall", hash=under_ours),
        call("recall", hash=deeper),
        call("life", focus_hash=deeper),
        tobe(deeper),
    ]
    async with agent_on(server, session=world.file) as agent:
        allowed, *refused = await results(server, agent, calls)
    assert "our answer about the wombat" in allowed
    assert all(SETTING in text and SECRET not in text for text in refused)


async def test_the_setting_opens_every_way(server, world, home):
    configure(home, SETTING)
    async with agent_on(server, session=world.file) as agent:
        calls = [
            *(call("recall", hash=name) for name in names_of(world)),
            call("life", focus_hash=world.middle, max_depth=200),
            call("search", query="wombat", scope="all"),
        ]
        assert all(SECRET in text for text in await results(server, agent, calls))
        server.script(jump("their-label"), "done")
        await agent.prompt("go")
    assert server.requests[-1].messages[0].text.startswith(f"{SECRET} wombat")


async def test_a_fork_reaches_its_own_path_and_no_more_of_the_project_that_it_left(server, world):
    async with agent_on(server, cwd=world.theirs, from_node=world.middle) as agent:
        await agent.compact()  # Or its own path would be in its context, and left out of the hits.
        hits, refused = await results(server, agent, [call("search", query="wombat"), call("recall", hash="pi:e0")])
    assert "what about the wombat?" in hits
    assert world.file.stem.partition("_")[2] not in hits
    assert SETTING in refused


async def test_an_entry_is_found_as_soon_as_it_is_committed_even_with_no_session(server, project):
    async with agent_on(server, persist=False) as agent:
        await agent.prompt("remember the quokka")
        first, *_ = await results(server, agent, [call("search", query="quokka")])
        assert await results(server, agent, [call("search", query="quokka")]) == [first]
    assert "1 hit that you have in your context" in first
