"""What goes to a model and what comes back, over HTTP, in each protocol."""

import asyncio
import base64
import json
import random
from dataclasses import asdict, replace

import genai_prices
import pytest

from playfilo.history.messages import AssistantMessage, Text, Thinking, ToolCall, Usage, UserMessage
from playfilo.history.repair import Audience, repair
from playfilo.llm.model import Request
from playfilo.llm.providers import BUILT_IN
from tests.llm.pictures import picture
from tests.support.asking import ask, results, user
from tests.support.fake_server import (
    ANTHROPIC,
    CHAT,
    GEMINI,
    PROTOCOLS,
    RESPONSES,
    Call,
    Failure,
    Hold,
    Reply,
    Tokens,
    call,
)
from tests.support.fake_server.wire import seal

STEP = Reply(
    "Let me look.",
    "First the file — naïvely 🙂.\n\nThen the folder.",
    [call("read", path="é.txt"), call("bash", command="ls")],
    redacted=True,
)


def through_json(reply):
    return replace(reply, content=tuple(type(part)(**json.loads(json.dumps(asdict(part)))) for part in reply.content))


def chat_stream(*deltas, finish="stop", **last):
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "provider": "p"}
    chunks = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], **last})
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return Failure.http(200, body, {"content-type": "text/event-stream"})


async def test_a_reply_streams_and_arrives_whole(server, open_model, protocol):
    server.script(STEP)
    model, deltas = open_model(protocol), []
    reply = await ask(model, on_delta=deltas.append)

    assert (reply.text, reply.stop_reason, reply.content[0].text) == (STEP.text, "toolUse", STEP.thinking)
    assert [(each.name, each.arguments) for each in reply.calls] == [(c.name, c.arguments) for c in STEP.calls]
    assert (reply.api, f"{reply.provider}/{reply.model}") == (protocol, server.options(protocol)["model"])
    for index, part in enumerate(reply.content):
        own = [delta for delta in deltas if delta.index == index]
        streamed = "".join(delta.text for delta in own)
        if isinstance(part, ToolCall):
            assert json.loads(streamed) == part.arguments
            assert {(delta.kind, delta.call_id, delta.tool_name) for delta in own} == {("toolcall", part.id, part.name)}
        else:
            assert (streamed, {delta.kind for delta in own}) == (part.text, {type(part).__name__.lower()})
    request = server.requests[0]
    assert (request.system, request.tools, request.text) == ("Be brief.", ["read", "bash"], "Hello")


async def test_reasoning_returns_byte_for_byte_after_a_restart(server, open_model, protocol):
    server.script(STEP, STEP, Reply("Done.", "That should be all of it."))
    messages = [user("Hello")]
    for _ in range(4):
        reply = through_json(await ask(open_model(protocol), *messages, thinking="high"))
        messages += [reply, *(results(reply) or [user("Go on")])]

    sent = [message.thinking for message in server.requests[-1].messages if message.role == "assistant"]
    hidden = [""] if protocol in (ANTHROPIC, RESPONSES) else []
    assert sent == [[STEP.thinking, *hidden], [STEP.thinking, *hidden], ["That should be all of it."]]
    if protocol == GEMINI:
        turns = [turn for turn in server.requests[-1].body["contents"] if turn["role"] == "model"]
        signatures = [
            part["thoughtSignature"] for turn in turns for part in turn["parts"] if "thoughtSignature" in part
        ]
        stored = [part.signature for message in messages[:-2] for part in message.content if part.signature]
        assert len(stored) == 3
        assert list(map(base64.urlsafe_b64decode, signatures)) == list(map(base64.b64decode, stored))


async def test_history_without_signatures_is_accepted_and_shows_no_thinking(server, open_model, protocol):
    foreign = AssistantMessage((Thinking("A private thought"), Text("Looking."), ToolCall("call_1", "read")), "toolUse")
    await ask(open_model(protocol), user("Hello"), foreign, *results(foreign), thinking="low")
    assert server.requests[0].text == "Hello\nLooking.\nok"
    if protocol == RESPONSES:  # llama.cpp refuses a reply that does not say what it is.
        assert server.requests[0].body["input"][1]["type"] == "message"


async def test_a_repaired_history_is_accepted_whoever_wrote_it(server, open_model):
    chance, models = random.Random(1), [open_model(protocol) for protocol in PROTOCOLS]
    steps = [STEP, STEP, "Done.", Reply(thinking="Cut off in thought", stop="length"), Reply(" \n", "So", STEP.calls)]
    server.default = lambda request: chance.choice(steps)
    messages, model = [user("Hello")], models[0]
    for _ in range(80):
        model = chance.choice([*models, *[model] * 8])
        sent, binding = repair(
            messages, Audience(model.info.provider, model.info.api, model.info.id, "prompt", "tools")
        )
        reply = replace(through_json(await ask(model, *sent, thinking="low")), made_with=binding)
        messages += [reply, *results(reply, Text(chance.choice(["", "ok"])))]
        if chance.random() < 0.3:
            messages[chance.randint(1, len(messages)) :] = [user("A note")]
    with_reasoning = {
        request.protocol for request in server.requests if any(seen.thinking for seen in request.messages)
    }
    assert with_reasoning == set(PROTOCOLS)


async def test_a_reply_that_ran_out_of_room_says_so(server, open_model, protocol):
    server.script(Reply("Half a", stop="length"))
    reply = await ask(open_model(protocol))
    assert (reply.text, reply.stop_reason) == ("Half a", "length")


async def test_a_failed_result_keeps_its_text(server, open_model, protocol):
    step = AssistantMessage((ToolCall("call_1", "bash"),), "toolUse")
    await ask(open_model(protocol), user("Hello"), step, *results(step, Text('a "b"\nc'), is_error=True))
    assert server.requests[0].messages[-1].text == 'a "b"\nc'
    if protocol == ANTHROPIC:
        assert server.requests[0].body["messages"][-1]["content"][0]["is_error"]


async def test_images_go_in_prompts_and_results(server, open_model, protocol):
    step = AssistantMessage((ToolCall("call_1", "read"), ToolCall("call_2", "read")), "toolUse")
    png, jpeg = picture(), picture("JPEG")
    await ask(open_model(protocol), UserMessage((Text("See"), png)), step, *results(step, Text("An image"), jpeg))
    assert [data for seen in server.requests[0].messages for data in seen.images] == [png.data, jpeg.data, jpeg.data]


async def test_an_image_that_the_model_cannot_read_becomes_a_remark(server, open_model):
    await ask(open_model(CHAT, "openrouter/deepseek/deepseek-v3.2"), UserMessage((Text("See"), picture())))
    assert server.requests[0].text == "See\n(An image was left out: this model cannot read image/png.)"


@pytest.mark.parametrize("protocol", [ANTHROPIC, RESPONSES, CHAT])
@pytest.mark.parametrize("raw", ['{"path": "a', "[1]", '{"a":' * 300 + "1" + "}" * 300, "[" * 100_000], ids=len)
async def test_malformed_arguments_are_kept_and_the_conversation_goes_on(server, open_model, protocol, raw):
    server.script(Reply(calls=[Call("read", raw)]))
    model = open_model(protocol)
    reply = await ask(model)
    assert [(each.arguments, each.malformed) for each in reply.calls] == [({}, raw)]
    assert (await ask(model, user("Hello"), reply, *results(reply))).text == "OK."


@pytest.mark.parametrize("depth", [199, 300])
async def test_nested_arguments_never_jam_a_conversation(server, open_model, protocol, depth):
    arguments = json.loads('{"a":' * depth + "1" + "}" * depth)
    server.script(Reply(calls=[Call("read", arguments)]))
    model = open_model(protocol)
    reply = await ask(model)
    assert reply.calls[0].arguments == (arguments if depth < 200 else {})
    assert (await ask(model, user("Hello"), reply, *results(reply))).text == "OK."


@pytest.mark.parametrize("protocol", [ANTHROPIC, RESPONSES, CHAT])
@pytest.mark.parametrize(("raw", "arguments"), [("", {}), ('{ "path": "\\u00e9" }', {"path": "é"})])
async def test_arguments_in_any_spelling_return(server, open_model, protocol, raw, arguments):
    server.script(Reply(thinking="Which file?", calls=[Call("read", raw)]))
    model = open_model(protocol)
    reply = through_json(await ask(model))
    await ask(model, user("Hello"), reply, *results(reply))
    assert reply.calls[0].arguments == server.requests[1].messages[1].calls[0].arguments == arguments


@pytest.mark.parametrize("prompt", [1_000, 400_000])
@pytest.mark.parametrize("protocol", [ANTHROPIC, RESPONSES, GEMINI])
async def test_usage_and_cost_agree_with_the_catalog(server, open_model, protocol, prompt):
    written = 300 if protocol == ANTHROPIC else 0
    server.script(Reply("Hi", usage=Tokens(prompt, 50, 2_000, written)))
    reply = await ask(open_model(protocol))
    assert replace(reply.usage, cost=None) == Usage(prompt, 50, 2_000, written)
    used = {"output_tokens": 50, "cache_read_tokens": 2_000, "cache_write_tokens": written}
    listed = genai_prices.Usage(input_tokens=prompt + 2_000 + written, **used)
    price = genai_prices.calc_price(listed, reply.model, provider_id=reply.provider)
    assert reply.usage.cost.total == pytest.approx(float(price.total_price))
    assert reply.usage.cost.output == pytest.approx(float(price.output_price))


async def test_unknown_usage_and_prices_stay_unknown(server, open_model):
    server.script(Reply("Hi", usage=Tokens(10, 5)), chat_stream({"content": "Hi"}))
    model = open_model(CHAT)
    assert (await ask(model)).usage == Usage(10, 5, cost=None)
    assert (await ask(model)).usage is None


async def test_a_configured_model_has_its_own_prices_limit_and_reasoning(server, open_model):
    toml = "[providers.lab.models.big]\nmax_output = 900\nreasoning = true\nprices = { input = 2, output = 10 }"
    server.script(Reply("Hi", usage=Tokens(1_000, 100, 500)))
    reply = await ask(open_model(CHAT, "lab/big", toml), thinking="high", room=50_000)
    assert reply.usage.cost.total == pytest.approx(0.004)
    assert (server.requests[0].body["max_tokens"], server.requests[0].body["reasoning_effort"]) == (900, "high")


def output_limit(body):
    body = body.get("generationConfig", body)
    return body.get("max_tokens") or body.get("max_output_tokens") or body.get("maxOutputTokens")


async def test_the_reply_is_limited_to_the_room_and_never_to_more_than_the_model_gives(server, open_model, protocol):
    model = open_model(protocol)
    await ask(model, room=700)
    await ask(model, room=900_000)
    assert [output_limit(each.body) for each in server.requests] == [700, 128_000 if protocol == ANTHROPIC else None]


@pytest.mark.parametrize(("room", "budget"), [(None, 16_384), (6_000, 3_000), (1_500, None)])
async def test_a_thinking_budget_fits_the_room(server, open_model, room, budget):
    await ask(open_model(ANTHROPIC, "anthropic/claude-haiku-4-5"), thinking="high", room=room)
    assert server.requests[0].body.get("thinking", {}).get("budget_tokens") == budget


@pytest.mark.parametrize(
    ("protocol", "effort", "off"),
    [
        (ANTHROPIC, lambda body: body.get("output_config", {}).get("effort"), None),
        (RESPONSES, lambda body: body["reasoning"]["effort"], "none"),
        (GEMINI, lambda body: body["generationConfig"]["thinkingConfig"]["thinking_level"].lower(), "minimal"),
    ],
)
async def test_thinking_levels_reach_the_provider(server, open_model, protocol, effort, off):
    model = open_model(protocol)
    for level in ("off", "low", "high"):
        await ask(model, thinking=level)
    assert [effort(request.body) for request in server.requests] == [off, "low", "high"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name",
    [
        name if each.default_model else f"{name}/qwen3"
        for name, each in BUILT_IN.items()
        if name not in ("azure", "bedrock", "vertex")
    ],
)
async def test_default_models_take_every_level_and_a_second_step(server, open_model, name):
    protocol = {"anthropic": ANTHROPIC, "openai": RESPONSES, "google": GEMINI}.get(name, CHAT)
    model = open_model(protocol, name)
    server.script(STEP)
    reply = await ask(model, thinking="medium")
    for level in ("off", "minimal", "xhigh"):
        await ask(model, user("Hello"), reply, *results(reply), thinking=level)
    assert server.requests[-1].system == "Be brief."


async def test_prompts_are_cached_and_not_stored(server, open_model):
    await ask(open_model(ANTHROPIC))
    await ask(open_model(RESPONSES), cache_key="session-1")
    anthropic, openai = (request.body for request in server.requests)
    marked = anthropic["tools"][-1], anthropic["system"][-1], anthropic["messages"][-1]["content"][-1]
    assert all("cache_control" in block for block in marked)
    assert (openai["prompt_cache_key"], openai["store"]) == ("session-1", False)
    assert openai["include"] == ["reasoning.encrypted_content"]


async def test_a_request_needs_no_tools_and_no_system_prompt(server, open_model, protocol):
    reply = await open_model(protocol).complete(Request("", [user("Hello")]), lambda delta: None)
    assert (reply.text, reply.stop_reason, server.requests[0].system) == ("OK.", "stop", "")


async def test_thinking_in_tags_is_thinking_and_does_not_return(server, open_model):
    server.script(chat_stream({"content": "<think>"}, {"content": "Hm"}, {"content": "</think>"}, {"content": "Yes"}))
    model = open_model(CHAT)
    reply = await ask(model)
    await ask(model, user("Hello"), reply, user("Sure?"))
    assert reply.content == (Thinking("Hm"), Text("Yes"))
    assert server.requests[1].body["messages"][2] == {"role": "assistant", "content": "Yes"}


async def test_openrouter_gets_its_reasoning_details_back_and_names_its_own_price(server, open_model):
    details = [
        {
            "type": "reasoning.text",
            "text": "Hm",
            "signature": seal(CHAT, 1),
            "format": "anthropic-claude-v1",
            "index": 0,
        },
        {"type": "reasoning.encrypted", "data": seal(CHAT, 2), "id": "rs_1", "format": "unknown", "index": 1},
    ]
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10, "cost": 0.25}
    server.script(chat_stream({"reasoning_details": details}, {"content": "Yes"}, usage=usage))
    model = open_model(CHAT, "openrouter/anthropic/claude-sonnet-4.6")
    reply = through_json(await ask(model))
    await ask(model, user("Hello"), reply, user("Sure?"))
    sent = server.requests[1].body["messages"][2]["reasoning_details"]
    assert [{key: value for key, value in detail.items() if value is not None} for detail in sent] == details
    assert reply.usage.cost.total == 0.25
    assert "cache_control" in json.dumps(server.requests[1].body)


async def test_cancelling_closes_the_stream(server, open_model, protocol):
    server.script(hold := Hold("Working on it"))
    model, streaming = open_model(protocol), asyncio.Event()
    task = asyncio.create_task(ask(model, on_delta=lambda delta: streaming.set()))
    await streaming.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(hold.hung_up.wait, 30)
    assert (await ask(model)).text == "OK."


async def test_a_listeners_exception_is_not_the_models(server, open_model, protocol):
    server.script(hold := Hold())
    with pytest.raises(ZeroDivisionError):
        await ask(open_model(protocol), on_delta=lambda delta: 1 / 0)
    assert await asyncio.to_thread(hold.hung_up.wait, 30)


@pytest.mark.parametrize("protocol", [RESPONSES, CHAT])
async def test_optional_arguments_stay_optional(server, open_model, protocol):
    await ask(open_model(protocol))
    tool = server.requests[0].body["tools"][0]
    tool = tool.get("function", tool)
    # Responses takes a tool without the flag as strict, which makes every argument required.
    assert tool.get("strict", protocol == RESPONSES) is False
    assert not tool["parameters"].get("required")
