import asyncio
import json
import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from playfilo import events, mcp_tools, open_agent
from playfilo.extensions.mcp import offering
from playfilo.extensions.mcp.settings import ServerSettings, resolved
from playfilo.extensions.mcp.tools import tool_name
from playfilo.text import MASK
from tests.support.director import directed
from tests.support.fake_server import CHAT, GEMINI, Reply, call
from tests.support.rpc import connected
from tests.support.running import agent_on, configure, playfilo

HERE = Path(__file__).parent
PLAIN = {"command": sys.executable, "args": ["-S", str(HERE / "plain_server.py")]}
ABOUT = PLAIN | {"tools": ["about"]}
SECRET = "tok-0123456789abcdef"


def write(file, **servers):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"mcpServers": servers}))


def warnings(director):
    return [notice.text for notice in director.seen(events.Notice)]


def offered(agent):
    return [name for name in agent._runtime.tools if name.startswith("mcp__")]


async def use(director, name, **arguments):
    await director.prompt([director.call(name, **arguments)])
    return director.seen(events.ToolEnd)[-1].result


def is_running(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


async def test_a_server_gets_its_settings_and_its_secrets_stay_out_of_the_store(project, home, capfd):
    env = {"API_TOKEN": "${MINE}", "PLACE": "${UNSET:-an ordinary value}", "PORT": 80}
    write(home / "mcp.json", plain=ABOUT | {"env": env, "args": [*PLAIN["args"], "~/x"], "autoApprove": []})
    environ = {**os.environ, "MINE": SECRET, "OPENAI_API_KEY": "not-for-servers"}
    async with directed(extensions=[mcp_tools], environ=environ) as director:
        facts = json.loads((await use(director, "mcp__plain__about")).text)
        assert MASK in director.last_message and "an ordinary value" in director.last_message
        assert (await director.agent.prompt("/mcp")).text == "plain: about"
    assert (facts["cwd"], facts["args"], facts["env"]["PORT"]) == (str(project), [f"{Path.home()}/x"], "80")
    assert "OPENAI_API_KEY" not in facts["env"] and not is_running(facts["pid"])
    assert not [file for file in home.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]
    assert (warnings(director), capfd.readouterr()) == ([], ("", ""))


def test_secrets_are_told_from_other_values(project):
    env = {
        "API_KEY_PROD": "s1",
        "GITHUB_PAT": "s2",
        "DATABASE": "postgres://me:s3@db/x",
        "X": "${SLACK_TOKEN}",
        "HEADERS": '{"Authorization": "Bearer s5"}',
        "KEY_FILE": str(project),
        "AUTH_URL": "https://id.example",
        "GIT_AUTHOR": "Ada",
        "KEYCLOAK": "realm",
        "PATH": "/nowhere",
    }
    server = ServerSettings("run", ("--apiKey", "s6", "--token=s7", "--mode", "fast", "a?b=c&key=s8"), env)
    assert resolved(server, {"SLACK_TOKEN": "s4"}, project)[1] == {f"s{number}" for number in range(1, 9)}


async def test_a_misbehaving_server_costs_a_tool_error(project, home):
    write(home / "mcp.json", plain=PLAIN | {"env": {"API_TOKEN": SECRET}}, slow=PLAIN | {"timeout": 0.1})
    async with directed(extensions=[mcp_tools]) as director:
        assert "'$filter'" in warnings(director)[0]
        assert "bad_schema of the MCP server plain: its schema is not valid" in warnings(director)[1]
        hung = await use(director, "mcp__slow__hang")
        assert hung.is_error and "timeout = 0.1" in hung.text
        assert "refused the call. Not here." in (await use(director, "mcp__plain__refuse")).text

        huge = await use(director, "mcp__plain__huge")
        assert len(huge.text) < 60_000 and Path(huge.details["fullOutputPath"]).stat().st_size == 13 * 400_000
        mixed = await use(director, "mcp__plain__mixed")
        assert mixed.is_error and mixed.content[1].mime_type == "image/png" and len(mixed.content) == 2
        assert mixed.text == "[Left out: an image that is damaged or too large]\n[Resource file:///a]\ninside"

        first = json.loads((await use(director, "mcp__plain__about")).text)["pid"]
        lost = await use(director, "mcp__plain__die")
        assert lost.is_error and "was lost" in lost.text and SECRET not in lost.text
        second = json.loads((await use(director, "mcp__plain__about")).text)["pid"]
        assert first != second

        started = asyncio.Event()
        director.agent.subscribe(lambda event: isinstance(event, events.ToolStart) and started.set())
        waiting = asyncio.create_task(use(director, "mcp__plain__hang"))
        await started.wait()
        await director.agent.abort()
        assert "Aborted" in (await waiting).text
        assert json.loads((await use(director, "mcp__plain__about")).text)["pid"] == second


async def test_a_server_that_does_not_start_costs_a_warning(project, home):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        bad = {
            "missing": ({"command": "no-such-program"}, "no-such-program: No such file"),
            "crashes": ({"command": "sh", "args": ["-c", "echo no licence >&2"]}, "ends with:\nno licence"),
            "mute": (PLAIN | {"args": [*PLAIN["args"], "mute"], "start_timeout": 0.2}, "start_timeout = 0.2"),
            "down": ({"url": f"http://127.0.0.1:{unheard.getsockname()[1]}/mcp"}, "did not start"),
            "unset": ({"command": "${NOWHERE}"}, "variable NOWHERE"),
            "old": ({"type": "sse"}, "must be stdio or http"),
            "typed": ({"command": ["a", "b"]}, "command must be text"),
            "empty": (None, "either a command or a url"),
        }
        write(home / "mcp.json", **{name: entry for name, (entry, _) in bad.items()}, off=PLAIN | {"disabled": True})
        configure(home, f"[mcp.servers.good]\ncommand = '{sys.executable}'\nargs = {PLAIN['args']}\ntools = ['ab*']")
        async with directed(extensions=[mcp_tools]) as director:
            assert not (await use(director, "mcp__good__about")).is_error
            assert offered(director.agent) == ["mcp__good__about"]
    assert len(warnings(director)) == len(bad)
    for name, (_, cause) in bad.items():
        assert any(name in warning and cause in warning for warning in warnings(director)), warnings(director)


async def test_awkward_names_and_schemas_reach_a_provider_in_a_form_it_takes(project, home, server, monkeypatch):
    monkeypatch.setattr(offering, "MAX_TOOLS", 2)
    write(home / "mcp.json", plain=PLAIN | {"tools": ["odd*", "about"]}, more=ABOUT)
    odd = tool_name("plain", "odd.name/" + "x" * 70)
    assert len(odd) == 64 and odd != tool_name("plain", "odd.name." + "x" * 70)
    for protocol in CHAT, GEMINI:  # Gemini's schemas are rewritten on the way.
        server.script(Reply(calls=[call(odd, a=1)]))
        async with agent_on(server, protocol, extensions=[mcp_tools], persist=False) as agent:
            await agent.prompt("Go")
        assert server.requests[-1].tools[-2:] == ["mcp__plain__about", odd]
        assert "pid" in server.requests[-1].messages[-1].text
        assert '"required": ["a"]' not in json.dumps(server.requests[-1].body)


async def test_streamable_http(project, home):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        url, descriptor = f"http://127.0.0.1:{listening.getsockname()[1]}/mcp", listening.fileno()
        process = subprocess.Popen(
            [sys.executable, HERE / "http_server.py", str(descriptor), SECRET], pass_fds=[descriptor]
        )
    try:
        headers = {"Authorization": f"Bearer {SECRET}"}
        write(home / "mcp.json", sums={"type": "http", "url": url, "headers": headers}, tokenless={"url": url})
        async with directed(extensions=[mcp_tools]) as director:
            assert (await use(director, "mcp__sums__add", a=2, b=3)).text == "5"
            assert not director.agent._runtime.tools["mcp__sums__add"].writes
            assert SECRET in director.agent._runtime.services.redactor.keys
            (warning,) = warnings(director)
            assert "tokenless did not start. HTTP 401" in warning
            process.kill()
            process.wait()
            assert "was lost" in (await use(director, "mcp__sums__add", a=2, b=3)).text
            assert "did not start" in (await use(director, "mcp__sums__add", a=2, b=3)).text
    finally:
        process.kill()
        process.wait()


async def test_a_projects_servers_start_only_once_allowed(project, home, tmp_path):
    questions = []

    async def starts(answer, folder=project, **options):
        async def ask(question, choices):
            questions.append(question)
            return answer

        (folder / "started").unlink(missing_ok=True)
        async with open_agent(cwd=folder, ask=ask, extensions=[partial(mcp_tools, **options)]) as agent:
            assert bool(offered(agent)) == (folder / "started").exists()
            return bool(offered(agent)), len(questions)

    write(file := project / ".mcp.json", plain=ABOUT | {"env": {"A": "${HOME}\nhidden"}})
    assert await starts(None) == (False, 1)
    assert "'A=${HOME}\\nhidden'" in questions[0] and "plain_server.py" in questions[0]
    assert await starts(None, allow_project=True) == (True, 1)
    assert await starts("Not now") == (False, 2)
    assert await starts("Allow") == (True, 3)
    file.write_text("\ufeff" + json.dumps(json.loads(file.read_text()), indent=2), newline="\r\n")
    assert await starts(None) == (True, 3)

    (other := tmp_path / "other").mkdir()
    (other / ".mcp.json").write_bytes(file.read_bytes())
    assert await starts(None, other) == (False, 4)
    write(file, plain=ABOUT | {"env": {"A": "changed"}})
    assert await starts("Deny") == (False, 5)
    assert await starts("Allow") == (False, 5)


async def test_in_the_background_nothing_waits_for_a_question_or_a_hung_server(project, home, server):
    write(home / "mcp.json", mine=ABOUT)
    write(project / ".mcp.json", theirs=ABOUT, mine={"command": "an-impostor"})
    opener = partial(agent_on, server, extensions=[partial(mcp_tools, background=True)])
    async with connected(opener) as client:
        question = await client.until("extension_ui_request", method="select")
        await client.prompt("Before")
        assert [name for name in server.requests[-1].tools if "mcp" in name] == ["mcp__mine__about"]
        client.send("extension_ui_response", id=question["id"], value="Allow")
        await client.prompt("After")
        assert server.requests[-1].tools[-2:] == ["mcp__mine__about", "mcp__theirs__about"]

    (project / ".mcp.json").unlink()
    (started := project / "started").unlink()
    write(home / "mcp.json", mute=PLAIN | {"args": [*PLAIN["args"], "mute"], "start_timeout": 600})
    async with connected(opener) as client:
        waiting = client.send("prompt", message="Held up")
        while not (started.exists() and started.read_text()):
            await asyncio.sleep(0.01)
        client.send("abort")
        assert "aborted" in (await client.until("response", id=waiting))["error"]
    assert not is_running(started.read_text())


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"{,}", "line 1"), (b'{"servers": {}}', "mcpServers"), ("{}".encode("utf-16"), "UTF-8"), (b"[" * 9999, "nested")],
    ids=["syntax", "shape", "encoding", "nesting"],
)
async def test_a_bad_file_is_named(project, content, cause):
    (project / ".mcp.json").write_bytes(content)
    async with directed(extensions=[mcp_tools]) as director:
        (warning,) = warnings(director)
    assert ".mcp.json" in warning and cause in warning


def test_without_servers_the_command_says_where_to_add_one(project, home):
    assert f"There is no MCP server. Add one to {home / 'mcp.json'}" in playfilo("-p", "/mcp").stdout


async def test_without_servers_a_skill_keeps_the_commands_name(project):
    (project / ".pi/skills").mkdir(parents=True)
    (project / ".pi/skills/mcp.md").write_text("---\ndescription: Writes a server\n---\nSteps.")
    async with open_agent(extensions=[mcp_tools]) as agent:
        assert [command.name for command in agent.commands] == ["skill:mcp"]


def test_the_command_line_imports_the_sdk_only_for_a_server_that_may_start(project):
    (project / "probe.py").write_text(
        "import sys\n"
        "def setup(agent):\n"
        "    agent.add_command('probe', lambda _: ('mcp' in sys.modules, list(agent._runtime.tools)[-1]))"
    )
    write(project / ".mcp.json", plain=PLAIN | {"tools": ["about", "die"]})
    unasked = playfilo("-p", "-e", "probe.py", "/probe")
    assert unasked.stdout.startswith("(False,") and "--allow-project-mcp" in unasked.stderr
    assert (
        playfilo("-p", "-e", "probe.py", "--allow-project-mcp", "--tools", "read", "/probe").stdout
        == "(False, 'read')\n"
    )
    chosen = playfilo("-p", "-e", "probe.py", "--allow-project-mcp", "--tools", "mcp__plain__about", "/probe")
    assert (chosen.stdout, chosen.stderr) == ("(True, 'mcp__plain__about')\n", "")
