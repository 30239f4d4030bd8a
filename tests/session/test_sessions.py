import asyncio
import json
import re
import subprocess

import pytest

from playfilo import Image, PlayfiloError, events, open_history
from tests.support.fake_server import ANTHROPIC, PROTOCOLS, Reply, Tokens, call
from tests.support.graphs import PIXEL, jump, lines_of, original_home, pi_file, reply, said, sql, user
from tests.support.needs import DATA
from tests.support.running import agent_on, configure


async def test_two_agents_at_once_each_resume_only_their_own(server, project):
    async with agent_on(server) as first, agent_on(server) as second:
        for turn in "12":
            await asyncio.gather(first.prompt(f"first{turn}"), second.prompt(f"second{turn}"))
    async with agent_on(server, session=first.session_id[:13]) as again:
        await again.prompt("first3")
    assert server.requests[-1].text.split() == ["first1", "OK.", "first2", "OK.", "first3"]


async def test_a_second_agent_on_an_open_session_forks_and_says_so(server, project):
    seen = []
    async with agent_on(server) as first:
        await first.prompt("one")
        head, before = first.head, first.session_file.read_bytes()
        async with agent_on(server, continue_latest=True, on_event=seen.append) as second:
            await second.prompt("two")
        assert (first.head, first.session_file.read_bytes()) == (head, before)
    assert "fork" in seen[0].text and server.requests[-1].text.split() == ["one", "OK.", "two"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_restart_gives_the_same_request_with_reasoning_byte_for_byte(server, project, protocol):
    plain = {"type": "message", "message": {"role": "user", "content": "a plain string"}}
    thinking = Reply("Looking.", thinking="a thought to keep", calls=[call("bash", command="echo é")], redacted=True)
    server.script(thinking, Reply("Seen.", thinking="a second thought"))
    async with agent_on(server, protocol, session=pi_file(project / "pi.jsonl", [plain, reply("fine")])) as agent:
        await agent.shell("echo from the user")
        await agent.prompt("look", [Image(PIXEL, "image/png")])
        head, usage = agent.head, agent.stats().path.usage
        await agent.prompt("next")
        await agent.rewind(head)
    async with agent_on(server, protocol, continue_latest=True) as agent:
        assert agent.stats().path.usage == usage
        await agent.prompt("next")
    unbroken, restarted = server.requests[-2:]
    # The last prompt is a new node each time, and ends with its own id.
    first_id, second_id = (
        re.findall(r"\[node ([0-9a-f]{12})", json.dumps(sent.body))[-1] for sent in (unbroken, restarted)
    )
    assert json.dumps(restarted.body).replace(second_id, first_id) == json.dumps(unbroken.body)
    assert "from the user" in restarted.text and any(message.images for message in restarted.messages)
    assert "a thought to keep" in json.dumps(restarted.body)


async def test_a_changed_system_prompt_after_thinking_is_still_accepted(server, project):
    server.script(Reply("Planned.", thinking="a thought to drop"))
    async with agent_on(server, ANTHROPIC) as agent:
        await agent.prompt("one")
    async with agent_on(server, ANTHROPIC, continue_latest=True, append_system_prompt="Be terse.") as agent:
        await agent.prompt("two")
    assert "a thought to drop" not in json.dumps(server.requests[-1].body) and "Planned." in server.requests[-1].text


async def test_the_originals_sessions_continue_from_its_graph(server, project, home):
    herbs, pond = original_home(home)
    before = herbs.read_bytes()
    expected = json.loads((DATA / "v4" / "expected.json").read_text("utf-8"))["sessions"]
    for file in (pond, herbs):
        async with agent_on(server, ANTHROPIC, session=file) as agent:
            assert agent.head == expected[file.name]["last_node"]
            assert sql(home, "SELECT COUNT(*) FROM nodes WHERE config_json LIKE '%playfilo%'") == [
                (5 * (file == herbs),)  # The new folder, the briefing, the model, the prompt and its reply.
            ]
            await agent.prompt("go on")
    text = server.requests[-1].text
    assert (
        "use a trough" in text and "echo basil" in text and "Jumping." not in text and "Try mint everywhere" not in text
    )
    assert "a tiny pond" in server.requests[0].text and herbs.read_bytes() == before
    async with agent_on(server, session=herbs.stem.partition("_")[2]) as again:
        assert (again.session_id, again.head) == (agent.session_id, agent.head)


async def test_another_programs_file_is_never_written_and_then_leads_to_ours(server, project):
    file = pi_file(project / "pi.jsonl", [user("from pi"), reply("hello")])
    before = file.read_bytes()
    for text in ("one", "two"):
        async with agent_on(server, session=file) as agent:
            await agent.prompt(text)
    assert file.read_bytes() == before and server.requests[-1].text.split()[-3:] == ["one", "OK.", "two"]


async def test_a_session_follows_its_file_when_that_is_moved(server, project):
    async with agent_on(server, session="here.jsonl") as agent:
        await agent.prompt("one")
    moved = (project / "here.jsonl").rename(project / "there.jsonl")
    async with agent_on(server, session=moved) as agent:
        await agent.prompt("two")
    assert list(project.iterdir()) == [moved] and len(lines_of(moved)) == 8


async def test_a_damaged_line_costs_nothing_and_the_damaged_file_is_kept(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        await agent.prompt("two")
    whole = agent.session_file.read_text()
    agent.session_file.write_text(whole.replace('"text":"one"', '"text"'))
    seen = []
    async with agent_on(server, continue_latest=True, on_event=seen.append) as agent:
        assert agent.session_file.read_text() == whole
        await agent.prompt("three")
    assert server.requests[-1].text.split()[0] == "one" and "4" in seen[0].text
    assert len(list(agent.session_file.parent.glob("*.bak"))) == 1


async def test_a_file_outlives_its_store(server, project, home):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        server.script(jump(agent.head))
        await agent.prompt("two")
    (home / "playfilo.db").unlink()
    async with agent_on(server, session=agent.session_file) as again:
        assert again.head == agent.head


async def test_a_fork_copies_no_nodes_or_blobs(server, project, home):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        first = agent.head
        await agent.prompt("two")
        counts = "SELECT (SELECT COUNT(*) FROM nodes), (SELECT COUNT(*) FROM blobs)"
        before, ids = sql(home, counts), {agent.session_id}
        for node in ("HEAD", "HEAD", first):
            await agent.fork(node)
            ids.add(agent.session_id)
        assert (sql(home, counts), len(ids), agent.head) == (before, 4, first)
        assert len(lines_of(agent.session_file)) == 6
        await agent.new_session()
        await agent.prompt("fresh")
    assert said(server.requests[-1]) == [("user", "fresh")]


async def test_a_move_ends_a_running_tool_whose_result_lands_under_its_own_call(server, project):
    started = asyncio.Event()
    async with agent_on(server) as agent:
        await agent.prompt("one")
        target, ended = agent.head, []
        agent.subscribe(lambda event: started.set() if isinstance(event, events.ToolProgress) else None)
        agent.subscribe(lambda event: ended.append(event.node) if isinstance(event, events.MessageEnd) else None)
        server.script(Reply(calls=[call("bash", command="echo begun; sleep 60"), call("bash", command="touch never")]))
        running = asyncio.create_task(agent.prompt("two"))
        await started.wait()
        await agent.rewind(target)
        await running
        _, asked, first, second = ended
        assert (first.parent_id, second.parent_id) == (asked.id, first.id)
        assert "begun" in first.message.text and "Aborted" in first.message.text and not (project / "never").exists()
        await agent.prompt("three")
    assert server.requests[-1].text.split() == ["one", "OK.", "three"]


async def test_switching_to_a_missing_or_foreign_file_changes_nothing(server, project, home):
    (project / "notes.jsonl").write_text('{"shopping": []}\n')
    async with agent_on(server) as agent:
        await agent.prompt("one")
        agent.follow_up("waiting")
        before = agent.session_id, agent.head
        for name in ("missing.jsonl", "notes.jsonl", "no-such-id", str(project)):
            with pytest.raises(PlayfiloError, match=name):
                await agent.switch(name)
        assert (agent.session_id, agent.head, len(await agent.abort())) == (*before, 1)
    assert not sql(home, "SELECT * FROM action_log") and not (project / "missing.jsonl").exists()


async def test_labels_names_and_reading_the_history(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        good = agent.head
        agent.label("good")
        agent.set_name("My  task")
        await agent.prompt("two")
        await agent.rewind("good")
        with open_history() as history:
            assert [(found.id, found.name, found.title) for found in history.sessions()] == [
                (agent.session_id, "My task", "one")
            ]
            assert [node.message.text for node in history.ancestors() if node.message] == ["OK.", "one"]
            assert (history.node("good").id, len(history.children("good"))) == (good, 2)
        agent.label(None, "good")
        with pytest.raises(PlayfiloError, match="not found"):
            await agent.rewind("good")


async def test_statistics_count_left_branches_for_the_session_alone(server, project):
    server.default = Reply("OK.", usage=Tokens(1000, 100))
    async with agent_on(server, ANTHROPIC) as agent:
        await agent.prompt("one")
        first = agent.head
        await agent.prompt("two")
        await agent.rewind(first)
        stats = agent.stats()
    assert (stats.path.replies, stats.session.replies, stats.context_tokens) == (1, 2, 1100)
    assert stats.session.usage.cost.total == pytest.approx(2 * stats.path.usage.cost.total) != 0


async def test_a_linked_work_tree_is_the_same_project(server, project, tmp_path):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for arguments in (["init"], ["commit", "--allow-empty", "-m", "first"], ["worktree", "add", tmp_path / "linked"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    async with agent_on(server) as agent:
        await agent.prompt("one")
    with open_history(cwd=tmp_path / "linked") as linked:
        assert [session.id for session in linked.sessions()] == [agent.session_id]
    async with agent_on(server, cwd=tmp_path, continue_latest=True) as outside:
        assert outside.head is None


async def test_a_rewind_keeps_the_live_settings_across_a_restart(server, project):
    async with agent_on(server, thinking="low") as agent:
        await agent.prompt("one")
        first = agent.head
        agent.set_thinking("high")
        agent.set_model("openai-compatible/other")
        await agent.rewind(first)
    async with agent_on(server, model=None, continue_latest=True) as agent:
        await agent.prompt("two")
        assert (server.requests[-1].model, agent._runtime.thinking) == ("other", "high")


async def test_only_another_programs_session_falls_back_to_the_default_model(server, project, home):
    configure(home, f'[providers.anthropic]\nbase_url = "{server.url}"')
    async with agent_on(server) as agent:
        await agent.prompt("private")
    async with agent_on(server, model=None, base_url=None, continue_latest=True) as agent:
        with pytest.raises(PlayfiloError, match="--model picks another"):
            await agent.prompt("two")
    theirs = pi_file(project / "pi.jsonl", [{"type": "model_change", "provider": "mock", "modelId": "m"}, user("hi")])
    async with agent_on(server, model=None, base_url=None, session=theirs) as agent:
        await agent.prompt("three")
    assert [request.protocol for request in server.requests[1:]] == [ANTHROPIC]
