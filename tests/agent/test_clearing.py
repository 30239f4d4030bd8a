"""Making room: clearing old results, and the summary when that is not enough."""

import re
from itertools import pairwise

import pytest

from playfilo import PlayfiloError, events
from playfilo.history.context import pi_context
from tests.support import pi_oracle
from tests.support.fake_server import ANTHROPIC, Failure, Reply, Tokens, call
from tests.support.running import agent_on, configure
from tests.support.tags import tag_in

CLEARED = re.compile(r"\[Cleared\. `recall` ([0-9a-f]{12}) shows it\.\]")


def dump(number: int) -> str:
    """Says 1,000 tokens."""
    return f"[{number:2}]" + "data" * 1000


def dumping(server, times):
    numbers = iter(range(times))

    def reply(request):
        if request.wants_summary:
            return "A summary."
        return "Done." if (number := next(numbers, None)) is None else Reply(calls=[call("dump", number=number)])

    server.default = reply


def of_kind(seen, kind):
    return [event for event in seen if isinstance(event, kind)]


def extends(later, earlier):
    return later.messages[: len(earlier.messages)] == earlier.messages and later.system == earlier.system


async def test_old_results_go_in_few_steps_with_no_summary_and_recall_has_them(server, project):
    server.window, seen = 32_000, []
    dumping(server, 40)
    async with agent_on(server, ANTHROPIC, context_window=32_000, on_event=seen.append) as agent:
        agent.add_tool(dump, writes=False)
        await agent.prompt("go")
        cleared, last = of_kind(seen, events.ResultsCleared), server.requests[-1]
        assert 2 <= len(cleared) <= 3 and not of_kind(seen, events.CompactionEnd)
        cuts = [(earlier, later) for earlier, later in pairwise(server.requests) if not extends(later, earlier)]
        assert len(cuts) == len(cleared)
        for (earlier, later), event in zip(cuts, cleared, strict=True):
            assert later.tokens < earlier.tokens * 0.7 and abs(event.tokens_after - later.tokens) < 500
            assert abs(tag_in(later.messages[-1].sent)[1] - later.tokens / 320) < 3
            assert sum("datadata" in message.text for message in later.messages) >= 5
        server.script(Reply(calls=[call("recall", hash=CLEARED.search(last.text)[1])]))
        await agent.prompt("What was the first?")
        assert dump(0) in server.requests[-1].messages[-1].text
    async with agent_on(server, ANTHROPIC, context_window=32_000, continue_latest=True) as agent:
        agent.add_tool(dump, writes=False)
        await agent.prompt("again")
    assert extends(server.requests[-1], server.requests[-2])


async def test_pi_reads_a_cleared_session_as_we_do(server, project):
    dumping(server, 18)
    async with agent_on(server, context_window=24_000) as agent:
        agent.add_tool(dump, writes=False)
        await agent.prompt("go")
        ours = pi_context(agent.path)
    assert CLEARED.search(str(ours)) and pi_oracle.pi_contexts([agent.session_file], project)[0]["messages"] == ours


@pytest.mark.parametrize(
    ("settings", "tools"), [("", ["tobe"]), ("clear_results = false", None), ("enabled = false", None)]
)
async def test_nothing_is_cleared_without_recall_or_compaction(server, project, home, settings, tools):
    configure(home, f"[compaction]\n{settings}")
    dumping(server, 22)
    async with agent_on(server, context_window=24_000, tools=tools) as agent:
        agent.add_tool(dump, writes=False)
        await agent.prompt("go")
    assert not any(CLEARED.search(request.text) for request in server.requests)
    assert any(request.wants_summary for request in server.requests) == (settings != "enabled = false")


async def test_an_overflow_is_met_by_clearing_first(server, project):
    server.window = 20_000
    dumping(server, 20)
    async with agent_on(server, ANTHROPIC) as agent:
        agent.add_tool(dump, writes=False)
        assert (await agent.prompt("go")).text == "Done."
    assert CLEARED.search(server.requests[-1].text) and not any(request.wants_summary for request in server.requests)


async def test_results_that_the_model_has_not_seen_are_never_cleared(server, project):
    server.script(Reply(calls=[call("dump", number=number) for number in range(45)]))
    async with agent_on(server, context_window=100_000) as agent:
        agent.add_tool(dump, writes=False)
        await agent.prompt("go")
    assert all(dump(number) in server.requests[-1].text for number in range(45))


async def test_the_request_for_a_summary_extends_the_conversation(server, project):
    dumping(server, 3)
    async with agent_on(server, ANTHROPIC, thinking="high") as agent:
        agent.add_tool(dump, writes=False)
        await agent.prompt("go")
        assert (await agent.compact()).entry["summary"].startswith("A summary.")
    before, asking = server.requests[-2:]
    assert asking.wants_summary and extends(asking, before) and dump(0) in asking.text
    assert all(asking.body[key] == before.body[key] for key in ("tools", "thinking"))


@pytest.mark.parametrize("first", [Reply("Cut of", stop="length"), Reply(calls=[call("life")]), Failure.overflow()])
async def test_when_that_gives_no_whole_summary_a_transcript_is_summarised(server, project, first):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        await agent.prompt("two")
        server.script(first, "Whole.")
        assert (await agent.compact()).entry["summary"].startswith("Whole.")
    assert not server.requests[-1].tools and "<transcript>" in server.requests[-1].text


async def test_a_summary_that_was_cut_off_is_never_kept(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        head, server.default = agent.head, Reply("## Task: to", stop="length")
        with pytest.raises(PlayfiloError, match="no whole summary"):
            await agent.compact()
        assert agent.head == head


async def test_a_summary_quotes_the_current_note_and_the_messages_that_it_carried(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        jump = call("tobe", target_node_hash=agent.head, carryover_message="the cache is the culprit")
        server.script(Reply(calls=[jump]), *[Reply(calls=[call("dump", number=number)]) for number in range(4)])
        agent.add_tool(dump, writes=False)
        await agent.prompt("never touch prod")
        current = (await agent.compact()).entry["summary"]
        await agent.prompt("padding " * 3000)
        await agent.prompt("latest")
        stale = (await agent.compact()).entry["summary"]
    assert "culprit" in current and "culprit" not in stale and "You wrote this note" not in current
    assert all(summary.count("never touch prod") == 1 for summary in (current, stale))


async def test_a_skill_is_not_cleared(server, project):
    for name in ("SKILL.md", "notes.md"):
        (project / name).write_text(f"From {name}. " * 50)
    server.script(Reply(calls=[call("read", path="SKILL.md"), call("read", path="notes.md")]))
    dumping(server, 18)
    async with agent_on(server, context_window=24_000) as agent:
        agent.add_tool(dump, writes=False)
        await agent.prompt("go")
    assert "From SKILL.md" in server.requests[-1].text and "From notes.md" not in server.requests[-1].text


async def test_a_clearing_in_the_same_step_loses_no_reminder(server, project):
    def failing(tokens):
        return Reply(calls=[call("read", path="none")], usage=Tokens(tokens))

    dumps = Reply(calls=[call("dump", number=number) for number in range(20)], usage=Tokens(100))
    server.script(dumps, failing(21_000), failing(21_000), failing(31_000), failing(25_000))
    async with agent_on(server, context_window=40_000) as agent:
        agent.add_tool(dump, writes=False)
        await agent.prompt("go")
    cleared, later = (tag_in(request.messages[-1].sent)[2] for request in server.requests[-2:])
    assert CLEARED.search(server.requests[-2].text) and not CLEARED.search(server.requests[-3].text)
    assert "failed the same way" in cleared and "60%" not in cleared and "60%" in later


async def test_a_summary_lists_no_file_whose_call_failed(server, project):
    server.script(
        Reply(calls=[call("edit", path="none", oldText="a", newText="b"), call("write", path="a", content="")])
    )
    async with agent_on(server) as agent:
        await agent.prompt("one")
        await agent.prompt("padding " * 500)
        await agent.prompt("latest")
        assert (await agent.compact()).entry["details"]["modifiedFiles"] == ["a"]
