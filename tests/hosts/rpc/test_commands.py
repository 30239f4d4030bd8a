import asyncio
import base64
import io
import itertools
import json
import sys
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

from playfilo import Block, open_agent
from playfilo.history.repair import STOPPED, STOPPED_EARLY
from tests.support.fake_server import Failure, Hold, Reply, Tokens, call
from tests.support.rpc import among, connected, kinds
from tests.support.running import agent_on, configure


@pytest.fixture
def rpc(server, project, home):
    configure(home, "[retry]\nfirst_wait = 0.01\nattempts = 1\n")
    return lambda **options: connected(partial(agent_on, server, **options))


def texts(messages):
    return [part["text"] for message in messages for part in message["content"] if part["type"] == "text"]


async def test_a_run_has_pis_events_and_its_deltas_add_up(rpc, server):
    server.script(Reply("Let me see.", "Hm, a shell.", [call("bash", command="echo hi")]), "It said\u2028hi.")
    picture = io.BytesIO()
    Image.new("RGB", (2, 2)).save(picture, "PNG")
    image = {"type": "image", "data": base64.b64encode(picture.getvalue()).decode(), "mimeType": "image/png"}
    async with rpc() as client:
        events = await client.prompt("Go", images=[image])
        messages = (await client.data("get_messages"))["messages"]
        assert await client.data("get_last_assistant_text") == {"text": "It said\u2028hi."}

    message, tool = ["message_start", "message_end"], [f"tool_execution_{s}" for s in ("start", "update", "end")]
    assert kinds(events) == [
        *["agent_start", "turn_start", *message, *message, *tool, *message, "turn_end"],
        *["turn_start", *message, "turn_end", "agent_end", "agent_settled"],
    ]
    assert server.requests[0].messages[0].images == [image["data"]]
    assert among(events, "agent_end")[0]["messages"] == messages
    assert among(events, "turn_end")[0] == {"type": "turn_end", "message": messages[1], "toolResults": [messages[2]]}
    assert among(events, "tool_execution_end")[0]["result"]["content"] == [{"type": "text", "text": "hi\n"}]
    first = itertools.takewhile(lambda event: event["type"] != "tool_execution_start", events)
    updates = [event["assistantMessageEvent"] for event in among(first, "message_update")]
    for index, kind, whole in (0, "thinking", "Hm, a shell."), (1, "text", "Let me see."), (2, "toolcall", None):
        start, *deltas, end = [update for update in updates if update["contentIndex"] == index]
        assert (start["type"], end["type"], end.get("content")) == (f"{kind}_start", f"{kind}_end", whole)
        assert "".join(update["delta"] for update in deltas) == (whole or '{"command":"echo hi"}')
    assert end["toolCall"] == messages[1]["content"][2] and start["id"] == end["toolCall"]["id"]


async def test_queues_abort_and_a_busy_agent(rpc, server):
    server.script(hold := Hold())
    async with rpc() as client:
        await client.data("prompt", message="First")
        await hold.reached()
        assert "streamingBehavior" in await client.error("prompt", message="Second")
        assert await client.data("prompt", message="Left", streamingBehavior="steer") == {"disposition": "queued"}
        await client.data("follow_up", message="Later")
        state = await client.data("get_state")
        assert (state["isStreaming"], state["pendingMessageCount"]) == (True, 2)
        assert await client.data("clear_queue") == {"steering": ["Left"], "followUp": ["Later"]}
        await client.data("steer", message="Kept")
        await client.data("abort")
        assert kinds(client.records)[-5:] == ["message_end", "turn_end", "agent_end", "agent_settled", "response"]
        assert client.records[-2]["aborted"] and client.records[-4]["message"]["stopReason"] == "aborted"
        await client.prompt("Again")
    asked = "\n\n".join(message.text for message in server.requests[-1].messages if message.role == "user")
    assert asked in (f"First\n\n{note}\n\nKept\n\nAgain" for note in (STOPPED, STOPPED_EARLY))


async def test_retries_failures_and_limits_all_settle(rpc, server):
    server.script(Failure.in_stream(), "Fine.", Failure.bad_key(), Failure.rate_limit(60), Failure.overloaded())
    server.script(Reply(calls=[call("trace")]))
    async with rpc(max_steps=1) as client:
        events = await client.prompt("Retry")
        assert [e["message"].get("stopReason") for e in among(events, "message_end")] == [None, "error", "stop"]
        assert len(among(events, "message_start")) == 3
        assert among(events, "auto_retry_end") == [{"type": "auto_retry_end", "success": True, "attempt": 1}]

        events = await client.prompt("Fail")
        assert events[-2]["errorMessage"] == events[-2]["messages"][-1]["errorMessage"]

        await client.data("prompt", message="Wait")
        assert (await client.until("auto_retry_start"))["delayMs"] == 60_000
        await client.data("abort_retry")
        assert client.records[-2] == {
            "type": "agent_settled",
            "aborted": True,
            "reason": "aborted",
            "steps": 1,
            "tokens": None,
            "cost": None,
        }

        await client.data("set_auto_retry", enabled=False)
        assert "auto_retry_start" not in kinds(await client.prompt("Once"))

        assert "limit of 1 step" in (await client.prompt("Loop"))[-2]["errorMessage"]
        assert "limit of 1 step" in (await client.until("extension_ui_request", notifyType="error"))["message"]


async def test_a_prompt_that_cannot_start_is_refused(project):
    async with connected(open_agent) as client:
        assert "model" not in await client.data("get_state")
        assert "No API key" in await client.error("prompt", message="Hello")
        assert "empty" in await client.error("prompt", message=" ")
        assert "Image 1" in await client.error("prompt", message="Look", images=[{"data": "bm8="}])
        assert "agent_start" not in kinds(client.records)


async def test_settings_and_compaction(rpc, server):
    server.script(Reply("One.", usage=Tokens(100, 10, 5)), "Two.", hold := Hold("The summary."))
    async with rpc(environ={"ANTHROPIC_API_KEY": "fake-key-0123456789"}) as client:
        await client.prompt("Count " * 200)
        stats = await client.data("get_session_stats")
        assert stats["tokens"] == {"input": 100, "output": 10, "cacheRead": 5, "cacheWrite": 0, "total": 115}
        assert (stats["totalMessages"], stats["contextUsage"]["contextWindow"]) == (2, 128_000)
        await client.prompt("More")
        compacting = client.send("compact", customInstructions="Keep the numbers")
        assert "compaction" in await client.error("prompt", message="Too soon", streamingBehavior="steer")
        assert (await client.data("get_state"))["isCompacting"]
        hold.release()
        result = (await client.until("response", id=compacting))["data"]
        assert result["summary"].startswith("The summary.") and "Keep the numbers" in server.requests[-1].text
        assert among(client.records, "compaction_end")[0]["result"] == result

        models = (await client.data("get_available_models"))["models"]
        assert {model["provider"] for model in models} == {"anthropic", "openai-compatible"}
        assert (await client.data("cycle_model"))["model"] == models[0]
        assert await client.data("set_model", provider="anthropic", modelId=models[1]["id"]) == models[1]
        assert "OPENAI_API_KEY" in await client.error("set_model", provider="openai", modelId="gpt-5.4")
        await client.data("set_thinking_level", level="max")
        assert await client.data("cycle_thinking_level") == {"level": "off"}
        assert (await client.data("get_available_thinking_levels"))["levels"][0] == "off"
        # Pipelined, with no wait for the responses.
        client.send("set_steering_mode", mode="one-at-a-time")
        client.send("set_follow_up_mode", mode="all")
        client.send("set_auto_compaction", enabled=False)
        client.send("set_session_name", name="Counting")
        expected = {"steeringMode": "one-at-a-time", "followUpMode": "all", "autoCompactionEnabled": False}
        expected |= {"sessionName": "Counting", "thinkingLevel": "off", "model": models[1], "isCompacting": False}
        assert (await client.data("get_state")).items() >= expected.items()


async def test_sessions_are_read_forked_and_switched(rpc, project):
    async with rpc() as client:
        await client.prompt("First")
        await client.prompt("Second")
        first = await client.data("get_state")
        lines = [json.loads(line) for line in Path(first["sessionFile"]).read_text().splitlines()[1:]]
        assert await client.data("get_entries") == {"entries": lines, "leafId": lines[-1]["id"]}
        assert (await client.data("get_entries", since=lines[-2]["id"]))["entries"] == lines[-1:]
        assert "no entry" in await client.error("get_entries", since="nowhere")
        assert "Second" in Path((await client.data("export_html", outputPath="out.html"))["path"]).read_text()
        assert "no message of the user's" in await client.error("fork", entryId=lines[-1]["id"])

        prompts = (await client.data("get_fork_messages"))["messages"]
        assert (await client.data("fork", entryId=prompts[1]["entryId"]))["text"] == "Second"
        await client.data("clone")
        assert texts((await client.data("get_messages"))["messages"]) == ["First", "OK."]
        await client.data("steer", message="Unsent")
        assert await client.data("new_session") == {"cancelled": False, "queued": ["Unsent"]}
        assert "missing.jsonl" in await client.error("switch_session", sessionPath="missing.jsonl")
        assert await client.data("get_messages") == {"messages": []}
        await client.data("switch_session", sessionPath=first["sessionFile"])
        assert await client.data("get_state") == first


async def test_travel(rpc, server, project):
    async with rpc() as client:
        (project / "a.txt").write_text("old\n")
        start = among(await client.prompt("Begin"), "message_end")[-1]["node"]
        await client.data("label", label="clean")
        server.script(Reply(calls=[call("write", path="a.txt", content="new\n")]))
        edited = among(await client.prompt("Edit"), "message_end")[-1]["node"]
        (changed,) = (await client.data("diff", node="clean"))["files"]
        assert changed["path"] == "a.txt" and "-old\n+new\n" in changed["patch"]

        assert (await client.data("rewind", node="clean", filesOnly=True))["restored"] == ["a.txt"]
        assert (project / "a.txt").read_text() == "old\n"
        assert "Edit" in texts((await client.data("get_messages"))["messages"])
        await client.data("rewind", node=start)
        assert texts((await client.data("get_messages"))["messages"]) == ["Begin", "OK."]
        await client.data("rewind", node=edited, files=True)
        assert (project / "a.txt").read_text() == "new\n"

        server.script(Reply(calls=[call("write", path="b.txt", content="")]))
        server.script(Reply(calls=[call("tobe", target_node_hash=edited, carryover_message="No.", files="restore")]))
        (jump,) = among(await client.prompt("Back"), "jump")
        assert (jump["target"], jump["note"], jump["restored"]) == (edited, "No.", ["b.txt"])
        assert [m["text"] for m in (await client.data("get_fork_messages"))["messages"]] == ["Begin", "Edit", "Back"]

        (node,) = (await client.data("get_tree"))["tree"]
        while "label" not in node:
            (node,) = node["children"]
        assert [child["entry"]["type"] for child in node["children"]] == ["label", "custom"]


async def test_a_tree_deeper_than_json_can_recurse(rpc):
    def setup(agent):
        for number in range(600):
            agent.set_name(f"Name {number}")

    async with rpc(extensions=[setup], persist=False) as client:
        client.send("get_tree")
        line = await client.reader.readline()
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(5000)
    try:
        tree, depth = json.loads(line)["data"]["tree"], 0
    finally:
        sys.setrecursionlimit(limit)
    while tree:
        tree, depth = tree[0]["children"], depth + 1
    assert depth == 600


async def test_shell_commands_stream_reach_the_model_and_can_be_aborted(rpc, server):
    async with rpc() as client:
        done = await client.data("bash", command="echo seen; exit 3")
        assert done == {"output": "seen\n", "exitCode": 3, "cancelled": False, "truncated": False}
        endless = client.send("bash", command="echo hidden; sleep 100", excludeFromContext=True)
        assert (await client.until("bash_execution_update", id=endless))["delta"] == "hidden\n"
        assert "abort_bash" in await client.error("new_session")
        client.send("abort_bash")
        stopped = await client.until("response", id=endless)
        assert stopped["data"] == {"output": "hidden\n", "cancelled": True, "truncated": False}
        await client.prompt("And?")
    assert "seen" in server.requests[-1].text and "hidden" not in server.requests[-1].text


async def test_extensions_ask_answer_and_cancel(rpc, server):
    async def setup(agent):
        name = await agent.ask("Your name?")

        async def gate(_):
            return None if await agent.ask("Go on?", ["Yes", "No"]) == "Yes" else Block("declined")

        agent.add_command("greet", lambda text: f"{text}, {name}", "Greets")
        agent.on("session_before_switch", gate)
        agent.on("before_agent_start", gate)
        agent.on("agent_end", lambda _: asyncio.sleep(0.05))

    async def answered(kind, answer, **fields):
        sent = client.send(kind, **fields)
        question = await client.until("extension_ui_request", method="select", options=["Yes", "No"])
        client.send("extension_ui_response", id=question["id"], **answer)
        return await client.until("response", id=sent)

    async with rpc(extensions=[setup]) as client:
        client.send("extension_ui_response", id=(await client.until("extension_ui_request"))["id"], value="Ada")
        assert [each["name"] for each in (await client.data("get_commands"))["commands"]] == ["greet"]
        assert await client.data("prompt", message="/greet Hello") == {"disposition": "handled"}
        assert client.records[-2]["message"] == "Hello, Ada"
        assert await client.data("prompt", message="/greet\nHi") == {"disposition": "handled"}
        assert client.records[-2]["message"] == "Hi, Ada"
        for command in ("/greet", "/greet\nHi"):
            assert "cannot be queued" in await client.error("steer", message=command)
        assert (await answered("new_session", {"cancelled": True}))["data"] == {"cancelled": True}
        assert "declined" in (await answered("prompt", {"value": "Perhaps"}, message="Hi"))["error"]
        for _ in range(2):  # The second comes straight after the first one's end, as older clients send it.
            assert (await answered("prompt", {"value": "Yes"}, message="Hi"))["success"]
            await client.until("agent_end")
        unanswered = client.send("clone")
        client.writer.close()
        assert (await client.until("response", id=unanswered))["data"] == {"cancelled": True}
