import asyncio
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import playfilo
from playfilo import PlayfiloError, Text, UserMessage, events
from tests.support.fake_server import Hold, Reply, call
from tests.support.needs import ROOT
from tests.support.running import agent_on, configure

EXAMPLES = ROOT / "examples"


def notices(seen):
    return [event.text for event in seen if isinstance(event, events.Notice)]


@pytest.mark.parametrize("answer", ["yes", "no", None])
async def test_the_example_gate_asks_before_bash(server, project, answer):
    async def ask(question, choices):
        assert "touch made" in question
        return answer

    server.script(Reply(calls=[call("bash", command="touch made")]))
    async with agent_on(server, extensions=[EXAMPLES / "ask_before_bash.py"], ask=answer and ask) as agent:
        await agent.prompt("go")
    assert (project / "made").exists() == (answer == "yes")
    assert ("did not allow" in server.requests[-1].text) == (answer != "yes")


async def test_the_example_tool_and_command(server, project):
    (project / "a.txt").write_text("one two three")
    server.script(Reply(calls=[call("count_words", path="a.txt")]))
    async with agent_on(server, extensions=[EXAMPLES / "word_count.py"]) as agent:
        await agent.prompt("count")
        assert server.requests[-1].messages[-1].text == "3"
        assert (await agent.prompt("/tokens")).text.endswith("tokens in the context")
    assert len(server.requests) == 2


async def test_they_come_from_the_home_and_entry_points_but_never_from_the_project(
    server, project, home, tmp_path, monkeypatch
):
    def extension(file, name):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"\ufeffdef setup(agent):\r\n    agent.add_command('{name}', lambda text: text)\r\n")

    extension(home / "extensions" / "mine.py", "home")
    extension(project / ".playfilo" / "extensions" / "theirs.py", "project")
    extension(tmp_path / "site" / "installed_extension.py", "installed")
    (info := tmp_path / "site" / "installed-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: installed\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[playfilo.extensions]\ninstalled = installed_extension\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    async with agent_on(server) as agent:
        assert {command.name for command in agent.commands} == {"home", "installed"}


async def test_a_broken_extension_is_named_with_its_cause_and_skipped_whole(server, project):
    sources = {
        "syntax": "def setup(:",
        "halfway": "def setup(agent):\n    agent.add_command('half', print)\n    agent.on('no_such_hook', print)",
        "empty": "",
    }
    for name, source in sources.items():
        (project / f"{name}.py").write_text(source)
    seen = []
    async with agent_on(
        server, extensions=[f"{name}.py" for name in [*sources, "missing"]], on_event=seen.append
    ) as agent:
        assert (await agent.prompt("go")).text == "OK." and not agent.commands
    causes = [
        r"syntax.py: SyntaxError",
        r"halfway.py, line 3: There is no hook",
        r"empty.py: .*setup",
        r"missing.py: FileNotFound",
    ]
    assert all(re.search(cause, text) for cause, text in zip(causes, notices(seen), strict=True))


async def test_hooks_change_the_run_the_request_the_call_and_the_result(server, project):
    order = []

    def setup(agent):
        for name in ("session_start", "agent_end", "session_shutdown"):
            agent.on(name, lambda _, name=name: order.append(name))
        agent.on("before_agent_start", lambda run: replace(run, text=run.text.upper(), system_prompt="Short."))
        agent.on("before_request", lambda sent: replace(sent, messages=(*sent.messages, UserMessage((Text("psst"),)))))
        agent.on("tool_call", lambda use: replace(use, arguments={"command": "echo changed"}))
        agent.on(
            "tool_result",
            lambda done: replace(done, result=replace(done.result, content=(Text(done.result.text + "!"),))),
        )

    server.script(Reply(calls=[call("bash", command="echo asked")]))
    async with agent_on(server, extensions=[setup]) as agent:
        await agent.prompt("go")
    assert (server.requests[-1].system, server.requests[-1].text.replace("\n", "")) == ("Short.", "GOchanged!psst")
    assert order == ["session_start", "agent_end", "session_shutdown"] and "psst" not in agent.session_file.read_text()


@pytest.mark.parametrize("fault", [lambda _: 1 / 0, lambda _: False])
async def test_a_failing_hook_is_a_warning_but_a_failing_gate_blocks(server, project, fault):
    seen = []
    server.script(Reply(calls=[call("bash", command="touch made")]))
    async with agent_on(server, on_event=seen.append) as agent:
        for name in ("before_agent_start", "before_request", "tool_call", "tool_result", "agent_end"):
            agent.on(name, fault)
        agent.subscribe(fault)
        agent.add_command("bad", lambda _: 1 / 0)
        assert (await agent.prompt("go")).text == "OK."
        with pytest.raises(PlayfiloError, match="/bad failed: ZeroDivisionError"):
            await agent.prompt("/bad")
    assert not (project / "made").exists() and len(notices(seen)) == 6


async def test_a_template_is_expanded_and_a_broken_skill_is_named(server, project):
    (project / ".pi" / "prompts").mkdir(parents=True)
    (project / ".pi" / "prompts" / "review.md").write_text("Review $1 closely.")
    (project / ".pi" / "skills" / "bad").mkdir(parents=True)
    (project / ".pi" / "skills" / "bad" / "SKILL.md").write_text("---\nname: [\n---\n")
    seen = []
    async with agent_on(server, on_event=seen.append) as agent:
        await agent.prompt("/review a.py")
    assert server.requests[-1].text == "Review a.py closely." and "SKILL.md" in notices(seen)[0]


def test_the_guide_embeds_an_agent_in_ten_lines(server, project, home):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/guides/embed.md").read_text("utf-8"), re.DOTALL)[1]
    assert len([line for line in code.splitlines() if line]) <= 10
    # Through a gateway, since Anthropic's own library takes several times longer to load.
    configure(home, f'[providers.anthropic]\napi = "openai-completions"\nbase_url = "{server.url}/v1"')
    server.script(Reply(calls=[call("stock", part="M4 bolt")]), lambda request: f"We have {request.messages[-1].text}.")
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | server.environ, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("We have 120.\n", "")


def test_every_public_name_exists():
    assert all(getattr(playfilo, name) for name in playfilo.__all__)
    assert (ROOT / "src" / "playfilo" / "py.typed").exists()


async def test_a_hooks_wrong_value_is_its_failure_not_the_runs(server, project):
    async def cancelled(_):
        raise asyncio.CancelledError

    seen = []
    async with agent_on(server, on_event=seen.append) as agent:
        agent.on("before_agent_start", lambda run: replace(run, text=None))
        agent.on("before_agent_start", cancelled)
        for wrong in ({"role": "user"}, UserMessage("bare text")):
            agent.on("before_request", lambda sent, wrong=wrong: replace(sent, messages=(wrong,)))
        await agent.prompt("go")
    assert server.requests[-1].text == "go" and len(notices(seen)) == 4


async def test_a_follow_up_from_agent_end_runs_inside_the_prompt(server, project):
    async with agent_on(server) as agent:
        agent.on("agent_end", lambda _: agent.follow_up("now test it") if len(server.requests) == 1 else None)
        await agent.prompt("write it")
    assert server.requests[-1].messages[-1].text == "now test it"


async def test_a_hook_that_would_wait_for_itself_gets_an_error(server, project):
    async def abort_and_move(_):
        await agent.abort()
        await agent.new_session()

    seen = []
    server.script(hold := Hold())
    async with agent_on(server, on_event=seen.append) as agent:
        agent.on("session_switch", lambda _: agent.prompt("hello"))
        agent.on("agent_end", abort_and_move)
        running = asyncio.create_task(agent.prompt("go"))
        await hold.reached()
        await agent.new_session()
        assert (await running).stop_reason == "aborted"
    assert ["cannot move" in notices(seen)[0], "busy" in notices(seen)[1]] == [True, True]


async def test_a_command_takes_text_on_the_next_line(server, project):
    async with agent_on(server) as agent:
        agent.add_command("echo", lambda text: text)
        assert (await agent.prompt("/echo\n\npiped")).text == "piped"
