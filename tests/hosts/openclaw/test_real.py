"""A real OpenClaw, for `make test-openclaw`. It is slow to start, so each run checks many things."""

import json
import re
import shutil
import urllib.error
from pathlib import Path

import psutil
import pytest

from playfilo import open_history
from tests.hosts.openclaw.driving import KEY, PATIENCE, OpenClaw
from tests.support.fake_server import Failure, Hold, Reply, Tokens, call
from tests.support.graphs import PIXEL, sql, tobe
from tests.support.running import playfilo
from tests.support.tags import tag_in

ANN, BOB = "agent:main:ann", "agent:main:bob"
OURS = {"life", "recall", "trace", "search", "tobe"}


@pytest.fixture
def openclaw(request, server, project):
    return OpenClaw(server, project, request.config.cache.mkdir("node-24"))


def add_guard(openclaw):
    (folder := Path.home() / "guard").mkdir()
    shutil.copy(Path(__file__).with_name("guard.js"), folder / "index.js")
    manifest = {"id": "guard", "activation": {"onStartup": True}, "configSchema": {"type": "object"}}
    (folder / "openclaw.plugin.json").write_text(json.dumps(manifest))
    (folder / "package.json").write_text(json.dumps({"type": "module", "openclaw": {"extensions": ["./index.js"]}}))
    plugins = openclaw.config["plugins"]
    plugins["allow"].append("guard")
    plugins["load"]["paths"].append(str(folder))
    plugins["entries"]["guard"] = {"enabled": True, "hooks": {"allowConversationAccess": True}}


def is_stored(home, text):
    return any(text.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def turns_under_way(gateway):
    return [each for each in psutil.Process(gateway.pid).children(True) if "playfilo.hosts.openclaw" in each.cmdline()]


def test_a_gateway_serves_two_people_within_its_limits(openclaw, server, project, home, tmp_path):
    (project / "AGENTS.md").write_text("You keep bees.")
    (outside := tmp_path / "outside.txt").write_text("not for the model")
    openclaw.load_plugin()
    add_guard(openclaw)
    openclaw.config["tools"] = {"profile": "coding", "deny": ["exec", "trace"], "fs": {"workspaceOnly": True}}
    openclaw.save()
    with openclaw.gateway() as gateway:
        # Tools, their limits, an image, streamed text and usage.
        made = [call("write", path="a.txt", content="honey"), call("read", path=str(outside))]
        made += [call("exec", command="touch ran"), call("life"), call("recall", hash="HEAD"), call("trace")]
        server.script(
            Reply(calls=made, usage=Tokens(100, 10)), hold := Hold(Reply("It is noted.", usage=Tokens(200, 5)))
        )
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
        asked = [{"type": "text", "text": "The secret is quince."}, image]
        with openclaw.post(ANN, asked, stream=True, stream_options={"include_usage": True}) as stream:
            next(line for line in stream if b'"content":"It' in line)
            hold.release()
            chunks = [json.loads(line[5:]) for line in stream if line.startswith(b"data: {")]
        assert (chunks[-1]["usage"]["prompt_tokens"], chunks[-1]["usage"]["completion_tokens"]) == (300, 15)
        first, second = server.requests
        assert first.key == KEY and "You keep bees." in first.system and first.messages[0].images
        assert {"read", "write", *OURS} - set(first.tools) == {"trace"} and not {"exec", "bash"} & set(first.tools)
        _, read, ran, life, recall, trace = [message.text for message in second.messages[2:]]
        assert (project / "a.txt").read_text() == "honey" and "not for the model" not in read
        assert "no tool" in ran and "no tool" in trace and "quince" in life and "The guard says no." in recall
        shown = json.dumps(openclaw.call("chat.history", sessionKey=ANN)["messages"])
        assert shown.count("It is noted.") == 1 and "a.txt" in shown

        # Another person, through the channels' pipeline.
        anns_node = tag_in(first.messages[0].sent)[0]
        server.script(Reply(calls=[call("search", query="secret"), call("life"), tobe(anns_node)]), "Nothing.")
        assert openclaw.send(BOB, "What was said?")["status"] == "ok"
        assert not any("quince" in message.sent for message in server.requests[-1].messages)
        assert "reach" in server.requests[-1].messages[-1].text

        # Other plugins have their say.
        assert openclaw.ask(BOB, "Only look.") == "OK." and server.requests[-1].tools == ["life"]
        with pytest.raises(urllib.error.HTTPError):
            openclaw.ask(BOB, "Forbidden words.")
        assert not is_stored(home, "Forbidden words") and "Forbidden" not in server.requests[-1].text

        # So has the session's permission mode.
        openclaw.call("sessions.patch", key=BOB, permissionMode="read-only")
        openclaw.ask(BOB, "Change nothing.")
        assert {"read", "write"} & set(server.requests[-1].tools) == {"read"}

        # A stop, and a failure.
        server.script(hold := Hold())
        openclaw.call("chat.send", sessionKey=BOB, message="Think for long.", idempotencyKey="long")
        hold.wait()
        assert len(turns_under_way(gateway)) == 1
        assert openclaw.call("chat.abort", sessionKey=BOB)["aborted"] and hold.hung_up.wait(PATIENCE)
        server.script(Failure.http(400, {"error": {"message": "The server has a cold."}}))
        failed = openclaw.send(BOB, "Again.")
        assert failed["status"] == "error" and "a cold" in openclaw.log.read_text()
        assert "Think for long." in server.requests[-1].text and not turns_under_way(gateway)

        # /compact is ours, and does not start a new session.
        openclaw.ask(ANN, "Bees. " * 20_000)
        openclaw.ask(ANN, "Enough.")
        server.script("All about bees.")
        openclaw.send(ANN, "/compact keep the secret")
        assert server.requests[-1].wants_summary and "keep the secret" in server.requests[-1].text
        openclaw.ask(ANN, "And now?")
        assert "All about bees." in server.requests[-1].text and "It is noted." not in server.requests[-1].text

        # An incognito chat goes on, and leaves nothing.
        hidden = openclaw.call("sessions.create", incognito=True)["key"]
        openclaw.ask(hidden, "Off the record.")
        with pytest.raises(urllib.error.HTTPError):
            openclaw.ask(hidden, "Forbidden words.")
        openclaw.ask(hidden, "Still there?")
        assert "Forbidden" not in server.requests[-1].text
        assert [message.role for message in server.requests[-1].messages] == ["user", "assistant", "user"]
        assert OURS & set(server.requests[-1].tools)
    assert not is_stored(home, "Off the record") and not is_stored(home, KEY)
    with open_history() as history:
        projects = [each.project for each in history.sessions(all_projects=True)]
    assert sorted(projects) == [f"conversation:openclaw/{name}" for name in (ANN, BOB)]


def test_a_conversation_goes_on_through_install_a_jump_a_restart_and_uninstall(openclaw, server, home):
    def turn(message):
        done = openclaw.run("agent", "--local", "--session-key", ANN, "--message", message, "--json")
        return json.loads(done)["payloads"][-1]["text"]

    def others_settings():
        config = json.loads(openclaw.config_file.read_text())
        config["plugins"]["allow"] = [name for name in config["plugins"]["allow"] if name != "playfilo"]
        config["plugins"].pop("entries", None)
        return {name: value for name, value in config.items() if name != "meta"}

    openclaw.save()
    server.script("Hello from before.")
    assert turn("Before Playfilo.") == "Hello from before." and not home.exists()
    before = others_settings()

    assert "Installed" in playfilo("install", "openclaw", env=openclaw.environ).stdout
    assert others_settings() == before
    server.script(Reply("A dead end.", calls=[tobe("", "Go left.")]), "Arrived.")
    assert turn("Explore.") == "Arrived."
    assert turn("Go on.") == "OK."
    wanted = ["Before Playfilo.", "Hello from before.", "Explore.", "Go left.", "Arrived.", "Go on."]
    assert re.findall("|".join(map(re.escape, [*wanted, "A dead end."])), server.requests[-1].text) == wanted
    assert sql(home, "SELECT action_type FROM action_log WHERE action_type != 'BOOT'") == [("INCARNATE",)]

    assert "Removed" in playfilo("uninstall", "openclaw", env=openclaw.environ).stdout
    assert others_settings() == before
    assert turn("After Playfilo.") == "OK."
    assert "Arrived." in server.requests[-1].text and not OURS & set(server.requests[-1].tools)
    assert not is_stored(home, "After Playfilo")
