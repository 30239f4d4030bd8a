"""In a new interpreter. Other tests fork one that has imported everything, which would hide a circle of imports."""

import subprocess
import sys
from contextlib import closing

import pytest

from playfilo.cli.commands import COMMANDS
from tests.support.needs import time_for
from tests.support.terminal import Terminal, ctrl

COLD = [sys.executable, "-P", "-m", "playfilo"]
ONE_PER_MODULE = {module: name for name, (module, _) in COMMANDS.items()}.values()


@pytest.fixture(autouse=True)
def _slow():
    time_for("a new interpreter")


def printed(*arguments):
    done = subprocess.run([*COLD, *arguments], input="", capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ONE_PER_MODULE)
def test_each_command_starts(name):
    assert printed(name, "--help").startswith(f"Usage: playfilo {name}")


def test_a_prompt_is_answered(server, project):
    assert printed("-p", "hi", *server.args()) == "OK.\n"


def test_the_terminal_app_takes_a_prompt_while_it_imports_the_provider(server, project):
    with closing(Terminal([*COLD, *server.args()])) as app:
        app.sees("% of")
        app.submit("hi", then="OK.")
        app.press(ctrl("d"))
        app.ends()
