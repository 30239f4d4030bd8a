"""Headless Chromium, and a real `playfilo web` for it to visit."""

import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.needs import need, time_for
from tests.support.processes import COMMAND, start

# Without these, Chromium calls its maker's hosts by itself.
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    time_for("a browser")
    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    program = need(next(filter(None, programs), None), "Chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser:
        yield browser


@contextmanager
def serving(*arguments, cwd=None, env=None, impatient=False):
    """Gives the printed address. The server must stop on Ctrl+C, and never have printed a traceback."""
    command = [*COMMAND, "web", *map(str, arguments)]
    with start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=cwd, env=env) as web:
        try:
            address = web.stdout.readline().strip()
            assert address, web.stderr.read()
            yield address
        finally:
            web.send_signal(signal.SIGINT)
            if impatient:
                time.sleep(0.1)  # Two signals at once would arrive as one.
                web.send_signal(signal.SIGINT)
            try:
                errors = web.communicate(timeout=60)[1]
            finally:
                web.kill()
        assert web.returncode == 130 and "Traceback" not in errors, errors
