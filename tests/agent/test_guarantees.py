import asyncio
import json
from contextlib import ExitStack

import pytest

from playfilo import Block, Blocked, events
from tests.support.fake_server import ANTHROPIC, PROTOCOLS, Failure, Hold, Reply, Tokens, call
from tests.support.graphs import jump, lines_of, pi_file, said, sql, user, write_lock
from tests.support.running import agent_on, configure

NOTE = "[SYSTEM / INCARNATION NOTE]: "


def stored_ids(home):
    return [entry_id for (entry_id,) in sql(home, "SELECT external_id FROM nodes ORDER BY rowid")]


def file_ids(agent):
    return [line["id"] for line in lines_of(agent.session_file)[1:]]


async def test_guarantee_1_the_graph_gets_every_entry_at_once_and_the_file_waits(server, project, home):
    server.script(hold := Hold())
    async with agent_on(server) as agent:
        running = asyncio.create_task(agent.prompt("hello"))
        await hold.reached()
        assert sql(home, "SELECT role FROM nodes ORDER BY rowid") == [("pi_internal",)] * 3 + [("user",)]
        assert not agent.session_file.exists()
        hold.release()
        await running
        assert file_ids(agent) == stored_ids(home)
        assert [line["type"] for line in lines_of(agent.session_file)[:3]] == [
            "session",
            "model_change",
            "thinking_level_change",
        ]
        assert agent.session_file.stat().st_mode & 0o777 == 0o600


async def test_guarantee_1_a_locked_store_is_waited_for_once_and_catches_up_in_order(server, project, home):
    configure(home, "[store]\nlock_wait = 0.1")
    seen = []
    async with agent_on(server, on_event=seen.append) as agent:
        await agent.prompt("one")
        with write_lock(home):
            server.script(jump(agent.head), "two done")
            assert (await agent.prompt("two")).text == "two done"
            assert "No jump was made" in server.requests[-1].messages[-1].text
            assert agent._runtime.services.store.value("PRAGMA busy_timeout") == 0
            assert len(file_ids(agent)) == len(stored_ids(home)) + 4
        await agent.prompt("three")
        assert file_ids(agent) == stored_ids(home)
        assert agent._runtime.services.store.value("PRAGMA busy_timeout") == 100
    (warning,) = [event.text for event in seen if isinstance(event, events.Notice)]
    assert "locked" in warning


def damage(home, fault, undo):
    file = home / "playfilo.db"
    whole = file.read_bytes()
    if fault == "locked":
        undo.enter_context(write_lock(home))
        return
    # SQLite will not write a file whose header names a newer write version, even for root.
    changed = {"read-only": whole[:18] + b"\3" + whole[19:], "corrupt": whole[:100] + b"\xff" * (len(whole) - 100)}
    file.write_bytes(damaged := changed.get(fault, b"garbage" * 1000))
    undo.callback(file.write_bytes, whole)
    undo.callback(lambda: file.read_bytes() == damaged or pytest.fail("the damaged store was changed"))


@pytest.mark.parametrize("fault", ["locked", "read-only", "corrupt", "overwritten"])
async def test_guarantee_1_sessions_go_on_without_the_store_and_catch_up_at_the_next_start(
    server, project, home, fault
):
    configure(home, "[store]\nlock_wait = 0.05")
    async with agent_on(server) as agent:
        await agent.prompt("one")
    with ExitStack() as undo:
        damage(home, fault, undo)
        for text in ("two", "three"):
            seen = []
            async with agent_on(server, continue_latest=True, on_event=seen.append) as agent:
                await agent.prompt(text)
            assert sum(isinstance(event, events.Notice) for event in seen) == 1
    assert server.requests[-1].text.split() == ["one", "OK.", "two", "OK.", "three"]
    async with agent_on(server):
        assert stored_ids(home) == file_ids(agent)
    assert sql(home, "SELECT head FROM pf_sessions") == [(agent.head,)]


async def test_guarantee_1_a_store_that_was_down_at_the_start_catches_up_in_the_same_run(server, project, home):
    configure(home, "[store]\nlock_wait = 0.05")
    async with agent_on(server) as agent:
        await agent.prompt("one")
    with write_lock(home) as lock:
        async with agent_on(server, continue_latest=True) as agent:
            await agent.prompt("two")
        async with agent_on(server, continue_latest=True) as agent:
            lock.rollback()
            await agent.prompt("three")
            assert stored_ids(home) == file_ids(agent)
    assert server.requests[-1].text.split() == ["one", "OK.", "two", "OK.", "three"]


async def test_guarantee_1_a_full_store(server, project, home):
    seen = []
    async with agent_on(server, on_event=seen.append) as agent:
        agent._runtime.services.store.query("PRAGMA max_page_count = 1")
        await agent.prompt("long " * 20_000)
        assert file_ids(agent) == stored_ids(home)
    assert ["full" in event.text for event in seen if isinstance(event, events.Notice)] == [True]


async def test_guarantee_1_a_file_that_cannot_be_written_is_rebuilt_from_the_graph(server, project, home):
    configure(home, "")
    (home / "sessions").write_text("in the way")
    seen = []
    async with agent_on(server, on_event=seen.append) as agent:
        await agent.prompt("one")
        await agent.prompt("two")
    assert sum(isinstance(event, events.Notice) for event in seen) == 1
    (home / "sessions").unlink()
    async with agent_on(server, continue_latest=True) as agent:
        assert file_ids(agent) == stored_ids(home)
        agent.session_file.unlink()
        await agent.prompt("three")
        assert file_ids(agent) == stored_ids(home)


async def test_guarantee_1_no_session_leaves_nothing_on_disk(server, project, home):
    server.script(Reply(calls=[call("bash", command="seq 100000")]), lambda _: jump("pi:" + first), "done")
    async with agent_on(server, persist=False) as agent:
        agent.set_name("scratch")
        first, kept = agent._runtime.session.head.entry_id, agent._runtime.output_folder
        await agent.prompt("count")
        assert [file.stat().st_size for file in kept.iterdir()] == [588_895]
    assert server.requests[-1].text.startswith(NOTE)
    assert not kept.exists() and not list(home.parent.iterdir()) and not list(project.iterdir())


async def test_guarantee_2_a_jump_comes_before_retry_and_compaction_and_finishes_inside_the_prompt(server, project):
    seen = []
    async with agent_on(server, ANTHROPIC, context_window=50_000, on_event=seen.append) as agent:
        await agent.prompt("start")

        def jump_from_a_nearly_full_window(_):
            return Reply("dead end", calls=jump(target).calls, usage=Tokens(49_000, 10))

        def queue_during_the_jump(_):
            agent.steer("steered")
            agent.follow_up("followed")

        target = agent.head
        agent.on("before_jump", queue_during_the_jump)
        server.script(jump_from_a_nearly_full_window, Failure.rate_limit(0), "after the jump", "last")
        answer = await agent.prompt("explore")
    assert answer.text == "last"
    assert not any(isinstance(event, events.CompactionStart) for event in seen)
    failed, retried, last = server.requests[-3:]
    assert failed.body == retried.body and "dead end" not in last.text
    order = [last.text.index(text) for text in ("start", NOTE + "my note", "steered", "after the jump", "followed")]
    assert order == sorted(order)


async def test_guarantee_2_an_overloaded_reply_after_a_jump_is_retried_on_the_new_branch(server, project, home):
    configure(home, "[retry]\nfirst_wait = 0")
    async with agent_on(server) as agent:
        await agent.prompt("start")
        server.script(jump(agent.head), Failure.overloaded(), "recovered")
        assert (await agent.prompt("explore")).text == "recovered"
    assert [role for role, _ in said(server.requests[-1])] == ["user", "assistant", "user"]


async def test_guarantee_2_three_jumps_finish_before_the_host_disposes(server, project, home):
    async with agent_on(server) as agent:
        await agent.prompt("start")
        server.script(*(jump(agent.head, f"note {number}") for number in (1, 2, 3)), "finished")
        answer = await agent.prompt("go")
    assert answer.text == "finished" and NOTE + "note 3" in server.requests[-1].text
    assert sql(home, "SELECT action_type FROM action_log") == [("INCARNATE",)] * 3


async def test_guarantee_3_a_switch_is_logged_exactly_where_the_head_moves(server, project, home):
    async with agent_on(server, model="openai-compatible/other", thinking="high") as other:
        await other.prompt("elsewhere")
    steps = []

    def observe(name):
        logged = sql(home, "SELECT from_node, to_node, metadata FROM action_log WHERE action_type = 'SESSION_SWITCH'")
        steps.append(
            (name, agent.is_running, agent.head, logged, agent._runtime.settings.model, agent._runtime.thinking)
        )

    server.script(hold := Hold())
    async with agent_on(server, thinking="low") as agent:
        agent.on("session_before_switch", lambda _: observe("before"))
        agent.on("session_switch", lambda _: observe("after"))
        running = asyncio.create_task(agent.prompt("busy"))
        await hold.reached()
        agent.follow_up("queued")
        before, old_id = agent.head, agent.session_id
        assert [message.text for message in await agent.switch(other.session_file)] == ["queued"]
        assert (await running).stop_reason == "aborted"
        observe("done")
    ((left,),) = sql(home, "SELECT head FROM pf_sessions WHERE id = ?", old_id)
    metadata = json.dumps({"trigger": "human", "session": str(other.session_file)}, separators=(",", ":"))
    assert steps == [
        ("before", True, before, [], "fake", "low"),
        ("after", False, other.head, [(left, other.head, metadata)], "fake", "low"),
        ("done", False, other.head, [(left, other.head, metadata)], "other", "high"),
    ]


async def test_guarantee_3_a_cancelled_switch_changes_nothing(server, project, home):
    server.script(hold := Hold("finished anyway"))
    async with agent_on(server) as agent:
        agent.on("session_before_switch", lambda _: Block("not now"))
        running = asyncio.create_task(agent.prompt("busy"))
        await hold.reached()
        with pytest.raises(Blocked, match="not now"):
            await agent.switch(pi_file(project / "other.jsonl", [user("hi")]))
        hold.release()
        assert (await running).text == "finished anyway"
    assert sql(home, "SELECT COUNT(*) FROM pf_sessions UNION ALL SELECT COUNT(*) FROM action_log") == [(1,), (0,)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_guarantee_4_entries_that_lack_fields_are_ordinary(server, project, protocol):
    bare = [{"role": "user"}, {"role": "assistant"}, {"role": "toolResult"}, {"role": "assistant", "content": "plain"}]
    odd = [{"type": "message"}, {"type": "compaction"}, {"type": "model_change"}]
    file = pi_file(project / "bare.jsonl", [*odd, user("hi"), *({"type": "message", "message": m} for m in bare)])
    async with agent_on(server, protocol, session=file) as agent:
        stats = agent.stats()
        assert (stats.path.replies, stats.path.usage, stats.path.unpriced_replies) == (2, None, 2)
        assert stats.context_tokens > 0
        await agent.prompt("go on")
    assert said(server.requests[-1])[-2:] == [("assistant", "plain"), ("user", "go on")]
