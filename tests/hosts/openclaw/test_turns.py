"""Our side of a turn, in this process, with the test in the plugin's place."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from playfilo import open_history
from playfilo.hosts.openclaw.serve import serve
from playfilo.hosts.openclaw.turn import PROTOCOL
from playfilo.hosts.rpc import lines
from tests.support.fake_server import ANTHROPIC, GEMINI, RESPONSES, Failure, Hold, Reply, call
from tests.support.graphs import PIXEL, said, sql, tobe
from tests.support.running import configure, playfilo

KEY = "the-key-that-openclaw-holds"
MEMORY = [{"name": name, "ours": True} for name in ("life", "recall", "search", "tobe")]
SEND = {"name": "send", "description": "Sends.", "parameters": {"type": "object", "properties": {}}}


class Plugin:
    def __init__(self, server, project):
        model = {"provider": "mock", "id": "m", "api": "openai-completions", "base_url": f"{server.url}/v1", "key": KEY}
        self.usual = {"protocol": PROTOCOL, "conversation": "ann", "epoch": "1", "cwd": str(project), "model": model}
        self.transcript, self.records = [], []
        self.on_call = lambda record: {"allowed": record["arguments"]}

    @asynccontextmanager
    async def started(self, first_line):
        (source, to_us), (from_us, sink) = os.pipe(), os.pipe()
        loop, self.reader = asyncio.get_running_loop(), asyncio.StreamReader(1 << 26)
        protocol = asyncio.StreamReaderProtocol(self.reader)
        self.incoming, _ = await loop.connect_read_pipe(lambda: protocol, os.fdopen(from_us))
        self.outgoing, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(to_us, "w"))
        serving, self.records = asyncio.create_task(serve(source, sink)), []
        self.outgoing.write(first_line + b"\n")
        try:
            yield asyncio.create_task(self._until_the_end())
        finally:
            self.outgoing.close()
            await serving
            self.incoming.close()

    def line(self, text, **fields):
        return json.dumps(self.usual | {"text": text} | fields).encode()

    async def turn(self, text, **fields):
        """How it ended."""
        async with self.started(self.line(text, **fields)) as ending:
            return await ending

    def told(self, kind):
        return [record for record in self.records if record["type"] == kind]

    async def _until_the_end(self):
        while line := await self.reader.readline():
            self.records.append(record := json.loads(line))
            if record["type"] == "end":
                return {name: value for name, value in record.items() if name != "type"}
            if "question" in record:
                answer = self.on_call(record) if record["type"] == "call" else {"messages": self.transcript}
                if answer is not None:
                    self.outgoing.write(json.dumps(answer | {"question": record["question"]}).encode() + b"\n")
        return None


@pytest.fixture
def plugin(server, project):
    return Plugin(server, project)


def texts(request):
    return [text for _, text in said(request)]


async def test_a_turn_uses_only_what_openclaw_offers_and_reports_all_that_happens(plugin, server, project, home):
    (project / "AGENTS.md").write_text("Not for this sender.")
    configure(home, '[permissions]\nmode = "read-only"\n[providers.Mock.headers]\nx-mine = "for my own server"')
    image = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
    plugin.on_call = lambda record: {"content": [{"type": "text", "text": f"{record['id']} {KEY}"}, image]}
    server.script(
        Reply("Sending.", "Two of them.", [call("send"), call("send"), call("bash", command="touch x")]), "Sent."
    )
    pictures = [{"data": data, "mime_type": "image/png"} for data in (PIXEL, "AAAA")]
    tools = [SEND, SEND | {"name": "no spaces"}]
    assert await plugin.turn("Go.", tools=tools, images=pictures, instructions="Be brief.") == {}

    first, second = server.requests
    assert (first.tools, first.key) == (["send"], KEY) and first.system == f"Be brief.\n\nWorking folder: {project}"
    assert "x-mine" not in first.headers and "<briefing>" not in first.messages[0].sent
    assert first.messages[0].images == [PIXEL] and "damaged" in first.text
    results = [message for message in second.messages if message.role == "tool"]
    assert all(each.call_id in each.text for each in results[:2]) and "no tool" in results[2].text
    assert sum(len(message.images) for message in second.messages) == 3 and KEY not in second.text
    assert "".join(record["text"] for record in plugin.told("text")) == "Sending.Sent."
    assert "".join(record["text"] for record in plugin.told("thinking")) == "Two of them."
    assert [each["message"]["role"] for each in plugin.told("message")] == [
        "assistant",
        *["toolResult"] * 3,
        "assistant",
    ]
    assert "no spaces" in plugin.told("notice")[0]["text"] and not sql(
        home, "SELECT 1 FROM pf_snapshots WHERE snapshot"
    )


async def test_our_tools_need_openclaws_leave_and_touch_no_file(plugin, server, project):
    (project / "secret.txt").write_text("quince")
    refusal = {"content": [{"type": "text", "text": "Not allowed."}], "failed": True}
    answers = iter([refusal, {"error": "No answer."}, {"allowed": {"query": "changed"}}])
    plugin.on_call = lambda record: next(answers, {"allowed": record["arguments"]})
    made = [
        call("life"),
        call("life"),
        call("search", query="x"),
        tobe("", keep=["secret.txt"]),
        tobe("", files="restore"),
    ]
    server.script(*(Reply(calls=[each]) for each in made))
    await plugin.turn("Go.", tools=MEMORY)
    refused, failed, changed, *jumps = [each.text for each in server.requests[-1].messages if each.role == "tool"]
    assert "Not allowed." in refused and "No answer." in failed and "changed" in changed
    assert ["No jump was made" in text for text in jumps] == [True, True] and "quince" not in server.requests[-1].text
    assert '"restore"' not in json.dumps(server.requests[0].body["tools"])


async def test_a_conversation_starts_from_openclaws_transcript_and_again_when_that_is_reset(plugin, server, home):
    earlier = {"role": "assistant", "content": "Earlier.", "provider": "anthropic", "model": "claude-sonnet-4-6"}
    plugin.transcript = [{"role": "user", "content": "Hello."}, earlier]
    await plugin.turn("One.")
    await plugin.turn("Two.")
    assert texts(server.requests[-1]) == ["Hello.", "Earlier.", "One.", "OK.", "Two."] and not plugin.told("transcript")
    await plugin.turn("Three.", epoch="2")
    assert texts(server.requests[-1]) == ["Hello.", "Earlier.", "Three."] and server.requests[-1].model == "m"
    plugin.transcript = []
    server.script(Reply(calls=[call("search", query="Two")]))
    await plugin.turn("Four.", epoch="3", tools=MEMORY)
    assert texts(server.requests[-2]) == ["Four."] and "Two." in texts(server.requests[-1])[-1]
    assert len(sql(home, "SELECT 1 FROM action_log WHERE action_type = 'SESSION_SWITCH'")) == 2
    playfilo("fsck")


@pytest.mark.parametrize("memory", ["conversation", "all"])
async def test_only_the_plugins_setting_widens_memory(plugin, server, home, memory):
    configure(home, 'scope = "all"')
    await plugin.turn("The secret is quince.", conversation="bob")
    ((bobs,),) = sql(home, "SELECT id FROM nodes WHERE role = 'user'")
    searches = [call("search", query="secret"), call("search", query="secret", scope="all")]
    server.script(Reply(calls=[*searches, call("recall", hash=bobs)]))
    await plugin.turn("Tell me.", tools=MEMORY, memory=memory)
    found = ["quince" in each.sent for each in server.requests[-1].messages[2:]]
    assert found == [False, memory == "all", memory == "all"]


async def test_a_turn_that_is_not_recorded_leaves_nothing(plugin, server, home):
    plugin.transcript = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]
    server.script(Reply(calls=[tobe("")]))
    assert await plugin.turn("Go.", recorded=False, tools=MEMORY) == {}
    assert texts(server.requests[0]) == ["Hello.", "Hi.", "Go."] and "The jump is done" in server.requests[1].text
    assert not home.exists()


async def test_a_lost_file_is_rebuilt_and_a_forgotten_session_stays_forgotten(plugin, server):
    await plugin.turn("One.")
    with open_history() as history:
        (session,) = history.sessions(all_projects=True)
    Path(session.file).unlink()
    await plugin.turn("Two.")
    assert texts(server.requests[-1]) == ["One.", "OK.", "Two."]
    playfilo("forget", "--session", session.id, "--yes")
    plugin.transcript = [{"role": "user", "content": "One."}]
    await plugin.turn("Three.")
    assert texts(server.requests[-1]) == ["Three."]


async def test_a_tool_can_end_the_turn(plugin, server):
    plugin.on_call = lambda _: {"content": [], "last": True}
    server.script(Reply(calls=[call("send")]))
    assert await plugin.turn("Go.", tools=[SEND]) == {}
    assert len(server.requests) == 1 and plugin.told("message")[-1]["message"]["role"] == "toolResult"


@pytest.mark.parametrize(
    ("protocol", "api"),
    [(ANTHROPIC, "anthropic-messages"), (RESPONSES, "openai-responses"), (GEMINI, "google-generative-ai")],
)
async def test_each_protocol_gets_openclaws_key_and_headers(plugin, server, protocol, api, monkeypatch):
    for name, key in server.environ.items():
        monkeypatch.setenv(name, key)
    options = server.options(protocol)
    provider, _, name = options["model"].partition("/")
    model = {"provider": provider, "id": name, "api": api, "base_url": options["base_url"], "key": KEY}
    assert await plugin.turn("Go.", model=model | {"headers": {"x-team": "bees"}}) == {}
    assert [(each.protocol, each.key, each.headers["x-team"]) for each in server.requests] == [(protocol, KEY, "bees")]


@pytest.mark.parametrize("how", ["stopped", "gone", "garbled"])
async def test_a_turn_that_is_cut_short_keeps_its_history(plugin, server, how):
    server.script(hold := Hold())
    async with plugin.started(plugin.line("Think.")) as ending:
        await hold.reached()
        if how == "garbled":
            plugin.outgoing.write(b"{\n")
            assert "cannot read" in (await ending)["error"]
        elif how == "stopped":
            plugin.outgoing.close()
            assert await ending == {"aborted": True}
        else:
            plugin.incoming.close()
    assert await asyncio.to_thread(hold.hung_up.wait, 30)
    assert await plugin.turn("Again.") == {} and "Think." in server.requests[-1].text


async def test_a_stop_during_a_call_gives_it_a_result(plugin, server):
    plugin.on_call = lambda _: plugin.outgoing.close()
    server.script(Reply(calls=[call("send")]))
    assert await plugin.turn("Go.", tools=[SEND]) == {"aborted": True}
    assert plugin.told("message")[-1]["message"]["isError"]


async def test_bad_input_ends_the_turn_with_its_cause(plugin, server, home, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 10_000)
    cases = {
        b"not json": "cannot read",
        b"\xff": "cannot read",
        b"[]": "no JSON object",
        plugin.line("x" * 10_000): "larger than",
        plugin.line("Go.", protocol=0): "playfilo install openclaw",
        plugin.line("Go.", action="dance"): "turn.action must be",
        plugin.line(7): "turn.text must be",
        plugin.line("Go.", cwd=str(home / "nowhere")): "does not exist",
        plugin.line(" "): "is empty",
    }
    for line, cause in cases.items():
        async with plugin.started(line) as ending:
            assert cause in (await ending)["error"]
    assert not server.requests
    server.script(Failure.bad_key())
    error = (await plugin.turn("Go."))["error"]
    assert "check the key in OpenClaw" in error and KEY not in error
