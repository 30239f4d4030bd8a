import asyncio
import json
from dataclasses import dataclass
from itertools import pairwise

import pytest

from playfilo import LimitReached, OutputError, Text, open_agent
from playfilo.llm.scripted import ScriptedModel
from playfilo.types import UsageError
from tests.support.fake_server import CHAT
from tests.support.running import playfilo
from tests.support.tags import own_text

SCHEMA = {"type": "object", "properties": {"line": {"type": "integer"}}, "required": ["line"]}


@dataclass
class Bug:
    line: int


def answering(requests, *texts, **options):
    steps = [lambda request, text=text: requests.append(request) or [Text(text)] for text in texts]
    return open_agent(ScriptedModel(steps), persist=False, discover=False, **options)


@pytest.mark.parametrize("text", ['{"line": 3}', '```py\nx\n```\nSo:\r\n```json\r\n{"line": 3}\r\n```\r\nDone.'])
@pytest.mark.parametrize(("shape", "value"), [(Bug, Bug(3)), (SCHEMA, {"line": 3})])
async def test_a_wrong_answer_is_corrected_and_each_request_starts_the_next(project, text, shape, value):
    requests = []
    async with answering(requests, "Hello.", "Line 3.", '{"line": "x"}', text, "Bye.") as agent:
        await agent.prompt("Hi.")
        assert await agent.prompt("Find it.", output=shape) == value
        await agent.prompt("Thanks.")
        assert [(await agent.undo())[0].message.content[0].text for _ in range(2)] == ["Thanks.", "Find it."]
    sent = [own_text(request.messages[-1].text) for request in requests]
    assert '"required":["line"]' in sent[1] and "not JSON" in sent[2] and "line: " in sent[3] and sent[4] == "Thanks."
    for earlier, later in pairwise(requests):
        assert (earlier.system_prompt, earlier.tools) == (later.system_prompt, later.tools)
        assert list(later.messages[: len(earlier.messages)]) == list(earlier.messages)


async def test_it_gives_up_after_three_tries_and_the_session_goes_on(project):
    async with answering([], "{}", "{}", "{}", "[]") as agent:
        with pytest.raises(OutputError, match="after 3 tries: line: Field required"):
            await agent.prompt("Find it.", output=Bug)
        assert await agent.prompt("Any others?", output=list[Bug]) == []


async def test_limits_and_aborts_hold(project):
    async with answering([], "no", "no", max_steps=1) as agent:
        with pytest.raises(LimitReached):
            await agent.prompt("Find it.", output=Bug)
        agent.on("before_request", lambda _: asyncio.Event().wait())
        running = asyncio.create_task(agent.prompt("Find it.", output=Bug))
        await agent.abort()
        with pytest.raises(OutputError, match="aborted"):
            await running


@pytest.mark.parametrize("shape", [{"type": "thing"}, {"$schema": []}, asyncio.Lock, "Bug", 3])
async def test_a_bad_shape_is_refused_before_any_request(project, shape):
    async with answering([]) as agent:
        with pytest.raises(UsageError, match="JSON Schema"):
            await agent.prompt("Find it.", output=shape)
        assert agent.messages == ()


async def test_a_reference_is_never_fetched(project, server):
    async with answering([], "1") as agent:
        with pytest.raises(UsageError, match="which is not in it"):
            await agent.prompt("Find it.", output={"$ref": f"{server.url}/schema"})


def test_the_flag_prints_only_the_json(project, server):
    (project / "s.json").write_text("\ufeff" + json.dumps(SCHEMA, indent=1), newline="\r\n")
    server.script("Line 3.", '```json\n{"line": 3}\n```')
    done = playfilo(*server.args(CHAT), "-p", "--output-schema", "s.json", "Find it.", env=server.environ)
    assert json.loads(done.stdout) == {"line": 3}


@pytest.mark.parametrize("content", [None, "{", "[]", " " * 2**20 + "{}"], ids=["missing", "cut", "array", "large"])
def test_a_bad_schema_file_is_wrong_usage(project, content):
    if content:
        (project / "s.json").write_text(content)
    assert "s.json is none" in playfilo("-p", "--output-schema", "s.json", "Find it.", code=2).stderr
