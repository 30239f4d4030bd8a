"""The memory tools, called by a model that has really jumped."""

import json
import re
from base64 import b64decode

from playfilo.history.messages import Image
from tests.support.director import directed
from tests.support.graphs import PIXEL
from tests.support.running import agent_on, playfilo
from tests.support.tags import tag_in

MEMORY_TOOLS = {"life", "recall", "search", "trace", "tobe"}


async def ask(run, tool, **arguments):
    await run.prompt([run.call(tool, **arguments)])
    return run.last_message


async def attempt(run, command, note, files):
    """Returns the jump's target, and the end of the branch that it left."""
    start = await run.prompt()
    end = await run.shell(command)
    await run.prompt([run.call("tobe", target_node_hash=start, carryover_message=note, files=files)])
    return start, end


async def test_hits_tell_how_they_were_left_until_the_session_comes_back(project):
    async with directed() as run:
        _, end = await attempt(run, "echo wombat | tee a", "Too slow.", "restore")
        await attempt(run, "echo quokka", "It is in the garden.", "keep")
        before = run.agent.head
        await run.shell("echo numbat")
        await run.agent.rewind(before)
        undone = await ask(run, "search", query="wombat")
        assert "undone by a jump that restored the files" in undone and undone.count("Too slow.") == 1
        assert re.search(r"jumped away from.*It is in the garden", await ask(run, "search", query="quokka"), re.DOTALL)
        assert "undone by the user" in await ask(run, "search", query="numbat")
        left = json.loads(playfilo("search", "wombat", "--json").stdout)[0]["left"]
        assert (left["by"], left["restored"], left["note"]) == ("jump", True, "Too slow.")
        assert f"to [{before[:12]}]" in await ask(run, "trace")
        await run.agent.rewind(end)
    assert [hit["left"] for hit in json.loads(playfilo("search", "wombat", "--json").stdout)] == [None, None]


async def test_folded_work_is_undone_with_its_note(project):
    async with directed() as run:
        start = await run.prompt()
        await attempt(run, "echo wombat | tee a", "Half done.", "keep")
        await run.prompt([run.call("tobe", target_node_hash=start, carryover_message="All wrong.", files="restore")])
        text = await ask(run, "search", query="wombat")
    assert "undone by a jump" in text and "All wrong." in text and not (project / "a").exists()


async def test_trace_names_targets_and_lists_the_projects_dead_ends(project, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    async with directed(cwd=elsewhere) as run:
        await attempt(run, "touch a", "Theirs failed.", "restore")
    async with directed() as run:
        target, _ = await attempt(run, "touch a", "Redis failed.", "restore")
        await attempt(run, "ls", "Only a fold.", "keep")
        assert f"to [{target[:12]}], files restored\n    > Redis failed." in await ask(run, "trace")
    async with directed() as run:
        await attempt(run, "touch b", "Threads failed.", "restore")
        assert "Redis" not in await ask(run, "trace")
        text = await ask(run, "trace", scope="project")
        assert re.findall(r"Threads|Redis|Other|Only|Theirs", text) == ["Threads", "Redis", "Other", "Only"]
        assert "2 more jumps, with 1 dead end" in await ask(run, "trace", scope="project", limit=1)
    jumps = json.loads(playfilo("trace", "--scope", "project", "--json").stdout)
    assert [jump["restored"] for jump in jumps] == [True, True, False]
    assert jumps[1]["target"] == target != jumps[1]["to_node"]
    assert "Leave out NODE" in playfilo("trace", "HEAD", "--scope", "project", code=2).stderr


async def test_life_gives_each_target_the_tokens_that_a_jump_there_leaves(project):
    async with directed() as run:
        await run.shell("seq 10000 11999")
        big = tag_in(run.last_request.messages[-1].text)[0]
        lines = (await ask(run, "life", ancestors=9)).splitlines()[1:-1]
    sizes = {line[1:13]: re.search(r"\(([\d,]+) tokens\)", line) for line in lines if line.startswith("[")}
    tokens = [int(size[1].replace(",", "")) for size in sizes.values()]
    assert tokens == sorted(tokens) and list(sizes)[1] == big and 3000 < tokens[1] - tokens[0] < 3100


async def test_the_model_gets_no_hit_that_it_sees_and_gets_an_image_back(project):
    (project / "a.png").write_bytes(b64decode(PIXEL))
    async with directed() as run:
        await run.shell("echo wombat")
        assert "Left out: 2 hits" in await ask(run, "search", query="wombat")
        await ask(run, "read", path="a.png")
        await ask(run, "recall", hash=tag_in(run.last_request.messages[-1].text)[0])
        assert any(isinstance(part, Image) for part in run.last_request.messages[-1].content)


async def test_arguments_that_are_no_longer_advertised_still_work(project):
    async with directed() as run:
        await attempt(run, "echo wombat", "A note.", "keep")
        text = await ask(run, "life", ancestors=9, children=False, max_depth=0, filter_mode="user-only")
        assert "jump note" in text and "assistant: Done." not in text.replace("from assistant", "")
        assert "] user" not in await ask(run, "recall", hash="HEAD", context_budget=0, filter_mode="all")
        assert "INCARNATE" in await ask(run, "trace", limit=1, filter_mode="all")
        assert len(re.findall(r"^\[", await ask(run, "search", query="wombat", limit=1, scope="session"), re.M)) == 1


async def test_the_memory_tools_cost_a_request_at_most_3600_characters(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("hello")
    offered = server.requests[-1]
    assert set(offered.tools) >= MEMORY_TOOLS
    async with agent_on(server, tools=[name for name in offered.tools if name not in MEMORY_TOOLS]) as agent:
        await agent.prompt("hello")

    def size(request):
        return len(json.dumps([request.body["tools"], request.body["messages"][0]]))

    assert "Your history" in offered.system and "Your history" not in server.requests[-1].system
    assert size(offered) - size(server.requests[-1]) <= 3600
