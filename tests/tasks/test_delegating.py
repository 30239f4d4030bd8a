import asyncio
import json
import time
from dataclasses import asdict

import pytest

from playfilo import Block, LimitReached, PlayfiloError, Tool, events, open_agent
from playfilo.agent.approval import ASKER
from playfilo.history.messages import Text, UserMessage
from playfilo.history.nodes import short
from playfilo.llm.model import ModelInfo
from playfilo.types import ModelError, PermissionAnswer
from tests.support.crew import Crew, bash, call, crewed, heads
from tests.support.running import configure, playfilo
from tests.support.trees import state, write


async def test_a_tasks_first_request_is_the_parents_last_with_the_call_and_the_task(crew):
    await crew.prompt(call("read", path="a.txt"))
    result = await crew.delegate(one=["First answer."], two=[call("read", path="src/b.txt"), "Second answer."])
    asking, answered = list(crew.requests.values())[1]
    for name in ("one", "two"):
        first = crew.requests[name][0]
        assert (first.system_prompt, first.tools, first.cache_key) == (
            asking.system_prompt,
            asking.tools,
            asking.cache_key,
        )
        assert first.messages[: len(asking.messages) + 1] == answered.messages[:-1]
        assert first.messages[-1].text.startswith(name)
    one, two = heads(result)
    assert result.text == f"Task 1 [{short(one)}]:\nFirst answer.\n\nTask 2 [{short(two)}]:\nSecond answer."
    assert "Second answer." in await crew.prompt(call("recall", hash=short(two)))
    drawn = await crew.prompt(call("life", ancestors=20))
    assert f"├─ task 1 at [{short(one)}]: one" in drawn and f"├─ task 2 at [{short(two)}]: two" in drawn
    assert "other recent sessions" not in drawn
    crew.script(go=[call("tobe", target_node_hash=short(two), carryover_message="Going on.")])
    await crew.agent.prompt("go")
    assert two in [node.id for node in crew.agent.path]


async def test_a_fresh_task_has_none_of_the_conversation(crew):
    await crew.prompt(call("read", path="a.txt"))
    await crew.delegate(context="fresh", one=["Answer."])
    sent = crew.requests["one"][0].messages
    assert all(isinstance(message, UserMessage) for message in sent)
    assert "line 1" not in (text := "".join(message.text for message in sent))
    assert "Today is" in text


async def test_tasks_add_no_copy_of_the_history_and_are_never_the_latest_session(crew):
    await crew.prompt(call("read", path="a.txt"), call("read", path="a.txt", offset=2))
    [task] = await _answered(crew, "one")
    assert not any(record.copied for record in crew.agent.history.records(task.id))
    assert [(each.id, each.head) for each in crew.agent.history.tasks()] == [(task.id, task.head)]
    async with crewed(continue_latest=True) as other:
        assert other.agent.session.title == crew.agent.session.title
    playfilo("fsck")


async def _answered(crew, *names, **options):
    crew.script(**{name: ["Answer."] for name in names})
    return await crew.agent.delegate(names, **options)


async def test_a_task_that_reads_changes_nothing(sandbox, crew, repository):
    before = state(repository, with_git=True)
    await crew.delegate(
        one=[
            call("write", path="new", content="x"),
            call("edit", path="src/b.txt", oldText="b", newText="c"),
            bash("echo x > a.txt; git branch other"),
            bash("echo x > a.txt", outside_sandbox=True),
            call("delegate", tasks=["deeper"]),
            bash("cat src/b.txt"),
        ]
    )
    wrote, edited, ran, outside, nested, read = crew.results("one")
    assert "can only read" in wrote and "can only read" in edited
    assert "Read-only file system" in ran and "cannot leave the sandbox" in outside
    assert "tasks.depth" in nested
    assert read.strip() == "b"
    assert state(repository, with_git=True) == before


async def test_without_a_sandbox_a_task_that_reads_runs_no_command(no_sandbox, crew):
    await crew.delegate(one=[bash("cat a.txt"), call("read", path="src/b.txt")])
    refused, read = crew.results("one")
    assert "without a sandbox" in refused
    assert read.strip() == "b"


async def test_only_so_many_run_at_once(repository, home):
    configure(home, "[tasks]\nat_once = 2\nper_call = 5\n")
    running, most = 0, 0

    async def slow(request):
        nonlocal running, most
        running += 1
        most = max(most, running)
        await asyncio.sleep(0.1)
        running -= 1
        return "Done."

    async with crewed() as crew:
        await crew.delegate(**{f"t{number}": [slow] for number in range(5)})
        assert most == 2
        assert "tasks.per_call" in (await crew.delegate(**{f"t{number}": [] for number in range(6)})).text
        assert "from 1 to 5" in (await crew.delegate()).text


async def test_a_task_may_start_tasks_that_read_its_files_if_the_settings_say_so(sandbox, repository, home):
    configure(home, "[tasks]\ndepth = 2\nat_once = 1\n")
    async with crewed() as crew:
        crew.script(inner=[bash("cat new; rm new"), "Seen."])
        await crew.delegate(files="own", outer=[bash("echo made > new"), call("delegate", tasks=["inner"])])
        assert "made" in crew.results("inner")[0] and "Read-only" in crew.results("inner")[0]
        assert "Seen." in crew.results("outer")[1]
        assert crew.agent.stats().session.usage.cost.total == pytest.approx(0.07)


async def test_one_failure_is_that_tasks_result_and_long_answers_are_bounded(crew):
    result = await crew.delegate(bad=[ModelError("The key was refused.")], good=["word " * 50_000])
    assert "failed. The key was refused." in result.text and "characters left out" in result.text
    assert not result.is_error and len(result.text) < 13_000


async def test_the_limits_and_the_total_cover_tasks(repository):
    reading = [call("read", path="a.txt", offset=number) for number in range(1, 12)]
    for limit in ({"max_steps": 6}, {"max_cost": 0.055}):
        async with crewed(**limit) as crew:
            with pytest.raises(LimitReached):
                await crew.delegate(one=reading, two=reading)
            made = sum(map(len, crew.requests.values()))
            assert made in (6, 7) if "max_cost" in limit else made == 6
            assert crew.agent.stats().session.usage.cost.total == pytest.approx(made / 100)
            (end,) = crew.seen(events.AgentEnd)
            assert ([end.reason], end.steps, end.usage.tokens) == ([*limit], made, made * 110)
            assert end.usage.cost.total == pytest.approx(made / 100)


@pytest.mark.parametrize("hook", ["tool_call", "before_request"])
async def test_a_hook_inside_a_task_cannot_wait_for_the_parent(crew, hook):
    crew.agent.on(hook, lambda _: (ASKER.get() and crew.agent.wait()) or None)
    await crew.delegate(one=[call("read", path="a.txt")])
    said = [*(notice.text for notice in crew.seen(events.Notice)), *crew.results("one")]
    assert any("cannot wait for the run" in text for text in said)


async def test_hooks_and_rules_cover_tasks(repository, home):
    configure(home, '[permissions]\ndeny = ["read(src/*)"]\n')
    async with crewed() as crew:
        crew.agent.on("tool_call", lambda each: Block("no plans") if each.name == "plan" else None)
        await crew.delegate(files="own", one=[call("plan", steps=[]), call("read", path="src/b.txt")])
        blocked, denied = crew.results("one")
    assert "no plans" in blocked and "read(src/*)" in denied


async def test_questions_come_one_at_a_time_and_say_who_asks(repository):
    asked, open_questions = [], []

    async def approve(request):
        open_questions.append(request)
        await asyncio.sleep(0.05)
        asked.append((request.asker, len(open_questions)))
        open_questions.remove(request)
        return PermissionAnswer("once")

    async with crewed(permissions="ask", approve=approve) as crew:
        await crew.delegate(files="own", **{name: [call("write", path=name, content="x")] for name in ("one", "two")})
    assert sorted(asked) == [("task 1", 1), ("task 2", 1)]
    assert not (repository / "one").exists()


async def test_a_rate_limit_holds_back_the_other_tasks(crew):
    times = {}

    def limited(request):
        times["limit"] = time.monotonic()
        return ModelError("Slow down.", "transient", retry_after=0.4, rate_limited=True)

    async def first(request):
        while "limit" not in times:
            await asyncio.sleep(0.01)
        return call("plan", steps=[])

    await crew.delegate(one=[limited], two=[first, lambda _: times.setdefault("next", time.monotonic()) and "Done."])
    assert times["next"] - times["limit"] >= 0.4


@pytest.mark.parametrize("machine", ["sandbox", "no_sandbox"])
async def test_an_abort_stops_every_task_with_its_processes_and_says_where_each_was(machine, request, repository):
    import psutil

    request.getfixturevalue(machine)

    def sleepers():
        return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]]

    seconds = f"600.{time.time_ns() % 10**6}"
    steps = [bash(f"setsid sleep {seconds} > /dev/null 2>&1 &"), bash(f"sleep {seconds}")]
    async with crewed() as crew:
        working = asyncio.create_task(crew.delegate(files="own", **{f"t{number}": steps for number in range(5)}))
        while len(sleepers()) < 8:
            await asyncio.sleep(0.1)
        await crew.agent.abort()
        await asyncio.gather(working, return_exceptions=True)
        assert not sleepers()
        ended = [event.task for event in crew.seen(events.TaskEnd)]
        assert [task.state for task in ended] == ["stopped"] * 5
        assert all(f"had got to [{short(task.head)}]" in crew.agent.messages[-1].text for task in ended)


async def test_a_task_jumps_only_on_its_own_branch(crew):
    await crew.prompt()
    back = call("tobe", target_node_hash=crew.agent.head, carryover_message="Before.")
    await crew.delegate(one=[back, call("tobe", carryover_message="To my prompt."), "Done."])
    refused, note = crew.results("one")
    assert "can only jump" in refused and "To my prompt." in note


async def test_a_users_tool_of_one_of_our_names_is_kept_in_tasks(crew):
    async def run(arguments, context):
        return "The user's."

    ours = next(tool for tool in crew.agent.tools if tool.name == "recall")
    crew.agent.add_tool(Tool(ours.name, ours.description, ours.parameters, run, writes=False))
    await crew.delegate(one=[call("recall", hash="HEAD")])
    assert crew.results("one") == ["The user's."]


async def test_a_side_question_leaves_the_working_agent_as_it_is(crew):
    answers = []

    async def ask():
        """Wait for a side question."""
        before = crew.agent.head
        answers.append(await asyncio.create_task(crew.agent.btw("why")))
        assert crew.agent.head == before
        return "Asked."

    crew.agent.add_tool(ask, writes=False)
    crew.script(why=["Because."])
    assert await crew.prompt(call("ask")) == "Asked."
    assert answers[0].answer == "Because."
    assert not any(Text("Because.") in message.content for message in crew.agent.messages)


async def test_named_agents_only_narrow(sandbox, repository):
    reviewer = (
        "---\nname: reviewer\ndescription: Use it: often\ntools: Read, Grep\nmodel: openai/gpt-5\n---\nBe strict."
    )
    write(repository, {".claude/agents/r.md": "\ufeff" + reviewer.replace("\n", "\r\n")})
    write(repository, {".pi/agents/mute.md": "---\ndescription: No shell\ndisallowedTools:\n  - Bash\n---\n"})
    async with crewed(discover=True) as crew:
        steps = [bash("grep -c line a.txt"), bash("rm a.txt"), call("write", path="x", content="")]
        await crew.delegate(files="own", agent="Reviewer", one=steps)
        await crew.delegate(agent="mute", two=[bash("ls")])
        assert "The agents are mute, reviewer." in (await crew.delegate(agent="nobody", three=[])).text
    searched, ran, wrote = crew.results("one")
    assert searched.strip() == "12" and "has only" in ran and "has only" in wrote
    assert "does not have bash" in crew.results("two")[0]
    first = crew.requests["one"][0]
    assert "Be strict." in first.messages[-2].text and "reviewer: Use it: often" in json.dumps(asdict(first.tools[-2]))
    assert "can only choose a model of scripted" in crew.seen(events.Notice)[0].text


@pytest.mark.parametrize(
    ("parents", "expected"),
    [
        ("anthropic/claude-sonnet-4-6", "anthropic/claude-haiku-"),
        ("bedrock/global.anthropic.claude-opus-5", "bedrock/global.anthropic.claude-haiku-"),
        ("bedrock/eu.anthropic.claude-opus-5", "bedrock/eu.anthropic.claude-"),
        ("openai/gpt-5.4", "openai/gpt-5.4"),
    ],
)
async def test_an_alias_stays_with_the_parents_provider_and_region(repository, parents, expected):
    def connect(name):
        model = Crew()
        model.info = ModelInfo(*name.split("/"), model.info.api)
        model.script(one=[])
        return model

    write(repository, {".claude/agents/quick.md": "---\ndescription: Quick\nmodel: Haiku\n---\n"})
    async with open_agent(connect(parents)) as agent:
        agent._runtime.connect = connect
        [task] = await agent.delegate("one", agent="quick")
    assert task.model.startswith(expected) and task.answer == "Done."


async def test_the_two_tools_are_short(crew):
    specs = [asdict(tool.spec) for tool in crew.agent.tools if tool.name in ("delegate", "adopt")]
    assert len(specs) == 2 and len(json.dumps(specs)) <= 1100


async def test_without_a_session_tasks_can_only_read(repository, home):
    async with crewed(persist=False) as crew:
        assert [task.answer for task in await _answered(crew, "one")] == ["Answer."]
        with pytest.raises(PlayfiloError, match="--no-session"):
            await _answered(crew, "two", files="own")
    assert not home.exists()
