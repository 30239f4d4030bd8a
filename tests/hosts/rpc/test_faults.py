import asyncio
import itertools
import json
import random
from functools import partial

import pytest

from playfilo import Text, open_agent
from playfilo.hosts.rpc import lines
from playfilo.llm.scripted import ScriptedModel
from tests.support.fake_server import Hold, Reply, call
from tests.support.fuzzing import fuzzed_command
from tests.support.rpc import among, connected
from tests.support.running import agent_on, configure


def scripted(**options):
    return partial(open_agent, ScriptedModel(itertools.repeat(lambda request: [Text("OK.")])), **options)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"type": "get_state"', "Expecting"),
        (b'["get_state"]', "is an object"),
        (b'{"type": 7}', '"type"'),
        (b'{"type": "\xff"}', "utf-8"),
        (b"[" * 50_000, "nested deeper"),
        (b'{"type": "get_state", "a": %s}' % (b"[" * 300 + b"]" * 300), "nested deeper"),
        (b"x" * (lines.MAX_LINE + 1), "limit of 32 MB"),
        (b'{"type": "reload"}', "Unknown command: reload"),
        (b'{"type": "prompt", "message": 7}', "message to be a string"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_line_gets_an_error_and_the_next_works(project, line, cause):
    async with connected(scripted(persist=False)) as client:
        client.writer.write(line + b'\n\r\n\xef\xbb\xbf{"type": "get_messages"}\r\n{"type": "clear_queue"}')
        client.writer.close()
        responses = [await client.until("response") for _ in range(3)]
    assert [response["success"] for response in responses] == [False, True, True]
    assert cause in responses[0]["error"]


async def test_fuzzed_lines_get_one_response_each(project):
    chance = random.Random(3)
    sent = [fuzzed_command(number, chance) for number in range(500)]
    async with connected(scripted(persist=False)) as client:
        client.writer.write(b"\n".join(sent) + b"\n")
        responses = [await client.until("response") for _ in sent]
        await client.data("abort")
        assert (await client.prompt("Still there?"))[-2]["messages"][-1]["content"][0]["text"] == "OK."
    assert len(among(client.records, "response")) == len(sent) + 2
    assert sum(response["success"] for response in responses) > 90
    # An exception that is not ours is reported under its class's name.
    assert {r["error"] for r in responses if "Error: " in r.get("error", "")[:30]} == set()


async def test_the_end_of_input_stops_a_run_and_answers_what_is_open(project, server):
    server.script(hold := Hold())
    async with connected(partial(agent_on, server)) as client:
        await client.data("prompt", message="Go")
        await hold.reached()
        shell = client.send("bash", command="sleep 100")
        client.writer.close()
        records = [json.loads(line) for line in (await client.reader.read()).splitlines()]
        await client.serving
    assert among(records, "agent_settled") == [
        {"type": "agent_settled", "aborted": True, "reason": "aborted", "steps": 1, "tokens": None, "cost": None}
    ]
    assert [(r["id"], r["data"]["cancelled"]) for r in among(records, "response")] == [(shell, True)]


async def test_a_vanished_reader_stops_the_run(project, server, home):
    # The client shares this process, so a git that is just starting would hold its end of the pipe open.
    configure(home, "[snapshots]\nenabled = false\n")
    server.script(hold := Hold())
    async with connected(partial(agent_on, server)) as client:
        await client.data("prompt", message="Go")
        await hold.reached()
        client.incoming.close()
        await asyncio.sleep(0)
        client.send("get_state")
        with pytest.raises(BrokenPipeError):
            await client.serving
    assert await asyncio.to_thread(hold.hung_up.wait, 60)


async def test_a_slow_reader_holds_back_the_next_request_and_misses_nothing(project, server, monkeypatch):
    monkeypatch.setattr(lines, "MAX_BACKLOG", 1000)
    server.script(Reply(calls=[call("flood")]), "Done.")
    about_to_ask = asyncio.Queue()

    def flood():
        """Returns more than a pipe holds."""
        return "x" * 150_000

    def watch(agent):
        agent.on("before_request", about_to_ask.put_nowait)

    async with connected(partial(agent_on, server, tools=[flood], extensions=[watch])) as client:
        client.incoming.pause_reading()
        client.send("prompt", message="Go")
        for _ in range(2):
            await about_to_ask.get()
        await asyncio.sleep(0.2)
        assert len(server.requests) == 1
        client.incoming.resume_reading()
        messages = (await client.until("agent_end"))["messages"]
    assert [len(message["content"][0].get("text", "")) for message in messages] == [2, 0, 150_000, 5]
