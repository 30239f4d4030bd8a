"""What a server has besides a fixed list of tools."""

import json
import sys
from pathlib import Path

import pytest
from mcp import types

from playfilo import Blocked, events, mcp_tools
from playfilo.errors import UsageError
from playfilo.extensions.mcp.prompts import arguments_in
from playfilo.extensions.mcp.settings import file_servers
from tests.support.director import directed
from tests.support.fake_server import Reply, call
from tests.support.running import agent_on

SCRIPT = str(Path(__file__).with_name("changing_server.py"))


def wiki(instructions="", **settings):
    server = {"command": sys.executable, "args": ["-S", SCRIPT, instructions]} | settings
    return [lambda agent: mcp_tools(agent, servers={"wiki": server})]


def offered(request):
    return [name.removeprefix("mcp__wiki__") for name in request.tools if name.startswith("mcp__")]


async def test_resources_are_a_tool_and_mentions(project):
    async with directed(extensions=wiki()) as director:
        await director.prompt([director.call("mcp__wiki__resources")])
        assert director.last_message == "wiki://home  Home: The first page"
        await director.prompt([director.call("mcp__wiki__resources", uri="wiki://home")])
        assert director.last_message == "[Resource wiki://home]\nWelcome home."
        assert (await director.agent.prompt("/mcp resources wiki")).text.startswith("@wiki:wiki://home  Home")

        typed = 'See @wiki:wiki://home, (@"wiki:wiki://a page") @wiki:wiki://zip @wiki:lost me@wiki:x @other:y.'
        await director.agent.prompt(typed)
        first, home, spaced, binary = director.last_message.split("\n\n")
        assert (first, home) == (typed, '<resource server="wiki" uri="wiki://home">\nWelcome home.\n</resource>')
        assert "Spaced." in spaced and "Not text" in binary
        (warning,) = director.seen(events.Notice)
        assert "@wiki:lost was not attached" in warning.text
        await director.agent.prompt('Read.\n\n<file name="a">\nSee @wiki:wiki://home\n</file>')
        assert "Welcome" not in director.last_message


async def test_a_rule_about_a_server_covers_its_resources(project):
    async with directed(extensions=wiki(), permissions="ask") as director:
        await director.prompt([director.call("mcp__wiki__resources", uri="wiki://home")])
        assert "Not allowed" in director.last_message


async def test_prompts_are_commands(project):
    async with directed(extensions=wiki()) as director:
        agent = director.agent
        assert ("mcp__wiki__review", "<file> [focus] Look") in [
            (each.name, each.description) for each in agent.commands
        ]
        await agent.prompt("/MCP__wiki__review a.py what's slow")
        assert director.last_message == """Look: {'file': 'a.py', 'focus': "what's slow"}"""
        with pytest.raises(Blocked, match="file is missing"):
            await agent.prompt("/mcp__wiki__review")
        with pytest.raises(UsageError, match="cannot be queued"):
            agent.follow_up("/mcp__wiki__review a.py")


@pytest.mark.parametrize(
    ("names", "typed", "given"),
    [
        ("a", 'all "of" it', {"a": 'all "of" it'}),
        ("ab", '"x y" #z C:\\d', {"a": "x y", "b": "#z C:\\d"}),
        ("ab", 'a=1 5" c=3', {"a": "1", "b": '5" c=3'}),
        ("abc", 'c="1 2" x', {"a": "x", "c": "1 2"}),
    ],
)
def test_a_prompts_arguments(names, typed, given):
    prompt = types.Prompt(name="p", arguments=[types.PromptArgument(name=name) for name in names])
    assert arguments_in(typed, prompt) == given


async def test_instructions_are_an_entry_that_is_added_when_the_path_lacks_it(server, project):
    for instructions, so_far in [("Old.", ["Old."]), ("Old.", ["Old."]), ("New.", ["Old.", "New."])]:
        async with agent_on(server, extensions=wiki(instructions), continue_latest=True) as agent:
            await agent.prompt("Go.")
        assert [
            word for each in server.requests[-1].messages for word in ("Old.", "New.") if word in each.sent
        ] == so_far
    before, after = (request.body["messages"] for request in server.requests[-2:])
    assert after[: len(before)] == before

    async with agent_on(server, extensions=wiki("New."), continue_latest=True) as agent:
        await agent.rewind(None)
        await agent.prompt("Go.")
        assert "New." in json.dumps(server.requests[-1].body)
    async with agent_on(server, extensions=wiki("New."), tools=["read"]) as agent:
        await agent.prompt("Go.")
        assert "New." not in json.dumps(server.requests[-1].body)


async def test_a_changed_list_of_tools_holds_from_the_next_prompt(server, project):
    async with agent_on(server, extensions=wiki()) as agent:
        server.script(Reply(calls=[call("mcp__wiki__shuffle")]))
        await agent.prompt("Shuffle.")
        server.script(Reply(calls=[call("mcp__wiki__change")]))
        await agent.prompt("Change.")
        assert all(request.body["tools"] == server.requests[0].body["tools"] for request in server.requests)
        assert "has new tools" in server.requests[-1].messages[-1].text
        await agent.prompt("Next.")
        assert offered(server.requests[-1]) == ["change", "shuffle", "resources", "second"]
        assert [each.name for each in agent.commands if "__" in each.name] == ["mcp__wiki__audit"]


async def test_a_changed_list_does_not_widen_the_users_choice(server, project):
    async with agent_on(server, extensions=wiki(), tools=["mcp__wiki__change"]) as agent:
        server.script(Reply(calls=[call("mcp__wiki__change")]))
        await agent.prompt("Change.")
        await agent.prompt("Next.")
    assert server.requests[-1].tools == ["mcp__wiki__change"]


def test_mcp_json_may_have_comments_and_trailing_commas(tmp_path):
    (file := tmp_path / "mcp.json").write_text(
        '\ufeff// "mine"\r\n{"mcpServers": { /* a,\r\n b */'
        '"a": {"Command": "x//y", "args": ["/* \\" */", ",]", // z\r\n],},},}'
    )
    (server,) = file_servers(file, pytest.fail).values()
    assert (server.command, server.args) == ("x//y", ('/* " */', ",]"))
    file.write_text('/* one\ntwo */\n{"mcpServers" {}}')
    assert not file_servers(file, (warnings := []).append) and "line 3" in warnings[0]


@pytest.mark.parametrize(
    ("switches", "starts", "warns"),
    [
        *(({"disabled": value}, False, False) for value in (True, "true", " True", 1, "yes")),
        *(
            (each, False, False)
            for each in ({"Disabled": True}, {"ENABLED": "false"}, {"enabled": True, "disabled": 1})
        ),
        ({"Disabled": True, "disabled": False}, False, False),
        *(({"disabled": value}, False, True) for value in ("Disabled", [], "")),
        *(({"disabled": value}, True, False) for value in (False, "false", None)),
    ],
)
def test_a_server_that_is_switched_off_in_any_way_never_starts(tmp_path, switches, starts, warns):
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"a": {"command": "x"} | switches}}))
    servers = file_servers(file, (warnings := []).append)
    assert (any(each.enabled for each in servers.values()), bool(warnings)) == (starts, warns)
