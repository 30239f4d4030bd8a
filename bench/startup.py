"""Whole processes, against Pi and tau. The model is the tests' server on loopback."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Row
from bench.processes import PLAYFILO, TOOLS, process_seconds, run
from tests.support.fake_server import ANTHROPIC, CHAT, GEMINI, RESPONSES, FakeServer

PROVIDER_MODULES = {
    CHAT: ("Chat Completions", "openai"),
    RESPONSES: ("Responses", "openai"),
    ANTHROPIC: ("Messages", "anthropic"),
    GEMINI: ("Gemini's protocol", "google"),
}


def rows(scratch: Path) -> Iterator[Row]:
    (project := scratch / "project").mkdir()
    (agent := scratch / "pi").mkdir()
    pi, tau = TOOLS / "pi-1.10.0/node_modules/.bin/pi", TOOLS / "baselines/bin/tau"
    offline = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0", "TAU_NO_UPDATE_CHECK": "1"}
    os.environ.update(offline, TAU_OFFLINE="1", FAKE_KEY="x", PI_CODING_AGENT_DIR=str(agent))
    os.environ["PATH"] = f"{TOOLS / 'node/bin'}:{os.environ['PATH']}"
    with FakeServer() as server:
        url, turn = server.options()["base_url"], ("--provider", "fake", "--model", "fake", "-p", "hello")
        provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "x", "models": [{"id": "fake"}]}
        (agent / "models.json").write_text(json.dumps({"providers": {"fake": provider}}))
        (agent / "settings.json").write_text(json.dumps({"enableInstallTelemetry": False, "cacheWarming": "off"}))
        run(tau, *turn[:4], "--base-url", url, "--api-key-env", "FAKE_KEY", "setup")

        hello = (PLAYFILO, "-p", "hello")
        ours, by_tau, by_pi = process_seconds((*hello, *server.args()), (tau, *turn), (pi, *turn), cwd=project)
        work = "`playfilo -p`, one turn over Chat Completions"
        yield Row(work, ours, by_tau, "tau", target=1)
        yield Row(work, ours, by_pi, "Pi 1.10")
        for protocol, (title, module) in PROVIDER_MODULES.items():
            importing = (sys.executable, "-c", f"import pydantic_ai.models.{module}")
            ours, bare = process_seconds((*hello, *server.args(protocol)), importing, cwd=project, **server.environ)
            yield Row(f"`playfilo -p`, one turn over {title}", ours, bare, "its provider's import", target=1.25)
    reading, version = process_seconds((PLAYFILO, "life"), (pi, "--version"), cwd=project)
    yield Row("`playfilo life`, whole process", reading, version, "`pi --version`", target=0.5)
