"""The parts of the plugin that need no OpenClaw, in Node, and the commands when OpenClaw fails them."""

import json
import subprocess

import pytest

from playfilo.hosts.openclaw.install import write_plugin
from tests.support import needs
from tests.support.fake_server import Reply, call
from tests.support.running import playfilo


@pytest.fixture
def run_in_node(tmp_path):
    def run(script, python=None):
        folder = write_plugin(tmp_path / "plugin")
        if python:
            (folder / "setup.json").write_text(json.dumps({"python": str(python)}))
        imports = 'import { runChild } from "./child.js"; import { modelOf, unsupported } from "./model.js";'
        command = [needs.node(), "--input-type=module", "-e", f"{imports} console.log(JSON.stringify({script}))"]
        return json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, timeout=90).stdout)

    return run


def program(file, script):
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    return file


def test_a_result_that_is_too_large_or_thrown_is_a_tool_error(run_in_node, server, project):
    model = {"provider": "Mock", "id": "m", "api": "openai-completions", "baseUrl": f"{server.url}/v1"}
    model |= {"headers": {"Authorization": None}, "cost": {"input": 1, "output": 2}}
    tools = [{"name": name, "parameters": {"type": "object", "properties": {}}} for name in ("big", "broken")]
    turn = {"conversation": "ann", "epoch": "1", "cwd": str(project), "text": "Go.", "tools": tools}
    server.script(Reply(calls=[call("big"), call("broken")]), "A line\u2028separator.")
    handlers = """{
        transcript: () => ({ messages: [] }),
        call: ({ name }) => name === "big" ? { content: [{ text: "x".repeat(1 << 25) }] } : JSON.parse("{"),
    }"""
    ending = run_in_node(
        f"await runChild({{ ...{json.dumps(turn)}, model: modelOf({json.dumps(model)}) }}, {handlers})"
    )
    big, broken = [message.text for message in server.requests[-1].messages[2:]]
    assert ending == {"type": "end"} and "limit of 32 MB" in big and "JSON" in broken


@pytest.mark.parametrize(
    ("script", "cause"),
    [(None, "ENOENT"), ("echo No module named playfilo >&2", "No module"), ("kill -9 $$", "SIGKILL")],
)
def test_a_playfilo_that_is_missing_or_dies_fails_the_turn_with_a_way_out(run_in_node, tmp_path, script, cause):
    python = program(tmp_path / "python", script) if script else tmp_path / "gone"
    error = run_in_node("await runChild({}, {})", python)["error"]
    assert cause in error and "playfilo install openclaw" in error


def test_a_playfilo_that_will_not_stop_is_killed(run_in_node, tmp_path):
    python = program(tmp_path / "python", "exec sleep 600")
    assert run_in_node("await runChild({}, {}, AbortSignal.abort())", python) == {"aborted": True}


def test_a_route_that_we_cannot_take_is_left_to_openclaw(run_in_node):
    ours = [{}, {"api": "anthropic-messages", "preparedAuth": {"mode": "api-key"}}]
    others = [{"api": "ollama"}, {"preparedAuth": {"mode": "oauth"}}, {"request": {"proxy": {}}}]
    assert run_in_node(f"{json.dumps(ours + others)}.map((route) => !unsupported(route))") == [True] * 2 + [False] * 3


@pytest.mark.parametrize(
    ("command", "script", "code", "words"),
    [
        ("install", None, 1, "no `openclaw` on the PATH"),
        ("install", "echo Config is invalid >&2; exit 1", 1, "`openclaw plugins install` failed:\nConfig is invalid"),
        ("uninstall", "echo '[]'", 1, "Run `openclaw plugins uninstall playfilo`"),
        ("uninstall", """echo '{"plugins": [{"id": "other"}]}'""", 0, "nothing to remove"),
    ],
)
def test_the_commands_say_what_stands_in_their_way(tmp_path, home, command, script, code, words):
    if script:
        program(tmp_path / "openclaw", script)
    done = playfilo(command, "OpenClaw", env={"PATH": str(tmp_path)}, code=code)
    assert words in done.stdout + done.stderr and not home.exists()
