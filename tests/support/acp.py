"""An editor, with Playfilo served in this process over pipes. It checks each message against the published schema."""

import asyncio
import itertools
import json
import os
from contextlib import asynccontextmanager
from functools import cache, partial

from jsonschema import Draft202012Validator

from playfilo import mcp_tools, open_history
from playfilo.hosts.acp import Openers
from playfilo.hosts.acp.server import serve
from tests.support.needs import ROOT, need
from tests.support.running import agent_on

PACKAGES = ROOT / ".tools" / "acpx" / "node_modules"


@cache
def _definitions():
    file = PACKAGES / "@agentclientprotocol" / "sdk" / "schema" / "schema.json"
    need(file.exists(), "ACP's schema: run .ci/install-acpx")
    return json.loads(file.read_text())["$defs"]


@cache
def _validator(method, is_response):
    """The schema's top level admits any method's message as an extension's, so each is held to its own definition."""
    (name,) = (
        ["Error"]
        if method is None
        else (
            name
            for name, each in _definitions().items()
            if each.get("x-method") == method and name.endswith("Response") == is_response
        )
    )
    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": _definitions()})


def check(message, asked=None):
    """`asked` is the method of the request that the message answers."""
    assert message["jsonrpc"] == "2.0"
    if "method" in message:
        _validator(message["method"], False).validate(message["params"])
    elif "error" in message:
        _validator(None, True).validate(message["error"])
    else:
        _validator(asked, True).validate(message["result"])


class Client:
    def __init__(self, reader, writer, serving):
        self.reader, self.writer, self.serving = reader, writer, serving
        self.messages = []
        self.answers = {}
        """By method: a function from the parameters of a request of Playfilo's to the result."""
        self.session = None
        self._asked = {}
        self._ids = itertools.count()

    def write(self, **message):
        self.writer.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")

    def send(self, method, **params):
        self._asked[number := f"c{next(self._ids)}"] = method
        self.write(id=number, method=method, params={"sessionId": self.session} | params)
        return number

    def cancel(self):
        self.write(method="session/cancel", params={"sessionId": self.session})

    async def until(self, condition):
        while line := await self.reader.readline():
            self.messages.append(message := json.loads(line))
            check(message, self._asked.get(message.get("id")))
            if "id" in message and (answer := self.answers.get(message.get("method"))):
                self.write(id=message["id"], result=answer(message["params"]))
            if condition(message):
                return message
        raise AssertionError(f"The output ended: {self.messages[-3:]}")

    async def response(self, number):
        def is_it(message):
            return "method" not in message and message["id"] == number

        return next(filter(is_it, self.messages if number else ()), None) or await self.until(is_it)

    async def result(self, method, **params):
        response = await self.response(self.send(method, **params))
        assert "result" in response, response
        return response["result"]

    async def error(self, method, **params):
        error = (await self.response(self.send(method, **params)))["error"]
        return error["code"], error["message"]

    async def new_session(self, cwd, servers=()):
        opened = await self.result("session/new", cwd=str(cwd), mcpServers=list(servers))
        self.session = opened["sessionId"]
        return opened

    def begin(self, *blocks):
        self.messages.clear()
        return self.send("session/prompt", prompt=[text(each) if isinstance(each, str) else each for each in blocks])

    async def prompt(self, *blocks):
        """`messages` then has those of this prompt alone."""
        response = await self.response(self.begin(*blocks))
        assert "result" in response, response
        return response["result"]

    def updates(self, kind):
        found = [each["params"]["update"] for each in self.messages if each.get("method") == "session/update"]
        return [update for update in found if update["sessionUpdate"] == kind]

    def requests(self, method):
        return [each["params"] for each in self.messages if each.get("method") == method]

    def said(self, kind="agent_message_chunk"):
        """The text of each message."""
        groups = itertools.groupby(self.updates(kind), lambda update: update["messageId"])
        return ["".join(chunk["content"].get("text", "") for chunk in chunks) for _, chunks in groups]

    def steps(self):
        """Each as its updates leave it."""
        steps = {start["toolCallId"]: start for start in self.updates("tool_call")}
        assert len(steps) == len(self.updates("tool_call"))
        for update in self.updates("tool_call_update"):
            steps[update["toolCallId"]] = steps[update["toolCallId"]] | update
        return list(steps.values())

    def choose(self, kind):
        def answer(request):
            option = next(option for option in request["options"] if option["kind"] == kind)
            return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}

        self.answers["session/request_permission"] = answer


def text(words):
    return {"type": "text", "text": words}


@asynccontextmanager
async def connected(server, able=None, extensions=(), **options):
    _definitions()

    def agent(*, mcp_servers, **of_session):
        mcp = partial(mcp_tools, servers=mcp_servers, background=True)
        return agent_on(server, extensions=[*extensions, mcp], **options, **of_session)

    (source, to_server), (from_server, sink) = os.pipe(), os.pipe()
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(1 << 26)
    incoming, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(from_server))
    outgoing, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(to_server, "w"))
    client = Client(reader, outgoing, asyncio.create_task(serve(Openers(agent, open_history), source, sink)))
    try:
        client.greeting = await client.result("initialize", protocolVersion=1, clientCapabilities=able or {})
        yield client
    finally:
        outgoing.close()
        await reader.read()
        await client.serving
        incoming.close()
