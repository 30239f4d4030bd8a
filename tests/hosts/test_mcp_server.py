import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from playfilo import PlayfiloError, Text, events, mcp_tools
from playfilo.cli.serving.mcp import mcp_command
from playfilo.config import load_config
from playfilo.hosts.mcp_server import memory_server
from tests.support.director import directed
from tests.support.running import COMMAND, configure


async def say(text, folder):
    folder.mkdir(exist_ok=True)
    async with directed(cwd=folder) as director:
        return await director.prompt([Text(text)])


async def test_the_sdks_client_reads_this_project_and_no_other(project, home, tmp_path):
    launch = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=dict(os.environ), cwd=project)
    async with Client(launch, mode="legacy") as client:

        async def text(name, *, fails=False, **arguments):
            result = await client.call_tool(name, arguments)
            assert result.is_error == fails, result
            return result.content[0].text

        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["life", "recall", "trace", "search", "why"]
        assert all(tool.annotations.read_only_hint for tool in tools)
        await text("search", query="walrus")
        assert not home.exists()

        ours, theirs = await say("The walrus is \ud800 here.", project), await say("A walrus abroad.", tmp_path / "b")
        found = await text("search", query="walrus")
        assert ours[:12] in found and "abroad" not in found
        assert "The walrus is" in await text("recall", hash=ours) and ours[:12] in await text("life")
        assert (await text("trace")).endswith("--- end of archive ---")
        assert "another project" in await text("recall", hash=theirs, fails=True)
        assert "config.toml" in await text("search", query="walrus", scope="all", fails=True)
        assert "'hash' is a required property" in await text("recall", fails=True)
        assert "no tool 'tobe'" in await text("tobe", fails=True)


async def test_the_user_can_widen_the_scope(project, home, tmp_path):
    theirs = await say("A walrus abroad.", tmp_path / "b")
    configure(home, 'scope = "all"')
    async with Client(memory_server(load_config(), None, project)) as client:
        assert "abroad" in (await client.call_tool("recall", {"hash": theirs})).content[0].text


async def test_a_missing_extra_is_named(project, home, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(PlayfiloError, match="needs the extra `mcp`"):
        mcp_command.main([], standalone_mode=False)
    configure(home, "[mcp.servers.any]\ncommand = 'true'")
    async with directed(extensions=[mcp_tools]) as director:
        assert "needs the extra `mcp`" in director.seen(events.Notice)[0].text
