import json
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from playfilo import LimitReached
from playfilo.agent.batch import CURRENT_CALL
from playfilo.events import ToolProgress
from tests.support import acp, processes, rpc
from tests.support.fake_server import ANTHROPIC, Reply, Tokens, call
from tests.support.running import COMMAND, agent_on, playfilo

TIME_IS_UP_AT_THE_FIRST_OUTPUT = """
from playfilo.agent.batch import CURRENT_CALL
from playfilo.events import ToolProgress

def setup(agent):
    agent.subscribe(lambda event: isinstance(event, ToolProgress) and CURRENT_CALL.get()[0].clock.reschedule(0))
"""


def test_commands_and_jobs_end_and_the_last_record_says_why(server, project):
    calls = [
        call("bash", command="echo $$ > job; sleep 300", background=True),
        call("bash", command="echo $$ > command; echo begun; sleep 300"),
    ]
    server.script(Reply(calls=calls, usage=Tokens(1000, 10)))
    (project / "hurry.py").write_text(TIME_IS_UP_AT_THE_FIRST_OUTPUT)
    arguments = ["--mode", "json", "go", "--timeout", 900, "-e", "hurry.py", *server.args(ANTHROPIC)]
    done = playfilo(*arguments, env=server.environ, code=1)
    message = "Stopped at the time limit of 900 s. A new prompt goes on from here."
    assert done.stderr == f"playfilo: {message}\n"
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "type": "agent_settled",
        "aborted": False,
        "reason": "timeout",
        "steps": 1,
        "tokens": {"input": 1000, "output": 10, "cacheRead": 0, "cacheWrite": 0, "total": 1010},
        "cost": pytest.approx(0.00315),
        "errorMessage": message,
    }
    assert not any(psutil.pid_exists(int((project / name).read_text())) for name in ("job", "command"))
    assert "begun" in playfilo("recall", "HEAD").stdout


def test_what_hangs_before_the_run_is_stopped_too(project):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with processes.start([*COMMAND, "-p", "go", "--timeout", "0.1"], **pipes) as process:
        assert process.wait() == 1 and b"waiting for piped input" in process.stderr.read()
    (project / "slow.py").write_text("import asyncio\nasync def setup(agent):\n    await asyncio.sleep(300)\n")
    assert "before the model was asked" in playfilo("-p", "go", "-e", "slow.py", "--timeout", 0.5, code=1).stderr
    assert "above 0" in playfilo("-p", "go", "--timeout", "nan", code=2).stderr


async def test_the_time_spent_before_the_run_counts(server, project):
    (project / "ask.py").write_text(
        "def setup(agent):\n    agent.add_command('t', lambda _: agent._runtime.timed_from)"
    )
    assert time.monotonic() < float(playfilo("-p", "/t", "-e", "ask.py").stdout) < time.monotonic()
    async with agent_on(server, settings={"limits": {"seconds": 900}}, timed_from=time.monotonic() - 900) as agent:
        with pytest.raises(LimitReached, match="900 s"):
            await agent.prompt("go")
        assert agent.messages[0].text == "go"


def test_an_extension_that_blocks_is_ended_by_force(project):
    (project / "stuck.py").write_text("import time\ndef setup(agent):\n    time.sleep(300)\n")
    script = "from playfilo.cli import main; import playfilo.cli.running.timeout as t; t._GRACE = 0; main.main()"
    command = [sys.executable, "-c", script, "-p", "go", "-e", "stuck.py", "--timeout", "1"]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "time limit of 1 s" in done.stderr


async def test_rpc_and_an_editor_are_told_and_go_on(server, project):
    def hurry(agent):
        agent.subscribe(lambda event: isinstance(event, ToolProgress) and CURRENT_CALL.get()[0].clock.reschedule(0))

    options = {"settings": {"limits": {"seconds": 900}}, "extensions": [hurry]}
    server.script(*[Reply(calls=[call("bash", command="echo begun; sleep 300")]), "Done."] * 2)
    async with rpc.connected(partial(agent_on, server, **options)) as client:
        assert [(await client.prompt("go"))[-1]["reason"] for _ in range(2)] == ["timeout", "done"]
    async with acp.connected(server, **options) as editor:
        await editor.new_session(project)
        assert await editor.prompt("go") == {"stopReason": "max_turn_requests"}
        assert "time limit of 900 s" in json.dumps(editor.messages)
        assert await editor.prompt("go") == {"stopReason": "end_turn"}
