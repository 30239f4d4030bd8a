"""One suite for SQLite and PostgreSQL, and what is particular to a server."""

import sys

import pytest

from playfilo import PlayfiloError, events, open_history
from playfilo.config import load_config
from playfilo.memory.view import shell_view
from playfilo.store import graph, sessions
from playfilo.store.opening import memory_store, open_store
from tests.support.fake_server import Reply, call
from tests.support.graphs import jump, lines_of, reply, stored, user
from tests.support.postgres import PASSWORD, execute
from tests.support.running import agent_on, configure, playfilo
from tests.support.whole import problems


def notices(seen):
    return [event.text for event in seen if isinstance(event, events.Notice)]


def test_ids_are_the_same_in_every_store_also_for_nul_and_lone_surrogates(any_store_url):
    odd = "nul \0, half \ud800, 100%s ?"
    entries = [user(odd), reply(odd), {"type": "label", "targetId": "e0", "label": odd}, {"type": odd, "name": odd}]
    with open_store(load_config(), any_store_url, create=True) as store:
        view, ids = stored(store, entries, project="/odd \udcff")
        assert ids == stored(memory_store(), entries)[1]
        assert graph.node(store, ids["e1"]).message.text == odd
        assert shell_view(store, "/odd \udcff").head == view.head
    assert problems(any_store_url) == []


def test_a_failed_transaction_leaves_nothing(any_store_url):
    with open_store(load_config(), any_store_url, create=True) as store:
        with pytest.raises(ZeroDivisionError), store.transaction():
            stored(store, [user("lost")])
            raise ZeroDivisionError
        assert sessions.recent(store, None) == []


async def test_a_session_with_every_kind_of_move(server, project, any_store_url):
    async with agent_on(server, store=any_store_url) as agent:
        await agent.prompt("the first marmalade")
        agent.label("start")
        server.script(Reply(calls=[call("write", path="a", content="x")]), jump("start", files="restore"))
        await agent.prompt("second")
        await agent.compact()
        await agent.fork()
        await agent.rewind("start")
    tools = [call("life", ancestors=9), call("trace"), call("recall", hash="start"), call("search", query="marmalade")]
    server.script(Reply(calls=tools))
    async with agent_on(server, store=any_store_url, continue_latest=True) as agent:
        await agent.prompt("look around")
        assert agent.stats().session.replies > agent.stats().path.replies
    expected = ["branch of", "INCARNATE", "OK.", "first marmalade"]
    assert all(text in result.text for text, result in zip(expected, server.requests[-1].messages[-4:], strict=True))
    assert not (project / "a").exists() and problems(any_store_url) == []


async def test_a_held_write_lock_is_a_failing_store(server, project, home, any_store_url):
    configure(home, "[store]\nlock_wait = 0.05")
    seen = []
    async with agent_on(server, store=any_store_url, on_event=seen.append) as agent:
        with open_store(load_config(), any_store_url) as other, other.transaction():
            await agent.prompt("one")
        await agent.prompt("two")
    with open_history(any_store_url) as history:
        assert [node.entry for node in history.ancestors()][::-1] == lines_of(agent.session_file)[1:]
    assert len(notices(seen)) == 1


async def test_the_session_lock_holds_across_machines(server, project, tmp_path, postgres_url):
    elsewhere = {"store": postgres_url, "home": tmp_path / "other-machine", "continue_latest": True}
    async with agent_on(server, store=postgres_url) as first:
        await first.prompt("one")
        async with agent_on(server, **elsewhere) as second:
            assert second.session_id != first.session_id
    first.session_file.unlink()
    async with agent_on(server, store=postgres_url, home=tmp_path / "other-machine", session=first.session_id) as third:
        await third.prompt("two")
    assert third.session_id == first.session_id and server.requests[-1].text.split() == ["one", "OK.", "two"]


async def test_a_lost_connection_is_a_failing_store(server, project, postgres, postgres_url):
    seen = []
    async with agent_on(server, store=postgres_url, on_event=seen.append) as agent:
        await agent.prompt("one")
        postgres.stop()
        try:
            await agent.prompt("two")
        finally:
            postgres.start()
        await agent.prompt("three")
        with open_store(load_config(), postgres_url) as other, other.session_lock(agent.session_id) as free:
            assert not free and sessions.get(other, agent.session_id).head == agent.head
    assert len(notices(seen)) == 1 and PASSWORD not in notices(seen)[0] and problems(postgres_url) == []


async def test_a_password_is_never_stored(server, project, home, postgres_url):
    server.script(Reply(calls=[call("bash", command="env")]))
    async with agent_on(server, environ={"PLAYFILO_STORE": postgres_url, "PATH": "/usr/bin:/bin"}) as agent:
        await agent.prompt("go")
    assert "PLAYFILO_STORE=" in server.requests[-1].text
    assert not [file for file in home.rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()]


def test_a_server_that_cannot_be_used_gets_a_clear_message_without_the_password(postgres, postgres_url):
    execute(postgres_url, "CREATE TABLE customers (name TEXT)")
    with type(postgres)() as stopped:
        unreachable = stopped.url("postgres")
    causes = {
        postgres_url: "another program's tables",
        unreachable: "refused",
        postgres.url("missing"): "does not exist",
        postgres_url.replace(PASSWORD, PASSWORD + "-wrong"): "password authentication failed",
        postgres_url.replace(PASSWORD, f"a/b@{PASSWORD}"): "cannot be read",
        postgres_url.replace(PASSWORD, f"%zz{PASSWORD}"): "cannot be read",
        postgres_url.replace("://", ":"): "or a URL such as",
    }
    for url, cause in causes.items():
        with pytest.raises(PlayfiloError, match=cause) as raised:
            open_store(load_config(), url)
        assert PASSWORD not in str(raised.value)
    assert "refused" in playfilo("-p", "hi", "--store", unreachable, code=1).stderr


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "playfilo.store.postgres", raising=False)
    with pytest.raises(PlayfiloError, match="extra `postgres`"):
        open_store(load_config(), "postgresql://127.0.0.1/x")
