import asyncio
from dataclasses import astuple

import pytest

from playfilo import Image, PlayfiloError, Tool, events
from tests.support.fake_server import ANTHROPIC, Hold, Reply, Tokens, call
from tests.support.graphs import PIXEL
from tests.support.running import agent_on, configure

EXTENSION = """
def setup(agent):
    def {tool}() -> str:
        "Says which version this is."
        return "{version}"

    def note(word):
        with open("log", "a") as log:
            log.write(f"{{word}} {version}, ")

    def start(_):
        note("start")
        agent.on("before_agent_start", lambda _: note("run"))
        agent.add_command("late-{version}", note)
        agent.add_tool(late)

    def late() -> None:
        "Comes after the setup."

    agent.add_tool({tool})
    agent.add_command("version", lambda _: "{version}")
    agent.on("session_start", start)
    agent.on("session_shutdown", lambda _: note("stop"))
"""


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


async def reloaded(agent):
    return {" ".join(astuple(each)) for each in await agent.reload()}


async def test_text_and_settings_are_read_again_or_not_at_all(server, project, home):
    write(home / "prompts" / "old.md", "Old.")
    async with agent_on(server) as agent:
        agent.set_options(auto_retry=False)
        write(project / "AGENTS.md", "Use tabs.")
        write(home / "agents" / "critic.md", "---\ndescription: Finds faults\n---\nBe harsh.")
        (home / "prompts" / "old.md").rename(home / "prompts" / "init.md")
        configure(home, '[permissions]\ndeny = ["bash("]')
        with pytest.raises(PlayfiloError, match=r"config\.toml"):
            await agent.reload()
        assert [command.name for command in agent.commands] == ["old"]

        configure(home, 'scope = "all"\n[permissions]\ndeny = ["bash(rm *)"]\n[compaction]\nenabled = false')
        assert await reloaded(agent) == {
            *(f"instructions {project / 'AGENTS.md'} added", "template old removed", "template init added"),
            *("agent critic added", "setting permissions.deny added", "setting compaction.enabled added"),
            "setting scope needs a restart",
        }
        write(seed := home / "INCUBATION_SEED.md", "Be calm.")
        assert await reloaded(agent) == {"setting scope needs a restart", f"instructions {seed} changed"}
        assert not (agent.options.auto_compaction or agent.options.auto_retry)
        remove = Reply(calls=[call("bash", command="rm AGENTS.md")])
        server.script(remove, Reply(calls=[call("delegate", tasks=["Remove it."], files="own")]), remove)
        await agent.prompt("/init")
    first = server.requests[0]
    assert first.text == "Old." and "Use tabs." in first.system and "critic: Finds faults" in str(first.body["tools"])
    assert all("Not allowed" in server.requests[index].messages[-1].text for index in (1, 3))


async def test_an_extension_is_replaced_whole_and_a_projects_only_if_the_user_agrees(server, project, home):
    own, named, answers, seen = home / "extensions" / "own.py", project / "named.py", ["No", "Yes"], []
    write(own, EXTENSION.format(tool="read", version="one"))
    write(named, "def setup(agent): pass")

    async def ask(question, choices):
        answer = answers.pop(0)
        return next(choice for choice in choices if choice.startswith(answer))

    async with agent_on(server, extensions=[named], ask=ask, on_event=seen.append) as agent:
        write(own, "def setup(agent): 1 / 0")
        assert await reloaded(agent) == {f"extension {own} not taken in"}
        assert await agent.run_command("version") == "one"
        write(own, EXTENSION.format(tool="which", version="two"))
        write(named, "def setup(agent): open('ran', 'w').close()")
        assert await reloaded(agent) == {f"extension {own} changed", f"extension {named} not taken in"}
        assert not (project / "ran").exists() and [each.name for each in agent.commands] == ["version", "late-two"]
        tools = {tool.name: tool.description for tool in agent.tools}
        assert "version" in tools["which"] and "version" not in tools["read"]
        assert await agent.run_command("version") == "two"
        await agent.prompt("go")
        own.unlink()
        assert await reloaded(agent) == {f"extension {own} removed", f"extension {named} changed"}
        assert (project / "ran").exists() and not agent.commands and "late" not in [each.name for each in agent.tools]
        await agent.prompt("more")
    assert (project / "log").read_text() == "start one, stop one, start two, run two, stop two, "
    broken, declined = (event.text for event in seen if isinstance(event, events.Notice))
    assert "line 1: ZeroDivisionError" in broken and "stay as they were" in broken and "was not run" in declined


async def test_mending_a_broken_extension_lets_writes_through(server, project, home):
    write(file := home / "extensions" / "gate.py", "nonsense(")
    server.script(*[Reply(calls=[call("write", path="a", content="")]), "Tried."] * 2)
    async with agent_on(server) as agent:
        await agent.prompt("go")
        assert not (project / "a").exists()
        write(file, "def setup(agent): pass")
        await agent.reload()
        await agent.prompt("again")
        assert (project / "a").exists()


async def test_the_context_by_kind_adds_up_and_a_fork_spends_only_its_own(server, project, home):
    write(project / "AGENTS.md", "Use tabs. " * 400)
    write(project / "big", "forty letters and a new line, or so.\n" * 1000)
    server.script(*[Reply(thinking="Hm. " * 200, calls=[call("read", path="big")]), "Read."] * 4)
    async with agent_on(server, ANTHROPIC) as agent:
        agent.add_tool(Tool("mcp__a__b", "Does little.", {"type": "object"}, None))
        assert list(agent.context_usage().parts) == ["system prompt", "instructions", "tools", "MCP tools"]
        for images in ([Image(PIXEL, "image/png")], (), (), ()):
            await agent.prompt("go " * 100, images)
        usage = agent.context_usage()
        assert sum(usage.parts.values()) == usage.tokens == agent.context_tokens
        expected = {"instructions": 1050, "reasoning": 800, "prompts": 300, "tool results": 37_000}
        assert {kind: usage.parts[kind] for kind in expected} == pytest.approx(expected, rel=0.1)
        assert usage.parts["images"] == pytest.approx(1000, rel=0.3)
        write(project / "AGENTS.md", "Use tabs. " * 4400)
        await agent.reload()
        grown = agent.context_usage()
        assert grown.tokens - usage.tokens == pytest.approx(10_000, abs=5)
        assert grown.parts["instructions"] == pytest.approx(11_050, rel=0.02)
        write(project / "AGENTS.md", "Use tabs. " * 400)
        await agent.reload()
        await agent.compact()
        after = agent.context_usage()
        assert usage.freed < usage.tokens - after.tokens < usage.foldable
        assert "summaries" in after.parts and "reasoning" not in after.parts

        server.script(hold := Hold())
        running = asyncio.create_task(agent.prompt("talk"))
        await hold.reached()
        await agent.abort()
        assert (await running).stop_reason == "aborted" and agent.stats().stopped_replies == 1
        await agent.fork()
        server.script(Reply("Forked.", usage=Tokens(10, 2)))
        await agent.prompt("on")
        stats = agent.stats()
        assert {model: each.tokens for model, each in stats.spent.items()} == {agent.model.name: 12}
        assert stats.session.usage.tokens > usage.tokens and not stats.stopped_replies
