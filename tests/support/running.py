"""Running Playfilo as a user or a host program does."""

import os
import subprocess

from playfilo import open_agent
from tests.support.fake_server import CHAT
from tests.support.processes import COMMAND, start


def playfilo(*arguments, stdin="", env=None, code=0, cwd=None):
    """A real process, in the scratch environment. It must exit with `code`, and never with a traceback."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start([*COMMAND, *arguments], env={**os.environ, **(env or {})}, cwd=cwd, text=True, **pipes) as process:
        try:
            output = process.communicate(stdin)
        finally:
            process.kill()
    done = subprocess.CompletedProcess(process.args, process.returncode, *output)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done


def agent_on(server, protocol=CHAT, **options):
    return open_agent(**server.options(protocol) | {"environ": {**os.environ, **server.environ}} | options)


def configure(home, text):
    home.mkdir(mode=0o700, exist_ok=True)
    (home / "config.toml").write_text(text)
