import asyncio
import json

import pytest

from playfilo import Block, open_history
from playfilo.history.context import pi_context
from tests.support.fake_server import ANTHROPIC, Reply, call
from tests.support.graphs import jump, lines_of, pi_file, reply, said, sql, tobe, user
from tests.support.pi_oracle import pi_contexts
from tests.support.running import agent_on, configure

NOTE = "[SYSTEM / INCARNATION NOTE]: "


@pytest.fixture
async def agent(server, project):
    async with agent_on(server) as opened:
        await opened.prompt("start")
        yield opened


def last_text(server):
    return server.requests[-1].messages[-1].text


async def test_the_other_calls_finish_on_the_old_branch_which_stays_a_place_to_come_back_to(server, agent, home):
    target = agent.head
    calls = [call("bash", command="echo before"), tobe(target), call("bash", command="echo after")]
    server.script(Reply("Told the user X.", calls=calls))
    await agent.prompt("try it")
    assert [role for role, _ in said(server.requests[-1])] == ["user", "assistant", "user"]
    ((left, note, metadata),) = sql(home, "SELECT from_node, to_node, metadata FROM action_log")
    assert json.loads(metadata) == {"carryover_message": "my note"}
    assert sql(home, "SELECT parent_id, role FROM nodes WHERE id = ?", note) == [(target, "user")]
    assert last_text(server).startswith(
        f"{NOTE}my note\n[SYSTEM WARNING]: The jump is done: you came here from [{left[:12]}]"
    )
    assert "The user saw" in last_text(server)

    server.script(jump(left, "back again"))
    await agent.prompt("return")
    assert [text.split()[0] for role, text in said(server.requests[-1]) if role == "tool"] == [
        "before",
        "Jumped",
        "after",
    ]


async def test_of_two_jumps_in_a_reply_the_first_applies(server, agent, home):
    server.script(Reply(calls=[tobe(agent.head, "first"), tobe(agent.head, "second")]))
    await agent.prompt("go")
    assert last_text(server).startswith(NOTE + "first")
    results = [line["message"] for line in lines_of(agent.session_file) if line.get("message", {}).get("toolName")]
    assert [(result["isError"], result["content"][0]["text"][:13]) for result in results] == [
        (True, "Only one jump"),
        (False, results[1]["content"][0]["text"][:13]),
    ]
    assert len(sql(home, "SELECT * FROM action_log")) == 1


async def test_a_slow_hook_changes_nothing(server, agent):
    for name in ("tool_call", "tool_result", "before_jump", "before_request"):
        agent.on(name, lambda _: asyncio.sleep(0.005))
    server.script(jump(agent.head))
    await agent.prompt("go")
    assert last_text(server).startswith(NOTE)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("ffffffffffff", {}, "not found"),
        ("HEAD", {}, "nearest valid node is"),
        ("HEAD", {"files": "both"}, "Wrong arguments"),
    ],
)
async def test_a_wrong_jump_is_a_tool_error(server, agent, home, target, options, message):
    server.script(jump(target, **options))
    await agent.prompt("go")
    assert message in last_text(server) and not sql(home, "SELECT * FROM action_log")


async def test_a_hook_can_refuse_a_jump(server, agent):
    agent.on("before_jump", lambda _: Block("stay"))
    server.script(jump(agent.head))
    await agent.prompt("go")
    assert last_text(server) == "No jump was made. Blocked by an extension: stay"


async def test_jumps_in_one_prompt_are_limited(server, project, home):
    configure(home, "[limits]\njumps = 2")
    async with agent_on(server) as agent:
        await agent.prompt("start")
        server.script(*[jump(agent.head)] * 3)
        await agent.prompt("go")
    assert "limit of 2 jumps" in last_text(server)


async def test_a_jump_cannot_shed_an_instruction(server, agent):
    target = agent.head
    await agent.prompt("never touch prod")
    server.script(jump(target, "first"), jump(target, "second"))
    await agent.prompt("use tabs")
    note = last_text(server)
    assert note.index("use tabs") < note.index("never touch prod") and "start" not in note and "first\n" not in note

    server.script(jump(target, keep_user_messages=False))
    await agent.prompt("forget it")
    assert "use tabs" not in last_text(server)


async def test_messages_past_the_bound_are_listed_by_id(server, agent):
    target = agent.head
    await agent.prompt("oldest " * 1000)
    with open_history() as history:
        oldest = history.node().parent_id
    for _ in range(4):
        await agent.prompt("newer " * 1000)
    server.script(jump(target))
    await agent.prompt("go")
    assert len(last_text(server)) < 10_000
    assert "oldest" not in last_text(server) and oldest[:12] in last_text(server)


async def test_a_jump_to_an_ancestor_keeps_its_reasoning_and_the_live_settings(server, project):
    server.script(Reply("planned", thinking="a signed thought"))
    async with agent_on(server, ANTHROPIC, thinking="low") as agent:
        await agent.prompt("start")
        server.script(jump(agent.head))
        agent.set_thinking("high")
        await agent.prompt("go")
    assert server.requests[-1].messages[1].thinking == ["a signed thought"]
    assert server.requests[-1].system == server.requests[0].system
    async with agent_on(server, ANTHROPIC, continue_latest=True) as agent:
        assert agent._runtime.thinking == "high"
        await agent.prompt("again")
    assert server.requests[-1].text.count(NOTE) == 1


async def test_a_jump_into_a_large_session_is_compacted_with_the_note_word_for_word(server, project):
    file = pi_file(project / "large.jsonl", [user("word " * 2000), reply("text " * 2000)] * 20)
    async with agent_on(server, session=file) as large:
        target = large.head
    server.window, server.default = 16_000, "A summary."
    server.script(jump(target, "an exact note"))
    async with agent_on(server, context_window=16_000) as agent:
        await agent.prompt("go")
    assert "A summary." in server.requests[-1].text and last_text(server).startswith(NOTE + "an exact note\n")


@pytest.mark.parametrize("version", ["0.58.4", "1.10.0"])
async def test_pi_builds_our_context_from_our_file(server, project, tmp_path, version):
    compaction = {"type": "compaction", "summary": "S", "firstKeptEntryId": "e1", "tokensBefore": 1}
    mine = pi_file(project / "a.jsonl", [user("A asks"), reply("A answers"), user("A again")], "a")
    theirs = pi_file(project / "b.jsonl", [user("B asks"), reply("B answers"), compaction, user("B again")], "b")
    async with agent_on(server, session=theirs) as other:
        target = other.head
    files, ours = [], []

    def keep():
        files.append(tmp_path / f"{len(files)}.jsonl")
        files[-1].write_bytes(agent.session_file.read_bytes())
        ours.append(pi_context(agent._runtime.session.path))

    async with agent_on(server, session=mine, thinking="high") as agent:
        await agent.prompt("start")
        start = agent.head
        for destination in (start, target, start, target):  # The two sessions have the same entry ids.
            server.script(Reply(calls=[call("life"), tobe(destination)]))
            await agent.prompt("go")
            keep()
        assert "B answers" in server.requests[-1].text and "A answers" not in server.requests[-1].text
        await agent.compact()
        keep()
        await agent.rewind(start)
        keep()
    contexts = pi_contexts(files, tmp_path, version)
    assert [context["messages"] for context in contexts] == ours
    assert {(context["thinkingLevel"], context["model"]["modelId"]) for context in contexts} == {("high", "fake")}
    copies = [line["playfiloNode"] for line in lines_of(agent.session_file) if "playfiloNode" in line]
    assert len(copies) == len(set(copies)) == 7
