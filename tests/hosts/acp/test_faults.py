import asyncio
import json
import os
import subprocess
import time

import psutil
import pytest

from playfilo import open_history
from playfilo.history.repair import STOPPED, STOPPED_EARLY
from playfilo.hosts.rpc import lines
from tests.support.acp import connected, text
from tests.support.fake_server import Hold, Reply, call
from tests.support.processes import COMMAND, start
from tests.support.running import playfilo

SLEEPER = "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600"


def sleeper(project):
    while not (project / "pid").exists():
        time.sleep(0.02)
    return psutil.Process(int((project / "pid").read_text()))


async def test_a_bad_message_gets_an_error_and_the_next_is_served(server, project, monkeypatch, caplog):
    monkeypatch.setattr(lines, "MAX_LINE", 100_000)
    async with connected(server) as client:
        for line, code in [
            (b"{nonsense", -32700),
            (b"\xff\xfe", -32700),
            (b"[" * 50_000, -32700),
            (b"x" * 300_000, -32600),
            (b'{"id": [1], "method": "session/list"}', -32600),
            *(
                (each, -32600)
                for each in (b"7", b"{}", b'[{"method": "a"}]', b'{"method": []}', b'{"id": 0, "error": 1}')
            ),
        ]:
            client.writer.write(b"\r\n" + line + b"\r\n")
            assert (await client.response(None))["error"]["code"] == code, line[:30]
        client.write(method="no/such/notification")
        client.write(id=99, result={})
        client.session = "nobody"
        client.cancel()
        place = {"cwd": str(project), "mcpServers": []}
        for method, params, code, cause in [
            ("no/such", {}, -32601, "not found"),
            ("session/prompt", {}, -32602, "prompt: Field required"),
            ("session/prompt", {"prompt": []}, -32002, "not open"),
            ("session/load", place | {"sessionId": "made.jsonl"}, -32002, "no session"),
            ("session/fork", place, -32002, "no session"),
            ("session/new", place | {"cwd": "."}, -32602, "absolute"),
            ("session/new", place | {"cwd": str(project / "gone")}, -32602, "does not exist"),
            ("session/list", {"cursor": "-1"}, -32602, "cursor"),
        ]:
            error = await client.error(method, **params)
            assert error[0] == code and cause in error[1], error
        await client.new_session(project)
        assert await client.error("session/prompt", prompt=[text(" ")]) == (-32602, "The message is empty.")
        server.script(Reply("Half \ud83d.", calls=[call("bash", command="echo \ud83d")]))
        assert (await client.prompt("Half \ud83d of a pair."))["stopReason"] == "end_turn"
        json.dumps(client.messages, ensure_ascii=False).encode()
    assert not list(project.iterdir()) and not caplog.records


async def test_a_clients_own_notes_are_no_parameters(server, project):
    async with connected(server) as client:
        await client.new_session(project)
        notes = {"self": 1, "session_id": "theirs", "prompt": "theirs"}
        await client.result("session/prompt", prompt=[text("Mine.")], _meta=notes)
    assert server.requests[-1].messages[-1].text == "Mine."


async def test_a_prompt_during_a_prompt_is_refused_and_other_sessions_go_on(server, project):
    server.script(hold := Hold("First answer."))
    async with connected(server) as client:
        await client.new_session(project)
        first = client.begin("One.")
        await hold.reached()
        assert (await client.error("session/prompt", prompt=[text("Two.")]))[0] == -32600
        assert (await client.error("session/load", cwd=str(project), mcpServers=[]))[0] == -32600
        await client.new_session(project)
        assert (await client.prompt("Beside it."))["stopReason"] == "end_turn"
        hold.release()
        assert (await client.response(first))["result"]["stopReason"] == "end_turn"
    assert len(server.requests) == 2


async def test_cancel_ends_a_reply_a_command_and_a_question(server, project):
    async with connected(server) as client:
        await client.new_session(project)

        async def cancelled(prompt):
            client.cancel()
            client.cancel()
            assert (await client.response(prompt))["result"]["stopReason"] == "cancelled"

        server.script(hold := Hold())
        prompt = client.begin("Talk.")
        await hold.reached()
        await cancelled(prompt)

        server.script(Reply(calls=[call("bash", command=SLEEPER)]))
        prompt = client.begin("Sleep.")
        process = await asyncio.to_thread(sleeper, project)
        await cancelled(prompt)
        assert not process.is_running() and client.steps()[0]["status"] == "failed"

        await client.result("session/set_mode", modeId="ask")
        server.script(Reply(calls=[call("bash", command="touch made")]))
        prompt = client.begin("Ask.")
        await client.until(lambda message: message.get("method") == "session/request_permission")
        await cancelled(prompt)

        await cancelled(client.begin("At once."))
        await client.prompt("Again.")
    asked = [message.text for message in server.requests[-1].messages if message.role == "user"]
    first, rest = "\n".join(asked).replace(STOPPED_EARLY, STOPPED).split(STOPPED, 1)
    assert (first + rest.replace(STOPPED, "")).split() == ["Talk.", "Sleep.", "Ask.", "At", "once.", "Again."]
    assert not (project / "made").exists()


@pytest.mark.parametrize("going", ["closes stdin", "closes stdout", "terminates us"])
def test_when_the_editor_goes_away_the_history_is_whole_and_no_process_is_left(server, project, tmp_path, going):
    (noisy := tmp_path / "noisy.py").write_text("import os\ndef setup(agent):\n    print('a')\n    os.system('echo b')")
    server.script(Reply(calls=[call("bash", command=SLEEPER)]))
    command = [*COMMAND, "acp", *server.args(), "--permissions", "full", "-e", noisy]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start(command, env={**os.environ, **server.environ}, text=True, **pipes) as process:

        def send(method, **params):
            print(json.dumps({"id": method, "method": method, "params": params}), file=process.stdin, flush=True)

        try:
            send("session/new", cwd=str(project), mcpServers=[])
            session = json.loads(process.stdout.readline())["result"]["sessionId"]
            send("session/prompt", sessionId=session, prompt=[text("Sleep.")])
            child = sleeper(project)
            if going == "closes stdout":
                process.stdout.close()
                send("session/list")
            else:
                process.stdin.close() if going == "closes stdin" else process.terminate()
                assert all(json.loads(line)["jsonrpc"] == "2.0" for line in process.stdout)
            assert process.wait(30) == {"closes stdin": 0, "closes stdout": 1, "terminates us": 130}[going]
        finally:
            process.kill()
        assert sorted(process.stderr.read().split()) == ["a", "b"] and not child.is_running()
    with open_history() as history:
        assert "Aborted" in history.node().message.text
    playfilo("fsck")


def test_the_word_still_starts_a_prompt(server, project):
    for words in (["acp", "-p"], ["acp", "means", "what?"]):
        playfilo(*words, *server.args(), env=server.environ)
    assert [request.messages[-1].text for request in server.requests] == ["acp", "acp means what?"]
