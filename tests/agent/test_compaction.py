import asyncio
import re
from dataclasses import replace

import pytest

from playfilo import PlayfiloError, Text, events, open_agent
from playfilo.history.messages import ToolCall
from playfilo.history.tokens import message_tokens, text_tokens
from playfilo.llm.scripted import ScriptedModel
from tests.support.fake_server import ANTHROPIC, PROTOCOLS, Failure, Hold, Reply, call
from tests.support.graphs import jump, lines_of, sql
from tests.support.running import agent_on, configure


def summarising(request):
    return Reply("A summary.") if request.wants_summary else Reply("w" * 7500, thinking="a signed thought")


def compactions(seen):
    return [event for event in seen if isinstance(event, events.CompactionEnd)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_it_comes_before_the_window_fills(server, project, protocol):
    server.window, server.default, seen = 16_000, summarising, []
    async with agent_on(server, protocol, context_window=16_000, on_event=seen.append) as agent:
        for number in range(16):
            await agent.prompt(f"rule {number}")
    assert {(event.reason, event.error) for event in compactions(seen)} == {("threshold", None)}
    assert len(compactions(seen)) > 1 and max(request.tokens for request in server.requests) <= 16_000
    assert all(f"rule {number}\n" in server.requests[-1].text + "\n" for number in range(16))


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_an_overflow_teaches_the_real_window(server, project, protocol):
    server.window, server.default, seen = 12_000, summarising, []
    async with agent_on(server, protocol, on_event=seen.append) as agent:
        for number in range(14):
            await agent.prompt(f"rule {number}")
    assert [event.reason for event in compactions(seen)][:2] == ["overflow", "threshold"]


async def test_the_summary_keeps_instructions_and_files_and_names_nodes(server, project, home):
    async with agent_on(server) as agent:
        await agent.prompt("never touch prod")
        server.script(
            jump(agent.head, "the cache is the culprit"), Reply(calls=[call("write", path="fix.py", content="")])
        )
        await agent.prompt("find the bug")
        for _ in range(2):
            await agent.prompt("padding " * 500)
            await agent.prompt("latest")
            before = len(sql(home, "SELECT id FROM nodes"))
            server.script("Says nothing of use.")
            node = await agent.compact("mind the tests")
            assert len(sql(home, "SELECT id FROM nodes")) == before + 1
    assert "mind the tests" in server.requests[-1].text
    summary = node.entry["summary"]
    assert all(text in summary for text in ("never touch prod", "find the bug", "fix.py"))
    assert "the cache is the culprit" not in summary  # The model read the stale note, and its summary stands for it.
    assert "the cache is the culprit" in next(request for request in server.requests if request.wants_summary).text
    assert all(
        sql(home, "SELECT 1 FROM nodes WHERE id LIKE ?", f"{name}%") for name in re.findall(r"[0-9a-f]{12}", summary)
    )
    assert node.entry["firstKeptEntryId"] in [line["id"] for line in lines_of(agent.session_file)]


@pytest.mark.parametrize("source", ["prompt", "result", "many results"])
async def test_one_turn_may_be_larger_than_the_window(server, project, source):
    def dump(size: int) -> str:
        """Says much."""
        return "data " * size

    server.window, server.default = 10_000, "Fine."
    sizes = {"prompt": [], "result": [30_000], "many results": [1000] * 40}[source]
    server.script(*[Reply(calls=[call("dump", size=size) for size in sizes])] * bool(sizes))
    async with agent_on(server, ANTHROPIC, context_window=10_000) as agent:
        agent.add_tool(dump)
        assert (await agent.prompt("THE TASK " + "log " * 30_000 * (not sizes))).text == "Fine."
    assert "THE TASK" in server.requests[-1].text and max(request.tokens for request in server.requests) <= 10_000


@pytest.mark.parametrize("failure", [Failure.quota(), Reply(" "), None])
async def test_a_failed_or_aborted_summary_leaves_the_session_as_it_was(server, project, failure):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        await agent.prompt("two")
        before = agent.head, agent.session_file.read_bytes()
        server.script(failure or (hold := Hold()))
        compacting = asyncio.create_task(agent.compact())
        if failure:
            with pytest.raises(PlayfiloError):
                await compacting
        else:
            await hold.reached()
            await agent.abort()
            assert await compacting is None
        assert (agent.head, agent.session_file.read_bytes()) == before


async def test_a_hook_can_write_the_summary(server, project):
    async with agent_on(server) as agent:
        with pytest.raises(PlayfiloError, match="nothing to compact"):
            await agent.compact()
        agent.on("session_before_compact", lambda event: replace(event, summary="My own."))
        await agent.prompt("one")
        assert (await agent.compact()).entry["summary"].startswith("My own.") and len(server.requests) == 1


async def test_2000_steps_in_a_small_window_and_the_work_per_step_does_not_grow(project, home):
    configure(home, "[compaction]\nclear_results = false")
    steps, sizes, sql_work, ticks = 2000, [], [], [0]

    def step(request):
        if "Write one summary" in request.messages[-1].text:
            return [Text("A summary.")]
        sizes.append(text_tokens(request.system_prompt) + sum(map(message_tokens, request.messages)))
        sql_work.append(ticks[0])
        number = len(sizes)
        return [Text("Done.")] if number == steps else [ToolCall(f"c{number}", "look", {"number": number})]

    async def look(number: int) -> str:
        """Says a kilobyte."""
        return f"result {number} " * 80

    def tick():
        ticks[0] += 1

    async with open_agent(ScriptedModel(iter(lambda: step, None), context_window=32_000), persist=False) as agent:
        agent.add_tool(look, writes=False)
        agent.set_name("long")
        agent._runtime.services.store._connection.set_progress_handler(tick, 100)
        assert (await agent.prompt("go")).text == "Done."
        assert len(agent._runtime.session.path) < 300
    assert max(sizes) < 32_000
    assert sql_work[-1] - sql_work[-501] < 1.5 * (sql_work[500] - sql_work[0])


async def test_a_large_prompt_that_fits_by_itself_is_kept_whole(server, project):
    server.window = 32_000
    async with agent_on(server, context_window=32_000) as agent:
        await agent.prompt("old " * 12_000)
        await agent.prompt(large := "new " * 14_000)
    assert server.requests[-1].text.endswith(f"</summary>\n\n{large}")


async def test_a_prompt_that_does_not_fit_is_read_in_pieces_and_both_sides_are_told(server, project):
    server.window, seen = 10_000, []
    async with agent_on(server, context_window=10_000, on_event=seen.append) as agent:
        await agent.prompt(" ".join(f"w{number}" for number in range(10_000)))
    pieces = [re.search(r"<transcript>\n(.*)\n</transcript>", r.text, re.DOTALL)[1] for r in server.requests[:-1]]
    assert len(pieces) > 2 and len(re.findall(r"\bw\d+", "".join(pieces))) == 10_000
    assert "never saw them whole" in server.requests[-1].text
    assert [event.text for event in seen if isinstance(event, events.Notice) and "only a summary" in event.text]


async def test_too_many_bytes_compact_but_say_nothing_about_the_window(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        server.script(Failure.http(413, "Request Entity Too Large"))
        await agent.prompt("two")
        assert agent.stats().context_window == 128_000 and "<summary>" in server.requests[-1].text


async def test_the_task_outlasts_newer_messages_in_the_summary(server, project):
    async with agent_on(server, context_window=8000) as agent:
        for text in ("THE TASK " + "t" * 500, *["filler " * 300] * 25):
            await agent.prompt(text)
    assert "THE TASK" in server.requests[-1].text
