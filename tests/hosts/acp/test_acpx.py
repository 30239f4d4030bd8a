"""The real command, driven by a client that others wrote."""

import json
import os
import shlex
import subprocess

import pytest

from tests.support.acp import PACKAGES, check
from tests.support.fake_server import Reply, call
from tests.support.needs import need, node
from tests.support.processes import COMMAND


@pytest.fixture
def acpx(server, project):
    env = {**os.environ, **server.environ, "PATH": f"{node().parent}:{os.environ['PATH']}"}
    need((program := PACKAGES / ".bin" / "acpx").exists(), "acpx: run .ci/install-acpx")
    agent = shlex.join([*COMMAND, "acp", *server.args(), "--permissions", "ask"])

    def run(*words):
        command = [program, "--agent", agent, "--format", "json", "--ttl", "1", "--approve-all", *words]
        done = subprocess.run(command, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def test_acpx_reads_edits_and_answers_the_question(acpx, server, project):
    (project / "a.txt").write_text("one\n")
    edit = call("edit", path="a.txt", edits=[{"oldText": "one", "newText": "two"}])
    server.script(Reply(calls=[call("read", path="a.txt")]), Reply(thinking="Hm.", calls=[edit]), "Changed it.")
    messages = acpx("exec", "Change a.txt.")
    assert (project / "a.txt").read_text() == "two\n"
    assert messages[-1]["result"]["stopReason"] == "end_turn"
    ours = [each for each in messages if each.get("method", "").startswith(("session/u", "session/req", "fs/"))]
    assert {each["method"] for each in ours} == {"session/update", "session/request_permission", "fs/read_text_file"}
    for message in ours:
        check(message)
