"""Modes, questions, rules and jobs, through an agent."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from playfilo import PlayfiloError, events, mcp_tools
from playfilo.types import PERMISSION_MODES, PermissionAnswer
from tests.support.director import directed
from tests.support.fake_server import Reply, call
from tests.support.needs import ROOT, bubblewrap
from tests.support.running import agent_on, configure, playfilo
from tests.support.toolbox import SECRET


class User:
    def __init__(self, *answers):
        self.answers, self.asked = [*answers], []

    async def __call__(self, request):
        self.asked.append(request)
        return PermissionAnswer(*self.answers.pop(0).split(": "))


async def use(director, name, **arguments):
    await director.prompt([director.call(name, **arguments)])
    return director.seen(events.ToolEnd)[-1].result


async def test_ask_shows_each_edit_and_takes_once_no_or_always(project, home):
    user = User("no: Call it b.", "once", "always")
    async with directed(permissions="ask", approve=user) as director:
        refused = await use(director, "write", path="a", content="one\n")
        assert refused.is_error and "Call it b." in refused.text and not (project / "a").exists()
        await use(director, "write", path="b", content="one\n")
        assert (await use(director, "edit", path="b", oldText="absent", newText="x")).is_error
        assert (await use(director, "read", path="b")).text == "one\n"
        await use(director, "edit", path="b", oldText="one", newText="two")
    assert [(request.subject, request.diff[-10:]) for request in user.asked[2:]] == [(f"{project}/b", "-one\n+two\n")]
    async with directed(permissions="ask") as director:
        assert not (await use(director, "write", path="c", content="")).is_error
        assert "nobody can be asked" in (await use(director, "write", path=".envrc", content="")).text
    (other := project.parent / "other").mkdir()
    async with directed(permissions="ask", cwd=other) as director:
        assert (await use(director, "write", path="c", content="")).is_error
    assert sorted(path.name for path in project.iterdir()) == ["b", "c"]


async def test_the_sandbox_asks_only_for_more(project):
    bubblewrap()
    user, outside = User("always", "no", "once"), project.parent / "outside"
    async with directed(permissions="sandbox", approve=user) as director:
        await use(director, "write", path="a", content="one")
        assert "sandbox may be why" in (await use(director, "bash", command="cp a b; cp a ../outside")).text
        assert (project / "b").exists() and not outside.exists() and not user.asked
        for command in ["cp a ../outside", "cp a ../outside", "cp a ../outside; rm a"]:
            await use(director, "bash", command=command, outside_sandbox=True, reason="It is next door.")
        assert outside.read_text() == (project / "a").read_text() == "one"
        (project / "link").symlink_to(outside)
        await use(director, "write", path="link", content="two")
    assert [request.reason or request.subject for request in user.asked] == [*["It is next door."] * 2, str(outside)]
    assert outside.read_text() == "two"


async def test_the_sandbox_shows_its_own_long_output_and_neither_store_nor_keys(project, home):
    bubblewrap()
    environ, store = {**os.environ, "OPENAI_API_KEY": SECRET}, project.parent / "elsewhere.db"
    async with directed() as director:
        others = (await use(director, "bash", command="seq 3000")).details["fullOutputPath"]
    async with directed(permissions="sandbox", environ=environ, store=store) as director:
        own = (await use(director, "bash", command="seq 3000")).details["fullOutputPath"]
        assert (await use(director, "bash", command=f"head -1 {own}; echo ${{OPENAI_API_KEY-no}}")).text == "1\nno\n"
        assert (await use(director, "read", path=own, limit=1)).text.startswith("1\n")
        for path in (others, store):
            assert (await use(director, "bash", command=f"head -c 1 {path}")).is_error
            assert "is hidden" in (await use(director, "read", path=str(path))).text


async def test_read_only_changes_nothing_and_the_model_is_told(project):
    bubblewrap()
    async with directed(approve=User()) as director:
        before = await director.prompt()
        await director.shell("echo one > a")
        director.agent.set_permissions("Read-Only")
        assert (await use(director, "bash", command="cat a")).text == "one\n"
        assert (await use(director, "bash", command="rm a")).is_error
        assert "read-only" in (await use(director, "bash", command="rm a", outside_sandbox=True)).text
        assert "read-only" in (await use(director, "write", path="a", content="")).text
        assert "read-only" in await director.jump(before, "restore")
        director.agent.set_permissions("full")
        await director.prompt()
        notes = [message.text[:32] for message in director.agent.messages if message.text.startswith("[This session")]
    assert notes == ["[This session is now read-only: ", "[This session is no longer read-"]
    assert (project / "a").read_text() == "one\n"


async def test_the_system_prompt_and_the_tools_are_the_same_in_every_mode(project, server):
    bubblewrap()
    async with agent_on(server) as agent:
        for mode in PERMISSION_MODES:
            agent.set_permissions(mode)
            await agent.prompt("Go")
    assert len({(request.system, json.dumps(request.body["tools"])) for request in server.requests}) == 1


async def test_deny_wins_in_full_also_through_a_link_and_a_jump(project, home):
    configure(home, '[permissions]\ndeny = ["bash(touch *)", "read(.env)"]\nallow = ["bash"]')
    (project / ".env").write_text("private")
    (project / "link").symlink_to(".env")
    async with directed() as director:
        start = await director.prompt()
        assert "bash(touch *) forbids" in (await use(director, "bash", command="ls && touch a")).text
        assert "read(.env) forbids" in (await use(director, "read", path="link")).text
        jump = await use(director, "tobe", target_node_hash=start, carryover_message="A note.", keep=[".env"])
        assert "read(.env) forbids" in jump.text
    assert not (project / "a").exists()


async def test_mcp_tools_are_asked_about_and_fall_under_rules(project, home):
    configure(home, '[permissions]\nmode = "ask"\ndeny = ["mcp__plain__d*"]')
    server = {"command": sys.executable, "args": ["-S", str(ROOT / "tests/extensions/mcp/plain_server.py")]}
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {"plain": server}}))
    async with directed(extensions=[mcp_tools], approve=(user := User("always"))) as director:
        assert "forbids" in (await use(director, "mcp__plain__die")).text
        assert not any([(await use(director, "mcp__plain__about")).is_error for _ in range(2)])
    assert [request.rules for request in user.asked] == [("mcp__plain__about",)]


async def test_questions_come_one_at_a_time_and_quote_no_hidden_file(project):
    (Path.home() / ".netrc").write_text("password hunter2")
    async with directed(permissions="ask", approve=(user := User("no", "always"))) as director:
        assert "hunter2" not in (await use(director, "edit", path="~/.netrc", oldText="password x", newText="")).text
        await director.prompt([director.call("read", path="~/.netrc") for _ in range(3)])
    assert len(user.asked) == 2 and director.last_message.startswith("password")


async def test_a_command_with_a_key_is_never_saved_as_a_rule(project, home):
    environ = {**os.environ, "OPENAI_API_KEY": SECRET}
    async with directed(permissions="ask", approve=User("always"), environ=environ) as director:
        director.agent.on("tool_call", lambda call: replace(call, arguments={"command": f"true {SECRET}"}))
        assert not (await use(director, "bash", command="true")).is_error
        assert not director.agent.permission_rules.answered


async def test_without_bubblewrap(project, home):
    (programs := project.parent / "bin").mkdir()
    (programs / "git").symlink_to(subprocess.check_output(["which", "git"], text=True).strip())
    environ = {**os.environ, "PATH": str(programs)}
    async with directed(permissions="auto", environ=environ) as director:
        assert director.agent.permissions == "ask" and "Install bubblewrap" in director.seen(events.Notice)[0].text
        director.agent.set_permissions("read-only")
        assert "no command can run" in (await use(director, "bash", command="true")).text
    configure(home, '[permissions]\nmode = "sandbox"')
    for wanted in ("sandbox", "auto", None):
        with pytest.raises(PlayfiloError, match="Install bubblewrap"):
            async with directed(permissions=wanted, environ=environ):
                pass


def test_the_flag_beats_the_setting_and_a_bad_rule_names_its_file(project, server, home):
    configure(home, '[permissions]\nmode = "full"')
    server.script(Reply(calls=[call("bash", command="touch a")]))
    playfilo(*server.args(), "-p", "--permissions", "ask", "Go", env=server.environ)
    assert "nobody can be asked" in server.requests[-1].text and not (project / "a").exists()
    configure(home, '[permissions]\ndeny = ["git push"]')
    assert "config.toml: 'git push' is not a rule" in playfilo(*server.args(), "-p", "Go", code=1).stderr


async def test_a_job_survives_a_jump_and_the_model_hears_of_its_end(project):
    async with directed() as director:
        agent, start = director.agent, await director.prompt()
        await use(director, "bash", command="until [ -e go ]; do sleep 0.01; done; echo finished", background=True)
        await director.jump(start, "keep")
        assert agent.jobs[0].running
        (project / "go").touch()
        while not director.seen(events.JobEnded):
            await asyncio.sleep(0.01)
        await director.prompt()
        await director.prompt()
        (news,) = [message.text for message in agent.messages if "ended with exit code 0" in message.text]
        assert news.endswith("\nfinished")


async def test_closing_ends_the_jobs_and_names_what_else_is_left(project):
    async with directed() as director:
        await use(director, "bash", command="sleep 305", background=True)
        pid = int((await use(director, "bash", command="sleep 306 > /dev/null 2>&1 & echo $!; sleep 0.1")).text)
    os.kill(pid, signal.SIGKILL)
    assert [notice.text for notice in director.seen(events.Notice)] == [
        f"Commands have left processes running: {pid} (sleep 306)"
    ]
