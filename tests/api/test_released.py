import os
import subprocess
import sys
from pathlib import Path

from tests.support.fake_server import CHAT, Failure, Hold, Reply, call


def test_a_program_written_against_the_release_runs_unchanged(server, project):
    """`PLAYFILO_TEST_RELEASE=CHECKOUT/src` runs it on the release itself, to show that it is such a program."""
    four = [
        call("stock", part="bolt"),
        call("stock", part="none"),
        call("echo", text="quiet"),
        call("bash", command="ls"),
    ]
    server.script(
        *(Failure.overloaded(), Reply(calls=four), "Used."),
        *(Reply(calls=[call("write", path="a.txt", content="a")]), "Written."),
        *(Reply(calls=[call("tobe", target_node_hash="written", carryover_message="A note")]), "Jumped."),
        *("First.", "Second.", Failure.bad_key(), Hold()),
        Reply(calls=[call("stock", part="bolt")]),
    )
    options, program = server.options(CHAT), Path(__file__).with_name("released_program.py")
    release = {"PYTHONPATH": source} if (source := os.environ.get("PLAYFILO_TEST_RELEASE")) else {}
    command = [sys.executable, program, options["base_url"], options["model"]]
    done = subprocess.run(command, env=os.environ | server.environ | release, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("All as documented.\n", "")
