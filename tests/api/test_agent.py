import asyncio
import json
from pathlib import Path

import pytest

from playfilo import PlayfiloError, Text, Tool, events, hooks, open_agent, open_history, parse_command
from playfilo.llm.scripted import ScriptedModel
from playfilo.types import UsageError
from tests.support.director import directed
from tests.support.running import configure
from tests.support.tags import own_text


def notices(run):
    return [event.text for event in run.seen(events.Notice)]


def shells(history, session):
    return [each.line["message"] for each in history.records(session) if each.node.kind == "bashExecution"]


async def test_it_tells_its_model_messages_and_history(project):
    async with directed(thinking="low") as run:
        agent = run.agent
        assert (agent.model.name, agent.thinking, agent.messages) == ("scripted/demo", "low", ())
        done = await agent.shell("echo aubergine; exit 3")
        await agent.shell("echo unseen", in_context=False)
        await run.prompt()
        assert (done.output, done.exit_code) == ("aubergine\n", 3)
        assert "aubergine" in agent.messages[0].text and [each.text for each in agent.messages[1:]] == [
            "Go on.",
            "Done.",
        ]
        assert agent.history.node().id == agent.path[-1].id == agent.head
    with open_history() as history:
        assert "aubergine" in history.search("aubergine")[0].snippet
        assert "aubergine" in history.export("markdown")
        with pytest.raises(PlayfiloError, match="no session 'other'"):
            history.outline("other")


async def test_undo_spares_an_outside_edit_unless_confirmed_and_redo_reverses_it(project):
    async def agree(paths):
        return list(paths) == ["a"]

    async with directed() as run:
        await run.shell("echo model > a")
        (project / "a").write_text("user")
        assert await run.agent.undo() is None and (project / "a").exists()
        prompt, move = await run.agent.undo(agree)
        assert (prompt.message.text, move.restored, run.agent.messages) == ("Go on.", ("a",), ())
        assert (await run.agent.redo()).restored == ("a",) and (project / "a").read_text() == "user"


async def test_undo_takes_back_a_steer_with_its_prompt_but_a_follow_up_alone(project):
    def queue():
        run.agent.steer("Steer.")
        run.agent.follow_up("Follow.")
        return [Text("Done.")]

    async with directed() as run:
        await run.prompt(queue)
        assert [(await run.agent.undo())[0].message.text for _ in range(2)] == ["Follow.", "Go on."]


@pytest.mark.parametrize("persist", [True, False])
@pytest.mark.parametrize("has_spoken", [True, False])
async def test_a_slow_shell_command_stays_with_the_session_that_started_it(project, persist, has_spoken):
    async with directed(persist=persist) as run:
        agent, first, started = run.agent, run.agent.session_id, asyncio.Event()
        if has_spoken:
            await run.prompt()
        slow = asyncio.create_task(
            agent.shell("echo early; until [ -e go ]; do sleep 0.01; done; echo late", lambda _: started.set())
        )
        await started.wait()
        await agent.new_session()
        (project / "go").touch()
        await slow
        assert agent.messages == () and not shells(agent.history, None) and not notices(run)
        assert [each["output"] for each in shells(agent.history, first)] == ["early\nlate\n"]
        await agent.switch(first)
        assert "late" in agent.messages[-1].text


async def test_closing_ends_a_shell_command_and_records_it(project):
    async with directed() as run:
        started = asyncio.Event()
        slow = asyncio.create_task(run.agent.shell("echo early; sleep 60", lambda _: started.set()))
        await started.wait()
    await asyncio.wait([slow])
    with open_history() as history:
        assert [(each["output"], each["cancelled"]) for each in shells(history, run.agent.session_id)] == [
            ("early\n", True)
        ]


@pytest.mark.parametrize(
    ("typed", "parsed"),
    [
        ("/a", ("a", "")),
        ("/A\r\n b\nc ", ("A", "b\nc")),
        ("/a\tb", ("a", "b")),
        (" /a", None),
        ("/ a", None),
        ("", None),
    ],
)
def test_any_white_space_ends_a_commands_name(typed, parsed):
    assert parse_command(typed) == parsed


async def test_commands_of_every_kind_are_listed_and_run(project, home):
    (project / ".pi" / "prompts").mkdir(parents=True)
    (project / ".pi" / "prompts" / "review.md").write_text("Review $1.")
    async with open_agent(ScriptedModel([lambda request: [Text(own_text(request.messages[-1].text))]])) as agent:
        agent.add_command("Shout", str.upper)
        assert [(each.name, each.kind) for each in agent.commands] == [("shout", "extension"), ("review", "template")]
        assert [await agent.run_command("/SHOUT", "a"), await agent.run_command("review", "a")] == ["A", "Review a."]
        with pytest.raises(UsageError, match="no command /none"):
            await agent.run_command("none")


@pytest.mark.parametrize("limit", ["max_steps", "max_cost"])
async def test_a_limit_of_zero_is_a_warning_and_a_negative_one_is_refused(project, home, limit):
    for wrong in (-1, float("nan")):
        with pytest.raises(UsageError, match=f"{limit} must be above 0"):
            async with directed(**{limit: wrong}):
                pass
    assert not home.exists()
    async with directed(**{limit: 0}) as run:
        await run.prompt([run.call("life")])
    assert notices(run) == [f"{limit}=0 means no limit. Give a number above 0 to set one."]
    configure(home, "[limits]\nsteps = 7\ncost = 7")
    async with directed(**{limit: 0}) as run:
        assert "= 7 in config.toml holds" in notices(run)[0]


async def test_open_history_expands_the_tilde(project):
    (Path.home() / "p").mkdir()
    async with directed(cwd="~/p") as run:
        await run.prompt()
    with open_history(cwd="~/p") as history:
        assert [each.id for each in history.sessions()] == [run.agent.session_id]


@pytest.mark.parametrize("hook", ["tool_call", "tool_result"])
@pytest.mark.parametrize("move", ["new_session", "fork", "undo", "compact"])
async def test_a_move_inside_a_calls_hook_is_an_error_and_the_run_goes_on(project, hook, move):
    async with directed(persist=False) as run:
        session = run.agent.session_id
        run.agent.on(hook, lambda _: getattr(run.agent, move)())
        await run.prompt([run.call("life")])
        assert run.agent.session_id == session and run.agent.messages[-1].text == "Done."
    assert "A hook cannot move the session" in notices(run)[0]


async def test_writes_overrides_a_tools_own(project):
    both = asyncio.Barrier(2)

    async def meet(arguments, context):
        await asyncio.wait_for(both.wait(), 10)
        return "met"

    async with directed(persist=False) as run:
        assert not run.agent.add_tool(Tool("meet", "", {}, meet, writes=False)).writes
        run.agent.add_tool(Tool("meet", "", {}, meet), writes=False)
        await run.prompt([run.call("meet"), run.call("meet")])
    assert [end.result.text for end in run.seen(events.ToolEnd)] == ["met", "met"]


async def test_before_tool_carries_the_calls_id_past_a_handler_that_drops_it(project):
    ids = []
    async with directed(persist=False) as run:
        run.agent.on("tool_call", lambda use: hooks.BeforeTool(use.name, {}))
        run.agent.on("tool_call", lambda use: ids.append(use.call_id))
        run.agent.on("tool_result", lambda done: ids.append(done.call.id))
        await run.prompt([run.call("life")])
    assert ids == ["call_0", "call_0"]


@pytest.mark.parametrize("waits_for", ["first", "second"])
async def test_an_edit_while_a_hook_waits_is_the_users(project, waits_for):
    def gate(use):
        if waits_for in json.dumps(use.arguments):
            (project / "mine").write_text("typed while the question was open")

    async with directed() as run:
        run.agent.on("tool_call", gate)
        await run.prompt([run.call("write", path=name, content="x") for name in ("first", "second")])
        _, move = await run.agent.undo()
    assert move.restored == ("first", "second") and (project / "mine").exists()
