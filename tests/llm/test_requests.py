"""What particular hosts and models need to be sent."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from playfilo.history.messages import AssistantMessage, ToolCall, ToolSpec
from playfilo.history.repair import Audience, repair
from playfilo.llm.connect import prepare
from playfilo.llm.model import Request
from playfilo.llm.schemas import portable
from tests.support.asking import ask, results, user
from tests.support.fake_server import ANTHROPIC, CHAT, Call, Reply, Tokens

TUPLE = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {
        "items": {"type": "array", "items": [{"type": "number"}, {"type": "string"}], "additionalItems": False},
        "size": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "required": True, "default": {"items": []}},
    },
}
EITHER = {
    "oneOf": [
        {"properties": {"kind": {"const": "file"}, "path": {"type": "string"}}, "required": ["kind", "path"]},
        {"$ref": "#/definitions/page"},
    ],
    "definitions": {
        "page": {"properties": {"kind": {"const": "page"}, "url": {"type": "string"}}, "required": ["kind", "url"]}
    },
}


async def test_any_tools_schema_is_accepted_and_keeps_its_arguments(server, open_model, protocol):
    tools = [ToolSpec("plot", "Plots.", TUPLE), ToolSpec("open", "Opens.", EITHER), ToolSpec("bare", "Is.", {})]
    await open_model(protocol).complete(Request("", [user("Hello")], tools), lambda delta: None)
    sent = json.dumps(server.requests[0].body["tools"])
    assert all(f'"{name}": {{' in sent for name in ("kind", "path", "url", "size")) and "oneOf" not in sent


def test_an_older_draft_keeps_its_meaning():
    schema = portable(TUPLE)
    Draft202012Validator.check_schema(schema)
    samples = [{"items": [1, "a"]}, {"items": ["a"]}, {"items": [1, "a", 2]}, {"size": 1}, {"size": 0}]
    assert [Draft202012Validator(schema).is_valid(each) for each in samples] == [True, False, False, True, False]
    assert schema["properties"]["size"]["default"] == {"items": []}


def test_forms_become_one_object_that_says_what_they_are():
    schema = portable(EITHER)
    assert (list(schema["properties"]), schema["required"]) == (["kind", "path", "url"], ["kind"])
    assert schema["description"].endswith("(kind=file, path) or (kind=page, url).")
    both = portable({"allOf": [EITHER["definitions"]["page"], {"required": ["x"]}, {"$ref": "#/allOf"}]})
    assert both["required"] == ["kind", "url", "x"]
    assert portable({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}})["properties"] == {}


async def sent_ids(server, model, *messages):
    await ask(model, *repair(messages, Audience(model.info.provider, CHAT, model.info.id, "prompt", "tools"))[0])
    return [call.id for seen in server.requests[-1].messages for call in seen.calls]


@pytest.mark.parametrize("name", ["moonshotai", "openrouter/moonshotai/kimi-k2.7-code"])
async def test_kimi_gets_its_own_ids_back_and_others_in_their_form(server, open_model, name):
    server.script(Reply(calls=[Call("read", {}, "functions.read:0")]))
    model = open_model(CHAT, name)
    own, foreign = await ask(model), AssistantMessage((ToolCall("toolu_01", "bash"),), "toolUse")
    steps = [each for reply in (own, foreign, own) for each in (reply, *results(reply))]
    assert await sent_ids(server, model, user("Hello"), *steps) == [
        "functions.read:0",
        "functions.bash:1",
        "functions.read:2",
    ]
    assert all(seen.thinking for seen in server.requests[-1].messages if seen.calls)


@pytest.mark.parametrize("name", ["mistral", "vllm/Devstral-Small"])
async def test_mistrals_ids_have_nine_letters(server, open_model, name):
    step = AssistantMessage((ToolCall("AbC123xyz", "read"), ToolCall("toolu_01", "bash")), "toolUse")
    own, foreign = await sent_ids(server, open_model(CHAT, name), user("Hello"), step, *results(step))
    assert own == "AbC123xyz" and re.fullmatch("[a-zA-Z0-9]{9}", foreign)


@pytest.mark.parametrize(
    ("name", "efforts"),
    [
        ("xai", ["low", "medium", "high"]),
        ("xai/grok-4.3", ["none", "medium", "high"]),
        ("groq", ["low", "medium", "high"]),
        ("cerebras", ["low", "medium", "high"]),
        ("ollama/gpt-oss:20b", ["low", "medium", "high"]),
        ("xai/grok-4.20", None),
        ("groq/llama-3.3-70b-versatile", None),
        ("cerebras/qwen-3.8-27b", None),
        ("openai-compatible/fake", None),
    ],
)
async def test_the_thinking_level_is_sent_or_said_to_have_no_effect(server, open_model, name, efforts):
    model = open_model(CHAT, name)
    assert not [remark for remark in await prepare(model, None) if "thinking" in remark]
    remarks = await prepare(model, "high") + await prepare(model, "low")
    for level in ("off", "medium", "xhigh"):
        await ask(model, thinking=level)
    sent = [request.body.get("reasoning_effort") for request in server.requests]
    assert sent == efforts if efforts else sent[1:] == [None, None]
    assert ["no effect" in remark for remark in remarks] == ([] if efforts else [True])


async def test_the_one_hour_cache_is_asked_for_and_paid_for(server, open_model):
    server.default = Reply("Hi", usage=Tokens(0, 1, 0, 1_000_000))
    usual = await ask(open_model(ANTHROPIC))
    long = await ask(open_model(ANTHROPIC, toml="[providers.anthropic]\ncache = '1h'"))
    assert [json.dumps(request.body).count('"ttl": "1h"') for request in server.requests] == [0, 3]
    assert long.usage.cost.cache_write == pytest.approx(usual.usage.cost.cache_write * 2 / 1.25)


async def test_openrouter_is_told_the_session(server, open_model):
    toml = "[providers.openrouter]\ncache = '1h'"
    await ask(open_model(CHAT, "openrouter/anthropic/claude-sonnet-4.6", toml), cache_key="session-1")
    await ask(open_model(CHAT), cache_key="session-1")
    assert [request.body.get("session_id") for request in server.requests] == ["session-1", None]
    assert '"ttl": "1h"' in json.dumps(server.requests[0].body)
