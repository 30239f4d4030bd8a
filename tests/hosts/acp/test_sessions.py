from playfilo.hosts.acp import sessions
from tests.support.acp import connected
from tests.support.fake_server import Reply, call


def sent(server):
    return [message.text for message in server.requests[-1].messages if message.role == "user"]


async def test_a_later_process_lists_loads_resumes_and_forks(server, project, tmp_path, monkeypatch):
    place = {"cwd": str(project), "mcpServers": []}
    server.script(Reply("Writing.", calls=[call("write", path="a", content="text\n")]), "Written.")
    async with connected(server) as client:
        first = (await client.new_session(project))["sessionId"]
        await client.prompt("Write a.")
        live = client.steps()
        (elsewhere := tmp_path / "elsewhere").mkdir()
        second = (await client.new_session(elsewhere))["sessionId"]
        await client.prompt("Other.")

    async with connected(server) as client:
        (listed,) = (await client.result("session/list", cwd=str(project)))["sessions"]
        assert (listed["sessionId"], listed["title"], listed["cwd"]) == (first, "Write a.", str(project))
        monkeypatch.setattr(sessions, "PAGE", 1)
        page = await client.result("session/list")
        rest = await client.result("session/list", cursor=page["nextCursor"])
        assert [each["sessionId"] for each in page["sessions"] + rest["sessions"]] == [second, first]
        assert "nextCursor" not in rest

        client.session = (await client.result("session/fork", sessionId=first, **place))["sessionId"]
        await client.prompt("Forked.")
        assert client.session != first and sent(server) == ["Write a.", "Forked."]

        client.session = first
        client.messages.clear()
        await client.result("session/load", **place)
        assert client.said("user_message_chunk") == ["Write a."] and client.said() == ["Writing.", "Written."]
        assert client.steps() == live and "oldText" not in live[0]["content"][0]

        await client.result("session/close")
        client.messages.clear()
        await client.result("session/resume", **place)
        assert not client.said()
        await client.prompt("Resumed.")
        assert sent(server) == ["Write a.", "Resumed."]


async def test_an_empty_session_can_be_forked_and_loaded(server, project):
    async with connected(server) as client:
        await client.new_session(project)
        await client.result("session/fork", cwd=str(project))
        await client.result("session/load", cwd=str(project), mcpServers=[])
        assert (await client.prompt("Hi."))["stopReason"] == "end_turn"


async def test_without_a_key_the_editor_is_told_how_to_get_one(server, project):
    async with connected(
        server, {"auth": {"terminal": True}}, model=None, base_url=None, environ={}, home="h"
    ) as client:
        assert client.greeting["authMethods"][0]["args"] == ["--login"]
        code, message = await client.error("session/new", cwd=str(project), mcpServers=[])
        assert code == -32000 and "playfilo login" in message
