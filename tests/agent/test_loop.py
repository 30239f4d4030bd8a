import asyncio

import pytest

from playfilo import Image, LimitReached, PlayfiloError, Tool, ToolResult, events
from playfilo.history.repair import STOPPED
from playfilo.text import MASK
from tests.support.fake_server import ANTHROPIC, PROTOCOLS, Call, Failure, Hold, Reply, Tokens, call
from tests.support.graphs import said
from tests.support.running import agent_on, configure


@pytest.fixture
def impatient(home):
    configure(home, "[retry]\nfirst_wait = 0\nattempts = 3\n[providers.openai-compatible]\nstall_timeout = 2")


def results(server):
    return [text for role, text in said(server.requests[-1]) if role == "tool"]


async def test_events_tell_the_run_in_order(server, project):
    seen = []
    server.script(Reply("Looking.", calls=[call("bash", command="echo hi")]), "Done now.")
    async with agent_on(server, on_event=seen.append) as agent:
        await agent.prompt("go")
    names = [type(event).__name__ for event in seen if not isinstance(event, events.ReplyDelta)]
    turn = "TurnStart MessageEnd ReplyStart MessageEnd ToolStart ToolProgress ToolEnd MessageEnd TurnEnd"
    assert " ".join(names) == f"AgentStart {turn} TurnStart ReplyStart MessageEnd TurnEnd AgentEnd"
    deltas = [event.delta for event in seen if isinstance(event, events.ReplyDelta)]
    assert "".join(delta.text for delta in deltas if delta.kind == "text") == "Looking.Done now."


async def test_whatever_a_model_or_a_tool_produces_the_session_goes_on(server, project):
    circle = []
    circle.append(circle)
    returns = {
        "circle": ToolResult.of("x", circle),
        "wrong": ToolResult(("bare",)),
        "bytes": ToolResult((Image(b"raw", "image/png"),)),
        "huge": "x" * 10**7,
        "odd": "\0\ud800",
    }
    raises = {"exit": SystemExit(3), "cancel": asyncio.CancelledError(), "bug": KeyError("oops")}

    async def misbehave(arguments, context):
        if arguments["how"] in raises:
            raise raises[arguments["how"]]
        return returns[arguments["how"]]

    wrong = [
        call("nope"),
        Call("bash", '{"command": "ls'),
        Call("bash", "[" * 5000),
        call("bash", command=3),
        call("read"),
    ]
    server.script(Reply(calls=[*wrong, *(call("misbehave", how=how) for how in [*returns, *raises])]), "Survived.")
    async with agent_on(server, context_window=10**6) as agent:
        agent.add_tool(Tool("misbehave", "", {"type": "object"}, misbehave))
        assert (await agent.prompt("go")).text == "Survived."
    expected = ["no tool 'nope'", "JSON object", "JSON object", "not of type 'string'", "'path' is a required"]
    expected += [
        "Circular",
        "Text or Image",
        "base64",
        "left out",
        "\0\ufffd",
        "SystemExit",
        "CancelledError",
        "KeyError: 'oops'",
    ]
    for wanted, text in zip(expected, results(server), strict=True):
        assert wanted in text


async def test_common_slips_in_arguments_are_mended(server, project):
    (project / "a").write_text("one\ntwo\n")
    edit = call("edit", path="a", edits='{"oldText": "two", "newText": "2"}')
    server.script(Reply(calls=[edit, call("read", path="a", offset="2", limit=None)]))
    async with agent_on(server) as agent:
        await agent.prompt("go")
    assert results(server)[1].strip() == "2"


async def test_reading_calls_run_side_by_side_and_answer_in_order(server, project):
    both = asyncio.Barrier(2)

    async def meet(name: str) -> str:
        """Waits for the other."""
        await both.wait()
        return name

    server.script(Reply(calls=[call("meet", name="first"), call("meet", name="second")]))
    async with agent_on(server) as agent:
        agent.add_tool(meet, writes=False)
        await agent.prompt("go")
    assert results(server) == ["first", "second"]


async def test_steering_comes_before_the_next_request_and_a_follow_up_when_the_run_would_stop(server, project):
    server.script(hold := Hold(Reply(calls=[call("bash", command="echo ran")])), "first stop", "second stop")
    async with agent_on(server) as agent:
        running = asyncio.create_task(agent.prompt("go"))
        await hold.reached()
        agent.follow_up("later")
        agent.steer("now")
        with pytest.raises(PlayfiloError, match="busy"):
            await agent.prompt("again")
        hold.release()
        assert (await running).text == "second stop"
    assert server.requests[-1].text.split() == ["go", "ran", "now", "first", "stop", "later"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_abort_hands_back_the_queue_and_the_model_sees_where_it_was_stopped(server, project, protocol):
    hold = Hold(Reply("I will list them.", thinking="Unfinished.", calls=[call("bash", command="ls -l")]))
    server.script(Reply(thinking="First.", calls=[call("bash", command="echo ran")]), hold)
    async with agent_on(server, protocol) as agent:
        heard, said_so_far = asyncio.Event(), []

        def listen(event):
            if isinstance(event, events.ReplyDelta) and event.delta.kind == "text":
                said_so_far.append(event.delta.text)
                if "".join(said_so_far) == "I will list them.":
                    heard.set()

        agent.subscribe(listen)
        running = asyncio.create_task(agent.prompt("go"))
        await heard.wait()
        agent.steer("now")
        agent.follow_up("later")
        assert [message.text for message in await agent.abort()] == ["now", "later"]
        assert (await running).stop_reason == "aborted"
        await agent.prompt("again")
        await agent.prompt("more")
    _, stopped, after, last = (request.messages for request in server.requests)
    assert after[:3] == stopped and last[: len(after)] == after
    assert (after[3].role, after[3].text, after[3].calls, after[3].thinking) == (
        "assistant",
        "I will list them.",
        [],
        [],
    )
    assert " ".join(message.text for message in after[4:]).split() == [*STOPPED.split(), "again"]


async def test_cancelling_a_prompt_stops_the_run(server, project):
    server.script(Hold())
    async with agent_on(server) as agent:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(agent.prompt("go"), 0.2)
        assert not agent.is_running


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_failed_attempt_never_reaches_the_context(server, project, impatient, protocol):
    server.script(Failure.overloaded(), Failure.cut(), Failure.in_stream(), "Through.")
    async with agent_on(server, protocol) as agent:
        assert (await agent.prompt("go")).text == "Through."
        await agent.prompt("more")
    assert said(server.requests[-1]) == [("user", "go"), ("assistant", "Through."), ("user", "more")]


async def test_a_stalled_stream_is_retried(server, project, impatient):
    server.script(Failure.stall(), "Through.")
    async with agent_on(server) as agent:
        assert (await agent.prompt("go")).text == "Through."


async def test_the_servers_own_wait_is_shown_and_can_be_cancelled(server, project):
    waits = asyncio.Queue()
    server.script(Failure.rate_limit(20))
    async with agent_on(server, ANTHROPIC) as agent:
        agent.subscribe(lambda event: waits.put_nowait(event) if isinstance(event, events.RetryStart) else None)
        running = asyncio.create_task(agent.prompt("go"))
        assert (await waits.get()).seconds == 20
        await asyncio.sleep(0.1)
        await agent.abort()
        assert (await running).stop_reason == "aborted" and len(server.requests) == 1


@pytest.mark.parametrize(
    ("failure", "requests"),
    [(Failure.overloaded(), 4), (Failure.quota(), 1), (Failure.bad_key(), 1), (Failure.rate_limit(9000), 1)],
)
async def test_retries_end_and_the_session_goes_on(server, project, impatient, failure, requests):
    server.default = failure
    async with agent_on(server, ANTHROPIC) as agent:
        with pytest.raises(PlayfiloError):
            await agent.prompt("go")
        assert len(server.requests) == requests
        server.default = "Back."
        assert (await agent.prompt("again")).text == "Back."


@pytest.mark.parametrize("limit", [{"max_steps": 2}, {"max_cost": 0.5}])
async def test_a_limit_ends_the_run_between_steps(server, project, limit):
    server.default = Reply(calls=[call("trace")], usage=Tokens(100_000, 10))
    async with agent_on(server, ANTHROPIC, **limit) as agent:
        with pytest.raises(LimitReached, match="Stopped at"):
            await agent.prompt("go")
        assert len(server.requests) == agent.stats().path.tool_results == 2


async def test_api_keys_never_reach_the_home(server, project, home):
    key = server.environ["ANTHROPIC_API_KEY"]
    (project / ".env").write_text(f"KEY={key}\n")
    server.script(Reply(calls=[call("bash", command="env; seq 50000"), call("read", path=".env")]))
    async with agent_on(server, append_system_prompt=key) as agent:
        await agent.prompt(f"my key is {key}")
    assert f"KEY={MASK}" in results(server)[1]
    assert not [file for file in home.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]


async def test_the_system_prompt_has_the_seed_first_and_the_projects_instructions(server, project, home):
    configure(home, "")
    (home / "INCUBATION_SEED.md").write_text("\ufeffThe seed.\r\n")
    (project / "AGENTS.md").write_text("Use tabs.")
    async with agent_on(server, tools=["read", "Bash"]) as agent:
        await agent.prompt("go")
    request = server.requests[-1]
    assert request.system.startswith("The seed.\n\nYou are") and "Use tabs." in request.system
    assert request.tools == ["read", "bash"] and "tobe" not in request.system


async def test_steering_that_a_failed_run_left_over_comes_before_the_next_prompt(server, project):
    server.script(Failure.quota())
    async with agent_on(server) as agent:
        agent.on("before_request", lambda _: None if server.requests else agent.steer("older"))
        with pytest.raises(PlayfiloError):
            await agent.prompt("first")
        running = asyncio.create_task(agent.prompt("second"))
        agent.steer("newer")
        await running
    assert server.requests[-1].text.split() == ["first", "older", "second", "newer"]
