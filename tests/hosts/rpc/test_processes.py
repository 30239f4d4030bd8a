import json
import os
import re
import signal
import subprocess
from pathlib import Path

from playfilo.hosts.rpc.server import COMMANDS
from tests.support.fake_server import Reply, call
from tests.support.needs import ROOT, node, pi_package
from tests.support.rpc import kinds
from tests.support.running import COMMAND, playfilo

NOISY = """
import atexit, os, subprocess
print("noise at import")
atexit.register(print, "noise at exit")
def setup(agent):
    subprocess.run("echo noise from a child; cat", shell=True)
    agent.add_command("noise", lambda text: os.write(1, b"noise in a command") and "x" * 1_000_000)
"""
FAILING_MODEL = """
from playfilo.llm.scripted import ScriptedModel
def setup(agent):
    agent._runtime.chosen_model = ScriptedModel([])
"""


def test_pis_own_client_drives_a_prompt_a_steer_and_a_switch(server, project):
    client = pi_package("1.10.0") / "dist/modes/rpc/rpc-client.js"
    shim = re.search(r"```js\n(.*?)```", (ROOT / "docs/rpc.md").read_text(), re.DOTALL)[1]
    (project / "shim.mjs").write_text(shim)
    server.script(Reply(calls=[call("bash", command="until [ -e steered ]; do sleep 0.02; done; echo waited")]))
    server.script("Turned left.", "Hello there.", "Welcome back.")
    path = os.pathsep.join([str(node().parent), str(Path(COMMAND[0]).parent), os.environ["PATH"]])
    done = subprocess.run(
        [node(), Path(__file__).with_name("drive.mjs"), client, "shim.mjs", "--base-url", f"{server.url}/v1"],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == {
        "dispositions": ["started", "queued"],
        "streamedText": "Turned left.",
        "elsewhere": ["Elsewhere", "Hello there."],
        "cancelled": False,
        "isBack": True,
        "messages": ["Wait for me", "(call)", "waited\n", "Turn left", "Turned left.", "Back again", "Welcome back."],
    }
    assert "Turn left" in server.requests[-1].text and "Elsewhere" not in server.requests[-1].text


def test_every_command_of_pis_is_served_and_documented():
    source = (pi_package("1.10.0") / "dist/modes/rpc/rpc-mode.js").read_text()
    ours = {"rewind", "diff", "label", "set_permissions", "get_jobs", "stop_job", "send_to_background", "btw", "adopt"}
    assert COMMANDS.keys() ^ set(re.findall(r'case "(\w+)":', source)) == ours
    assert [name for name in COMMANDS if f"`{name}`" not in (ROOT / "docs/rpc.md").read_text()] == []


def test_json_mode_prints_only_events_and_fails_as_print_mode_does(project):
    (project / "noisy.py").write_text(NOISY)
    (project / "failing.py").write_text(FAILING_MODEL)
    done = playfilo("--mode", "json", "-e", "noisy.py", "-e", "failing.py", "Go", code=1)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert (records[0]["type"], records[0]["version"], records[0]["cwd"]) == ("session", 3, str(project))
    assert kinds(records)[-4:] == ["message_end", "turn_end", "agent_end", "agent_settled"]
    assert f"playfilo: {records[-2]['errorMessage']}" in done.stderr and done.stderr.count("noise") == 3


def test_rpc_mode_keeps_its_pipes_to_itself_and_a_stalled_reader_cannot_hold_it(project):
    (project / "noisy.py").write_text(NOISY)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "--mode", "rpc", "--no-session", "-e", "noisy.py"], **pipes) as process:
        process.stdin.write(b'{"type": "get_messages"}\n{"type": "prompt", "message": "/noise"}\n')
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["data"] == {"messages": []}
        assert process.stdout.read(31) == b'{"type":"extension_ui_request",'
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
        assert process.stderr.read() == b"noise at import\nnoise from a child\nnoise in a commandnoise at exit\n"
