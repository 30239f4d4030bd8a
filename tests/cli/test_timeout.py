import json
import subprocess

import psutil
import pytest

from tests.support import processes
from tests.support.fake_server import ANTHROPIC, Reply, Tokens, call
from tests.support.running import COMMAND, playfilo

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
