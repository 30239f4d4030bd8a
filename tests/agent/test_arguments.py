import pytest

from playfilo import Tool
from playfilo.agent.arguments import checked
from tests.support.fake_server import Reply, call
from tests.support.running import agent_on

PAIR = {"type": "object", "properties": {"at": {"type": "integer"}, "text": {"type": "string"}}}


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        ({"type": "array", "items": PAIR}, '[{"at": "3", "text": "a\n\tb"}]', [{"at": 3, "text": "a\n\tb"}]),
        ({"type": "array", "items": PAIR}, '{"text": "[1]"}', [{"text": "[1]"}]),
        ({"type": "array", "items": PAIR}, ['{"at": 1.0}'], [{"at": 1}]),
        ({"type": ["array", "null"]}, "[1]", [1]),
        ({"anyOf": [{"type": "boolean"}, {"type": "null"}]}, "True", True),
        ({"anyOf": [{"type": "string"}, {"type": "array"}]}, "[1]", "[1]"),
        ({}, "[1]", "[1]"),
    ],
)
def test_a_value_sent_as_text_is_read_as_meant(schema, sent, meant):
    tool = Tool("try", "", {"type": "object", "properties": {"value": schema}}, None)
    assert checked(tool, {"value": sent}) == {"value": meant}


async def test_edits_as_a_string_with_bare_line_breaks(server, project):
    (project / "a.txt").write_text("one\ntwo\n")
    server.script(Reply(calls=[call("edit", path="a.txt", edits='[{"oldText": "one\ntwo", "newText": "1\n\t2"}]')]))
    async with agent_on(server) as agent:
        await agent.prompt("go")
    assert (project / "a.txt").read_text() == "1\n\t2\n"
