"""Starting a process. Playfilo's own command starts as a fork of `fork_server.py`, which saves its imports.

A fork is a real process, with its own environment, folder, streams, signals, terminal and exit code. To test start-up
or imports, give `COMMAND` to `subprocess` instead.
"""

import atexit
import fcntl
import json
import os
import select
import socket
import subprocess
import sys
import termios
from functools import cache
from pathlib import Path

COMMAND = [sys.executable, "-m", "playfilo"]

_LOCALE = {"LANG": "C.UTF-8"}


def start(command, *, terminal=False, env=None, **options):
    """As `subprocess.Popen`. With `terminal`, the process leads a session whose terminal is its standard input."""
    command, env = [str(word) for word in command], os.environ if env is None else env
    if terminal:
        options["start_new_session"] = True
    # An interpreter reads these only as it starts.
    at_start = {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_"))}
    if command[: len(COMMAND)] == COMMAND and at_start == _LOCALE and options.keys() <= _Fork.OPTIONS:
        return _Fork(command, env, terminal, **options)
    if terminal:
        options["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    return subprocess.Popen(command, env=env, **options)


class _Fork(subprocess.Popen):
    """Popen makes the pipes and talks over them. Only starting and waiting differ."""

    OPTIONS = frozenset({"stdin", "stdout", "stderr", "text", "cwd", "start_new_session"})

    def __init__(self, command, env, terminal, cwd=None, start_new_session=False, **streams):
        os.umask(umask := os.umask(0o077))
        self._order = {
            "arguments": command[len(COMMAND) :],
            "env": {name: os.fspath(value) for name, value in env.items()},
            "cwd": str(Path(cwd or ".").resolve(strict=True)),
            "umask": umask,
            "new_session": start_new_session,
            "terminal": terminal,
        }
        super().__init__(command, **streams)

    def _execute_child(self, *arguments):
        pipes = stdin, _, _, stdout, _, stderr = arguments[10:16]
        streams = [number if given == -1 else given for number, given in enumerate((stdin, stdout, stderr))]
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                socket.send_fds(_fork_server(), [b"."], [theirs.fileno(), *streams])
            self._close_pipe_fds(*pipes)
            ours.sendall(json.dumps(self._order).encode() + b"\n")
            self._reports = ours.makefile("rb", buffering=0)
        self.pid = int(self._reports.readline())

    def poll(self):
        return self._ended_within(0)

    def wait(self, timeout=None):
        if self._ended_within(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _ended_within(self, seconds):
        if self.returncode is None and select.select([self._reports], [], [], seconds)[0]:
            with self._reports:
                self.returncode = int(self._reports.readline())
        return self.returncode


@cache
def _fork_server():
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(theirs.fileno())]
        env = _LOCALE | {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        server = subprocess.Popen(command, env=env, cwd="/", stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
    atexit.register(lambda: (ours.close(), server.wait()))
    return ours
