"""Running `playfilo rewind --files` with a signal at a chosen moment."""

import subprocess
import sys

_PROGRAM = """
import itertools, os, runpy, sys
from playfilo.workspace import restore

number, at_write, writes, put = int(sys.argv.pop()), int(sys.argv.pop()), itertools.count(1), restore._put

def put_then_signal(*arguments):
    put(*arguments)
    if next(writes) == at_write:
        os.killpg(0, number)  # As a terminal does, to the children too.

restore._put = put_then_signal
runpy.run_module("playfilo", run_name="__main__")
"""


def rewind_interrupted(node, number, at_write, *options):
    """The exit code and the output. The signal comes after the given file, counted from 1, in a group of its own."""
    command = [sys.executable, "-c", _PROGRAM, "rewind", node, "--files", *options, str(at_write), str(int(number))]
    done = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
    assert not done.stderr
    return done.returncode, done.stdout
