"""Driving a real OpenClaw, with our plugin, against the fake server. It is told to contact nothing else."""

import json
import os
import secrets
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from playfilo.hosts.openclaw.install import write_plugin
from tests.support import needs

PATIENCE = 300
KEY = "openclaw-key-that-must-not-be-stored"


class OpenClaw:
    def __init__(self, server, project, node_cache, *, window=100_000):
        tools = needs.ROOT / ".tools"
        folders = [tools / "node-24" / "bin", tools / "openclaw" / "node_modules" / ".bin"]
        needs.need((folders[1] / "openclaw").exists(), "OpenClaw: run .ci/install-openclaw")
        self.folder = Path.home() / ".openclaw"
        self.folder.mkdir(mode=0o700)
        self.config_file, self.log = self.folder / "openclaw.json", self.folder / "output.log"
        self.environ = os.environ | {"PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}
        self.environ |= {"NODE_COMPILE_CACHE": str(node_cache), "DO_NOT_TRACK": "1"}
        for name in (
            "NO_AUTO_UPDATE",
            "NO_RESPAWN",
            "DISABLE_BONJOUR",
            "SKIP_CHANNELS",
            "SKIP_CRON",
            "SKIP_CANVAS_HOST",
        ):
            self.environ[f"OPENCLAW_{name}"] = "1"
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port, self.token = unused.getsockname()[1], secrets.token_hex(16)
        model = {"id": "m", "name": "m", "contextWindow": window, "maxTokens": 4000, "input": ["text", "image"]}
        provider = {"baseUrl": f"{server.url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [model]}
        self.config = {
            "models": {"providers": {"mock": provider}, "catalogRefresh": {"enabled": False}},
            "agents": {
                "defaults": {
                    "model": "mock/m",
                    "workspace": str(project),
                    "skipBootstrap": True,
                    "heartbeat": {"every": "0m"},
                }
            },
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self.port,
                "auth": {"mode": "token", "token": self.token},
                "controlUi": {"enabled": False},
                "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
            },
            "plugins": {"allow": ["llm-task"], "slots": {"memory": "none"}},
            "logging": {"file": str(self.folder / "openclaw.log")},
            "update": {"checkOnStart": False},
            "discovery": {"mdns": {"mode": "off"}},
            "browser": {"enabled": False},
        }

    def load_plugin(self, **settings):
        """Quicker than `playfilo install openclaw`."""
        self.config["plugins"] |= {
            "allow": ["playfilo"],
            "load": {"paths": [str(write_plugin(Path.home() / "plugin"))]},
            "entries": {"playfilo": {"enabled": True, "config": settings}},
        }

    def save(self):
        self.config_file.write_text(json.dumps(self.config))

    def run(self, *arguments):
        done = subprocess.run(
            ["nice", "openclaw", *arguments],
            env=self.environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextmanager
    def gateway(self):
        with self.log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(
                ["nice", "openclaw", "gateway", "run"], env=self.environ, start_new_session=True, **streams
            )
        try:
            deadline = time.monotonic() + PATIENCE
            while not self._is_ready():
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.5)
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            print(self.log.read_text())  # Pytest shows it if the test has failed.

    def call(self, method, **parameters):
        """As OpenClaw's apps do."""
        options = ["--json", "--timeout", str(PATIENCE * 1000), "--params", json.dumps(parameters)]
        return json.loads(self.run("gateway", "call", method, *options))

    def send(self, conversation, message):
        """Through the pipeline of the chat channels, which knows slash commands. It returns when the turn is over."""
        run = self.call("chat.send", sessionKey=conversation, message=message, idempotencyKey=secrets.token_hex(8))
        return self.call("agent.wait", runId=run["runId"], timeoutMs=PATIENCE * 1000)

    def post(self, conversation, content, **more):
        """Through the gateway's Chat Completions endpoint, which needs no new process."""
        body = {"model": "openclaw", "messages": [{"role": "user", "content": content}], **more}
        headers = {"authorization": f"Bearer {self.token}", "x-openclaw-session-key": conversation}
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/v1/chat/completions",
            json.dumps(body).encode(),
            headers | {"content-type": "application/json"},
        )
        return urllib.request.urlopen(request, timeout=PATIENCE)

    def ask(self, conversation, content):
        with self.post(conversation, content) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    def _is_ready(self):
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{self.port}/readyz", timeout=5):
            return True
        return False
