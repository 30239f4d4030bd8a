"""A program that imports Playfilo once, then runs `python -m playfilo` in a fork of itself whenever it is asked to.

`processes.py` is its client. Each order brings a connection and three standard streams. The connection carries one line
of JSON in, and two numbers out: the process id, then the exit code.
"""

import fcntl
import gc
import json
import os
import pkgutil
import runpy
import socket
import sys
import termios
import time
from contextlib import suppress
from importlib import import_module

import playfilo

# Few processes use these, and their libraries take seconds to import.
_LEFT_OUT = ("__main__", "anthropic", "gemini", "mcp", "postgres")


def import_everything():
    gc.disable()
    for module in pkgutil.walk_packages(playfilo.__path__, "playfilo.", onerror=lambda name: None):
        if not any(word in module.name for word in _LEFT_OUT):
            with suppress(Exception):  # The fork that needs the module fails in its own test.
                import_module(module.name)
    gc.freeze()
    gc.enable()


def serve(orders):
    """Returns only in a fork, which is then ready to run the command."""
    while descriptors := socket.recv_fds(orders, 1, 4)[1]:
        if os.fork() == 0:
            orders.close()
            return fork_and_report(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def fork_and_report(connection, *streams):
    with socket.socket(fileno=connection) as client, client.makefile("rb") as lines:
        order = json.loads(lines.readline())
        if (child := os.fork()) == 0:
            return become(streams, **order)
        try:
            client.sendall(b"%d\n" % child)
            for stream in streams:
                os.close(stream)
            client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        finally:
            os._exit(0)


def become(streams, arguments, env, cwd, umask, new_session, terminal):
    """What `exec` and the start of an interpreter would have set up."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if new_session:
        os.setsid()
    if terminal:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    os.chdir(cwd)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv[1:] = arguments
    sys.path.insert(0, cwd)
    sys.stdin = sys.__stdin__ = reopened(sys.stdin, "r")
    sys.stdout = sys.__stdout__ = reopened(sys.stdout, "w")
    sys.stderr = sys.__stderr__ = reopened(sys.stderr, "w", buffering=1)


def reopened(old, mode, **options):
    return open(old.fileno(), mode, encoding=old.encoding, errors=old.errors, newline="\n", closefd=False, **options)


if __name__ == "__main__":
    import_everything()
    serve(socket.socket(fileno=int(sys.argv[1])))
    runpy.run_module("playfilo", run_name="__main__", alter_sys=True)
