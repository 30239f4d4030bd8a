"""Driving a real Pi, with our extension installed, against the fake server."""

import json
import os
import queue
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from playfilo.config import load_config
from playfilo.formats.read import read_source
from playfilo.history.notes import OPENING
from playfilo.hosts.pi import extension
from playfilo.store import graph, sessions
from playfilo.store.opening import memory_store, open_store
from playfilo.transfer.export import jsonl
from playfilo.transfer.ingest import ingest
from tests.support import needs
from tests.support.fake_server import Reply, call
from tests.support.whole import problems

RELEASES = ("0.58.4", "0.61.1", "1.10.0")
PATIENCE = 90
KEY = "pi-key-that-must-not-be-stored"


class Pi:
    def __init__(self, release, server, project, run_folder, node_cache):
        self.release, self.server, self.project = release, server, project
        self.package = needs.pi_package(release)
        self.folder = Path.home() / "agent"
        self.file = Path.home() / "session.jsonl"
        self.environ = os.environ | {"PI_CODING_AGENT_DIR": str(self.folder), "PI_OFFLINE": "1"}
        self.environ |= {"PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0", "NODE_COMPILE_CACHE": str(node_cache)}
        self.extension = extension.extension_file(self.environ)
        self.extension.parent.mkdir(parents=True)
        # Pi compiles a file once for each place that it is in.
        extension.install(installed := run_folder / "playfilo.js")
        self.extension.symlink_to(installed)
        self.configure()

    def configure(self, window=100_000, **compaction):
        model = {"id": "m", "contextWindow": window, "maxTokens": 4000}
        provider = {"baseUrl": f"{self.server.url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [model]}
        settings = {"enableInstallTelemetry": False, "cacheWarming": "off", "compaction": compaction}
        settings |= {"defaultProvider": "mock", "defaultModel": "m", "retry": {"baseDelayMs": 1}}
        (self.folder / "models.json").write_text(json.dumps({"providers": {"mock": provider}}))
        (self.folder / "settings.json").write_text(json.dumps(settings))

    def command(self, *arguments):
        program = json.loads((self.package / "package.json").read_text())["bin"]["pi"]
        session = () if "--no-session" in arguments else ("--session", self.file)
        return [
            *map(
                str, (needs.node(), self.package / program, "--provider", "mock", "--model", "m", *session, *arguments)
            )
        ]

    def run(self, command):
        done = subprocess.run(
            command, env=self.environ, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, done.stderr
        return done

    def print(self, *arguments):
        return self.run(self.command("-p", *arguments))

    @contextmanager
    def rpc(self):
        with subprocess.Popen(
            self.command("--mode", "rpc"), env=self.environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                yield Rpc(process, "agent_settled" if self.release.startswith("1.") else "agent_end")
                process.stdin.close()
                process.wait(PATIENCE)
            finally:
                process.kill()

    def set_up(self, old, new):
        """Change the installed extension, to stand for a broken installation."""
        text = self.extension.read_text()
        assert old in text
        self.extension.unlink()
        self.extension.write_text(text.replace(old, new))


class Rpc:
    def __init__(self, process, last_event):
        self.process, self.events, self._last_event, self._unread = process, [], last_event, queue.Queue()
        threading.Thread(target=lambda: [*map(self._unread.put, process.stdout)], daemon=True).start()

    def send(self, kind, **fields):
        print(json.dumps({"type": kind, **fields}), file=self.process.stdin, flush=True)
        response = self.wait_for("response")
        assert response["success"], response
        return response.get("data")

    def wait_for(self, kind):
        while True:
            self.events.append(event := json.loads(self._unread.get(timeout=PATIENCE)))
            assert event["type"] != "extension_error", event
            if event["type"] == kind:
                return event

    def wait(self):
        self.wait_for(self._last_event)

    def prompt(self, text):
        self.send("prompt", message=text)
        self.wait()

    @property
    def warnings(self):
        return [event["message"] for event in self.events if event.get("notifyType") in ("warning", "error")]

    def child(self):
        """The process id of our child, which is the only one of Pi's while no tool runs."""
        return int(subprocess.check_output(["pgrep", "-P", str(self.process.pid), "-f", "playfilo.hosts.pi"]))


def calls(*made):
    return Reply(calls=made)


def tobe(target, note, **options):
    return call("tobe", target_node_hash=target, carryover_message=note, **options)


def jump_to(text, note, *siblings, **options):
    """A step that jumps to the newest node with this text."""
    return lambda request: calls(tobe(node_saying(text).id, note, **options), *siblings)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return found


def query(sql, *parameters):
    with open_store(load_config()) as store:
        return store.query(sql, *parameters)


def all_nodes():
    with open_store(load_config()) as store:
        return graph.nodes(store, [node_id for (node_id,) in store.query("SELECT id FROM pf_nodes ORDER BY seq")])


def node_saying(text):
    """Waits for it, since Pi does not wait for capture."""
    return until(lambda: [node for node in all_nodes() if node.message and node.message.text == text])[-1]


def said(request):
    """The text of each message, with a note cut down to what the model wrote."""
    texts = (message.text for message in request.messages)
    return [re.sub(rf"(?s){re.escape(OPENING)}(.*?)\n.*", r"note: \1", text) for text in texts]


def lines_of(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def check_recorded(file, *, same_hashes=True):
    """The store has all of the file and can give it back, and the file alone gives the same graph."""
    with open_store(load_config()) as store, memory_store() as fresh:
        again, anew = ingest(store, read_source(file, print)), ingest(fresh, read_source(file, print))
        assert again.added == 0 and problems(store) == problems(fresh) == []
        for found, session in ((store, again.session), (fresh, anew.session)):
            assert [json.loads(line) for line in jsonl(found, session)] == lines_of(file)
        paths = [[*graph.ancestors(found, done.session.head)] for found, done in ((store, again), (fresh, anew))]
        assert [node.entry for node in paths[0]] == [node.entry for node in paths[1]]
        if same_hashes:
            assert sessions.node_ids(store, again.session.id) == sessions.node_ids(fresh, anew.session.id)
            jumps = "SELECT timestamp, from_node, to_node, metadata FROM action_log WHERE action_type = 'INCARNATE'"
            assert set(fresh.query(jumps)) <= set(store.query(jumps))
            assert len(fresh.query(jumps)) == sum(line.get("customType") == "playfilo.jump" for line in lines_of(file))
