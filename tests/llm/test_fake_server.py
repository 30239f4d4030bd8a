"""The fake server guards every other test, so each of its rules is shown to reject."""

import copy
import http.client
import json

import pytest

from tests.support.fake_server import ANTHROPIC, CHAT, GEMINI, RESPONSES, FakeServer, Reply, call

PATHS = {
    ANTHROPIC: "/v1/messages",
    RESPONSES: "/v1/responses",
    CHAT: "/v1/chat/completions",
    GEMINI: "/v1beta/models/gemini-3:streamGenerateContent?alt=sse",
}
STEP = Reply("Looking.", "First I look around.", [call("read", path="a"), call("bash", command="ls")], redacted=True)


def post(server, protocol, body):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    connection.request("POST", PATHS[protocol], json.dumps(body))
    response = connection.getresponse()
    lines = response.read().decode().splitlines()
    connection.close()
    return response.status, [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def anthropic_step(body, events):
    blocks = [event["content_block"] for event in events if event["type"] == "content_block_start"]
    for event in events:
        if event["type"] == "content_block_delta":
            (field,) = event["delta"].keys() - {"type"}
            blocks[event["index"]][field] = blocks[event["index"]].get(field, "") + event["delta"][field]
    calls = [block for block in blocks if block["type"] == "tool_use"]
    for block in calls:
        block["input"] = json.loads(block.pop("partial_json"))
    results = [{"type": "tool_result", "tool_use_id": block["id"], "content": "ok"} for block in calls]
    body["messages"] += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


def responses_step(body, events):
    items = events[-1]["response"]["output"]
    ids = [item["call_id"] for item in items if "call_id" in item]
    body["input"] += [*items, *({"type": "function_call_output", "call_id": id, "output": "ok"} for id in ids)]


def chat_step(body, events):
    deltas = [choice["delta"] for event in events for choice in event["choices"]]
    calls = [call for delta in deltas for call in delta.get("tool_calls", []) if "id" in call]
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in calls]
    body["messages"] += [{"role": "assistant", "content": "Looking.", "tool_calls": calls}, *results]


def gemini_step(body, events):
    parts = [part for event in events for part in event["candidates"][0]["content"]["parts"] if "functionCall" in part]
    results = [{"functionResponse": {"name": p["functionCall"]["name"], "response": {"output": "ok"}}} for p in parts]
    body["contents"] += [{"role": "model", "parts": parts}, {"role": "user", "parts": results}]


@pytest.fixture(scope="module")
def conversations():
    """A server, and for each protocol a request that it accepts: a prompt and three steps of two calls."""
    hello = {"role": "user", "content": "Hello"}
    base = {"model": "m", "stream": True}
    starts = {
        ANTHROPIC: (anthropic_step, {**base, "system": "Be brief.", "max_tokens": 2000, "messages": [hello]}),
        RESPONSES: (responses_step, {**base, "input": [hello]}),
        CHAT: (chat_step, {**base, "messages": [hello]}),
        GEMINI: (gemini_step, {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}),
    }
    with FakeServer(default=STEP) as server:
        for protocol, (step, body) in starts.items():
            for _ in range(3):
                step(body, post(server, protocol, body)[1])
            assert post(server, protocol, body)[0] == 200
        yield server, {protocol: body for protocol, (_, body) in starts.items()}


DELETE = object()


def changed(body, changes):
    """A copy with each `"a.0.b": value` applied in turn. A function gets the whole request."""
    body = copy.deepcopy(body)
    for path, value in changes.items():
        *parents, last = [int(key) if key.isdigit() else key for key in path.strip().split(".")]
        holder = body
        for key in parents:
            holder = holder[key]
        if value is DELETE:
            del holder[last]
        elif last == "+":
            holder.append(value(body) if callable(value) else value)
        else:
            holder[last] = value(body) if callable(value) else value
    return body


def without_reasoning(message):
    return {f"messages.{message}.content": lambda body: body["messages"][message]["content"][2:]}


NOT_A_PNG = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGVsbG8="}}
BROKEN = [
    (ANTHROPIC, {"messages.6.content.1": DELETE}, "exactly one tool_result"),
    (ANTHROPIC, {"messages.6.content.+": lambda body: body["messages"][6]["content"][0]}, "exactly one tool_result"),
    (ANTHROPIC, {"messages.6.content.0.tool_use_id": "other"}, "unexpected tool_use_id"),
    (
        ANTHROPIC,
        {"messages.6.content": lambda b: [{"type": "text", "text": "x"}, *b["messages"][6]["content"]]},
        "first",
    ),
    (ANTHROPIC, {"messages.5.content.3.id": lambda body: body["messages"][1]["content"][3]["id"]}, "unique"),
    (ANTHROPIC, {"messages.5.content.3.id": "call_1|fc_2"}, "must match"),
    (ANTHROPIC, {"messages.+": {"role": "user", "content": []}}, "non-empty"),
    (ANTHROPIC, {"messages.+": {"role": "user", "content": " "}}, "non-whitespace"),
    (ANTHROPIC, {"messages.+": {"role": "user", "content": "\ud83d"}}, "surrogate"),
    (ANTHROPIC, {"messages.6.content.+": NOT_A_PNG}, "could not process image"),
    (ANTHROPIC, {"messages.+": {"role": "assistant", "content": "So"}}, "end with a user message"),
    (ANTHROPIC, {"thinking": {"type": "enabled", "budget_tokens": 2000}}, "budget_tokens"),
    (ANTHROPIC, {"messages.1.content.0.thinking": "Other thoughts"}, "cannot be modified"),
    (ANTHROPIC, {"messages.1.content.0.signature": "bm9wZQ=="}, "not one of ours"),
    (ANTHROPIC, {"messages.1.content.1": DELETE}, "middle one"),
    (ANTHROPIC, {"messages.1.content": lambda b: [b["messages"][1]["content"][i] for i in (1, 0, 2, 3, 4)]}, "order"),
    (ANTHROPIC, without_reasoning(3), "only the oldest"),
    (ANTHROPIC, without_reasoning(5), "only the oldest"),
    (ANTHROPIC, {"system": "Be long."}, "earlier messages changed"),
    (ANTHROPIC, {"tools": [{"name": "new", "input_schema": {}}]}, "earlier messages changed"),
    (ANTHROPIC, {"messages.2.content.0.content": "edited"}, "earlier messages changed"),
    (CHAT, {"messages.9": DELETE}, "must be followed"),
    (CHAT, {"messages.3": {"role": "user", "content": "Wait"}}, "must be followed"),
    (CHAT, {"messages.1": DELETE}, "must answer a preceding call"),
    (CHAT, {"messages.1.tool_calls.0.id": "x" * 41, "messages.2.tool_call_id": "x" * 41}, "40 characters"),
    (CHAT, {"messages.+": {"role": "assistant", "content": None}}, "content or calls"),
    (CHAT, {"messages.1.content": "First I look around. Looking."}, "visible text"),
    (CHAT, {"messages.1.content": "<think>Hm</think>"}, "visible text"),
    (RESPONSES, {"input.6": DELETE}, "no tool output"),
    (RESPONSES, {"input.5": DELETE}, "no tool call"),
    (RESPONSES, {"input.4.call_id": "x" * 65, "input.6.call_id": "x" * 65}, "64 characters"),
    (RESPONSES, {"input.3": DELETE}, "without its following item"),
    (RESPONSES, {"input.2": DELETE, "input.1": DELETE}, "without its reasoning item"),
    (RESPONSES, {"input.1.encrypted_content": DELETE}, "not stored"),
    (RESPONSES, {"input.1.summary": []}, "as it was issued"),
    (RESPONSES, {"input.3.phase": DELETE}, "as it was issued"),
    (RESPONSES, {"input.4.arguments": '{"path": "a"}'}, "as it was issued"),
    (GEMINI, {"contents.2.parts.1": DELETE}, "as many function responses"),
    (GEMINI, {"contents.6": DELETE}, "as many function responses"),
    (GEMINI, {"contents.2.parts": lambda body: body["contents"][2]["parts"][::-1]}, "in the order"),
    (GEMINI, {"contents.3.parts.0.thoughtSignature": DELETE}, "missing a thought_signature"),
    (
        GEMINI,
        {"contents.3.parts.1.thoughtSignature": lambda b: b["contents"][3]["parts"][0]["thoughtSignature"]},
        "part",
    ),
]
ALLOWED = [
    (ANTHROPIC, without_reasoning(1)),
    (ANTHROPIC, without_reasoning(1) | without_reasoning(3) | without_reasoning(5) | {"system": "Be long."}),
    (ANTHROPIC, {"messages": lambda body: [*body["messages"][:5], {"role": "user", "content": "A note"}]}),
    (ANTHROPIC, {"messages.0.content": [{"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}]}),
    (GEMINI, {"contents.3.parts.0.thoughtSignature": "skip_thought_signature_validator"}),
    (GEMINI, {"contents.3.parts.0.thoughtSignature": DELETE, "contents.+": {"role": "user", "parts": [{"text": "x"}]}}),
]


@pytest.mark.parametrize(("protocol", "changes", "reason"), BROKEN)
def test_a_broken_rule_is_rejected(conversations, protocol, changes, reason):
    server, bodies = conversations
    assert post(server, protocol, changed(bodies[protocol], changes))[0] == 400
    assert reason in server.rejections.pop()


@pytest.mark.parametrize(("protocol", "changes"), ALLOWED)
def test_what_providers_allow_is_accepted(conversations, protocol, changes):
    server, bodies = conversations
    assert post(server, protocol, changed(bodies[protocol], changes))[0] == 200


def test_another_providers_signature_is_rejected(conversations):
    server, bodies = conversations
    from_anthropic = bodies[ANTHROPIC]["messages"][1]["content"][0]["signature"]
    for protocol, changes in {
        ANTHROPIC: {"messages.1.content.0.signature": bodies[RESPONSES]["input"][1]["encrypted_content"]},
        RESPONSES: {"input.1.encrypted_content": from_anthropic},
        CHAT: {"messages.1.reasoning_details": [{"signature": from_anthropic}]},
        GEMINI: {"contents.1.parts.0.thoughtSignature": from_anthropic},
    }.items():
        assert post(server, protocol, changed(bodies[protocol], changes))[0] == 400
        assert "it was issued by" in server.rejections.pop()


def test_a_rejection_fails_the_test_that_caused_it():
    with pytest.raises(AssertionError, match="at least one message"), FakeServer() as server:
        post(server, CHAT, {"model": "m", "stream": True, "messages": []})
