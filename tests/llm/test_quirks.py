"""Servers that depart from Chat Completions, and models that slip."""

import json
from itertools import pairwise

import pytest

from playfilo.history.messages import AssistantMessage, Text, Thinking, ToolCall, Usage
from playfilo.llm.model import Delta, ModelError
from playfilo.llm.slips import loads_as_meant, writes_a_call
from playfilo.llm.wire.quirks.thinking import Unopened
from playfilo.text import MASK
from tests.support.asking import ask, results, user
from tests.support.fake_server import CHAT, Call, Failure, Reply, Tokens, call
from tests.support.fake_server.chat import strict_template
from tests.support.fake_server.cutting import WAYS

CALLS = [call("read", path="a\u2028.txt"), call("read", path="b}{.txt"), call("bash", command="echo {}")]


def made(reply):
    return [(each.name, each.arguments, each.malformed) for each in reply.calls]


def streamed(deltas, kind):
    return "".join(delta.text for delta in sorted(deltas, key=lambda delta: delta.index) if delta.kind == kind)


def events(*lines):
    return Failure.http(200, "".join(lines), {"content-type": "text/event-stream"})


def chunk(finish=None, **delta):
    return "data: " + json.dumps({"choices": [{"delta": delta, "finish_reason": finish}]})


@pytest.mark.parametrize("way", WAYS)
async def test_calls_arrive_however_they_are_cut_up(server, open_model, way):
    model = open_model(CHAT)
    for calls in (CALLS, CALLS[:1]):
        server.script(Reply(calls=calls, cut=way))
        deltas = []
        reply = await ask(model, on_delta=deltas.append)
        assert made(reply) == [(each.name, each.arguments, None) for each in calls]
        assert streamed(deltas, "toolcall") == "".join(each.raw for each in calls)


@pytest.mark.parametrize("way", ["politely", "interleaved", "whole, all at index 0", "in pieces, with no index"])
@pytest.mark.parametrize("raw", ["", "{}"])
async def test_calls_without_arguments_and_twins_keep_their_places(server, open_model, way, raw):
    server.script(Reply(calls=[Call("life", raw, "a"), *CALLS[:1] * 2, Call("life", raw, "z")], cut=way))
    reply = await ask(open_model(CHAT))
    assert made(reply) == [("life", {}, None), *[("read", CALLS[0].arguments, None)] * 2, ("life", {}, None)]
    assert (reply.calls[0].id, reply.calls[-1].id) == ("a", "z")


async def test_a_broken_call_does_not_spoil_the_next(server, open_model):
    server.script(Reply(calls=[Call("read", '{"path": "a'), CALLS[1]], cut="whole, all at index 0"))
    assert made(await ask(open_model(CHAT))) == [("read", {}, '{"path": "a'), ("read", CALLS[1].arguments, None)]


@pytest.mark.parametrize(
    ("raw", "arguments"),
    [('{"path": "a\n\tb"}', {"path": "a\n\tb"}), (json.dumps('{"path": "a"}'), {"path": "a"}), ("null", {})],
)
async def test_arguments_are_read_as_meant(server, open_model, raw, arguments):
    server.script(Reply(calls=[Call("read", raw)]))
    assert made(await ask(open_model(CHAT))) == [("read", arguments, None)]


def test_only_line_breaks_inside_strings_are_text():
    assert loads_as_meant('[\n{"a": "say \\"x\\"\r\n",\n"b": "\\\\"}\n]') == [{"a": 'say "x"\r\n', "b": "\\"}]
    with pytest.raises(json.JSONDecodeError):
        loads_as_meant('"' + '\\"\n' * 50_000)


@pytest.mark.parametrize(
    "word", ["none", "eos", "eos_token", "end_turn", "stop_sequence", "STOP", "complete", "normal"]
)
async def test_any_normal_end_is_a_success(server, open_model, word):
    server.script(Reply("Done.", stop=word), Reply(calls=CALLS, stop=word))
    model = open_model(CHAT)
    assert [(await ask(model)).stop_reason for _ in range(2)] == ["stop", "toolUse"]


@pytest.mark.parametrize("word", ["model_length", "max_tokens", "MAX_TOKENS"])
async def test_other_words_for_running_out_of_room(server, open_model, word):
    server.script(Reply("Half a", stop=word))
    assert (await ask(open_model(CHAT))).stop_reason == "length"


@pytest.mark.parametrize("name", [None, "zai"])
@pytest.mark.parametrize(
    ("word", "kind"),
    [
        *((word, "transient") for word in ("error", "network_error", "abort", "insufficient_system_resource")),
        *((word, "transient") for word in ("cancelled", "timeout", "malformed_function_call", "ERROR_LIMIT")),
        *((word, "fatal") for word in ("sensitive", "content_filter", "guardrail_intervened", "RECITATION")),
    ],
)
async def test_an_end_that_means_failure_is_named_and_counted(server, open_model, name, word, kind):
    server.script(Reply("So far", calls=CALLS, stop=word, usage=Tokens(70, 9)))
    with pytest.raises(ModelError, match=word) as caught:
        await ask(open_model(CHAT, name))
    assert (caught.value.kind, caught.value.usage.tokens) == (kind, 79)


async def test_a_gateways_closing_stop_hides_no_reason(server, open_model):
    model = open_model(CHAT)
    server.script(*(events(chunk(word, content="Half"), "\n\n", chunk("stop")) for word in ("length", "error")))
    assert (await ask(model)).stop_reason == "length"
    with pytest.raises(ModelError, match="'error'"):
        await ask(model)


async def test_the_word_null_is_no_end(server, open_model):
    server.script(events(chunk("null", content="Half")))
    with pytest.raises(ModelError, match="broke off"):
        await ask(open_model(CHAT))


async def test_empty_arguments_after_whole_ones_are_dropped(server, open_model):
    pieces = [{"name": "read", "arguments": '{"path": "a"}'}, {"arguments": "{}"}]
    server.script(events(*(chunk(tool_calls=[{"function": each}]) + "\n\n" for each in pieces), "data: [DONE]"))
    assert made(await ask(open_model(CHAT))) == [("read", {"path": "a"}, None)]


async def test_a_key_in_a_finish_reason_or_a_redirect_is_masked(server, open_model):
    key = server.environ["OPENAI_API_KEY"]
    server.script(Reply("So", stop=f"error: {key}"), Failure.http(302, "", {"location": f"/login?key={key}"}))
    model = open_model(CHAT, "openai/m", "[providers.openai]\napi = 'openai-completions'")
    for _ in range(2):
        with pytest.raises(ModelError) as caught:
            await ask(model)
        assert MASK in str(caught.value) and key not in str(caught.value)


async def test_done_in_the_middle_of_a_call_is_no_end(server, open_model):
    server.script(Reply(calls=[Call("bash", '{"command": "rm -r')], stop="none"))
    with pytest.raises(ModelError, match="broke off") as caught:
        await ask(open_model(CHAT))
    assert caught.value.kind == "transient"


@pytest.mark.parametrize("counted", ["at the end", "in every chunk", "as Kimi does"])
@pytest.mark.parametrize("name", [None, "moonshotai"])
async def test_usage_is_counted_once_wherever_it_is(server, open_model, name, counted):
    server.script(Reply("One two three", usage=Tokens(100, 3, 900), counted=counted))
    used = (await ask(open_model(CHAT, name))).usage
    assert used == Usage(100, 3, 900, cost=used.cost)


@pytest.mark.parametrize(
    "step",
    [
        events(": ping\r\n\r\n", chunk(content="Hi"), "\r\n\r\n", "data:[DONE]"),
        events("\ufeff", chunk(content="H"), "\n", chunk("stop", content="i"), "\n"),
        events("event: message\n", chunk("", content="Hi", tool_calls=[]), "\n\ndata: [DONE]\n\n", chunk(content="!")),
        Failure.http(200, json.dumps({"choices": [{"message": {"content": "Hi"}}]}, indent=2)),
        events(chunk(content="Hi"), *(f"\n\ndata: {each}" for each in ("null", "", '{"type": "ping"}', "[DONE]"))),
        events(chunk("stop", content="Hi"), '\n\ndata: {"code": 0, "message": "ok", "base_resp": {"status_code": 0}}'),
    ],
    ids=["CRLF", "no blank lines", "more after the end", "no stream", "keepalives", "a status that is no error"],
)
async def test_the_framing_may_be_loose(server, open_model, step):
    server.script(step)
    assert (await ask(open_model(CHAT))).content == (Text("Hi"),)


@pytest.mark.parametrize(
    "step",
    [
        events(chunk(content="So"), '\n\ndata: {"object": "error", "message": "Out of memory"}\n\ndata: [DONE]\n\n'),
        events(chunk(content="So"), '\n\nerror: {"message": "Out of memory"}\n\ndata: [DONE]\n\n'),
        events(chunk(content="So"), '\n\nevent: error\ndata: {"message": "Out of memory"}\n\ndata: [DONE]\n\n'),
        events(chunk(content="So"), "\n\nevent: error\ndata: Out of memory\n\ndata: [DONE]\n\n"),
        *(
            events(chunk(content="So"), f"\n\n{field}{json.dumps(error)}\n\ndata: [DONE]\n\n")
            for field, error in [
                ("data: ", {"choices": [{"delta": {}, "error": {"code": 502, "message": "Out of memory"}}]}),
                ("data: ", {"choices": None, "base_resp": {"status_code": 1000, "status_msg": "Out of memory"}}),
                ("data: ", {"code": "InternalError", "message": "Out of memory"}),
                ("data: ", {"error_type": "generation", "error_message": "Out of memory"}),
                ("data: ", {"type": "error", "message": "Out of memory"}),
                ("", {"error": {"message": "Out of memory"}}),
            ]
        ),
        Failure.http(200, {"error": "Out of memory"}),
        Failure.http(200, {"choices": None, "base_resp": {"status_code": 1000, "status_msg": "Out of memory"}}),
    ],
)
async def test_an_error_behind_a_200_is_an_error(server, open_model, step):
    server.script(step)
    with pytest.raises(ModelError, match="Out of memory"):
        await ask(open_model(CHAT))


async def test_mistrals_thinking_is_thinking_and_does_not_return(server, open_model):
    thought = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]
    server.script(events(chunk(content=thought), "\n\n", chunk("stop", content="Yes"), "\n\n"))
    model = open_model(CHAT, "mistral/magistral-medium-latest")
    reply = await ask(model)
    await ask(model, user("Hello"), reply, user("Sure?"))
    assert [(type(part), part.text) for part in reply.content] == [(Thinking, "Hm"), (Text, "Yes")]
    assert server.requests[1].body["messages"][2] == {"role": "assistant", "content": "Yes"}


@pytest.mark.parametrize(
    ("text", "content"),
    [
        ("Let me think.\n</think>\n\nYes.", (Thinking("Let me think."), Text("Yes."))),
        ("Let me think.</think>Yes, `</think>`.", (Thinking("Let me think."), Text("Yes, `</think>`."))),
        ("Let me think. </think>\nYes.", (Thinking("Let me think."), Text("Yes."))),
        ("\n</think>\nYes.", (Text("Yes."),)),
        ("Only thinking.</think>", (Thinking("Only thinking."),)),
        ("Strip the </think> tag, or `</think>`.", None),
        ("I read `a`</think>Yes.", (Thinking("I read `a`"), Text("Yes."))),
        ('They say "hi"</think>Yes.', (Thinking('They say "hi"'), Text("Yes."))),
        ("Use ``` here.\n</think>\nYes.", (Thinking("Use ``` here."), Text("Yes."))),
        ('The tag **</think>** ends it (</think>), as does "</think>" or “</think>”.', None),
        ("The closing tag is </think>\nand it ends the thinking.", None),
        ("I split on `\\n</think>` now.", None),
        ("Like this:\n\n    </think>\n\n|</think>|end|", None),
        ("Like this:\n```\n</think>\n```", None),
        ("It writes <think>this</think> first.", None),
    ],
)
async def test_thinking_with_only_a_closing_tag(server, open_model, text, content):
    server.script(text)
    assert (await ask(open_model(CHAT))).content == (content or (Text(text),))


async def test_such_thinking_streams_as_thinking_from_the_second_reply_on_and_never_returns(server, open_model):
    server.script(*[Reply("Which file?\n</think>\n\nThis one.", calls=CALLS[:1])] * 2, "No thought <here>.")
    model, messages, streams = open_model(CHAT), [user("Hello")], [[], [], []]
    for deltas in streams:
        reply = await ask(model, *messages, on_delta=deltas.append)
        messages += [reply, *results(reply)]
    assert "</think>" not in streamed(streams[0], "text")
    assert (streamed(streams[1], "thinking").strip(), streamed(streams[1], "text")) == ("Which file?", "This one.")
    assert {delta.kind: delta.index for delta in streams[1]} == {"thinking": 0, "text": 1, "toolcall": 2}
    assert streamed(streams[2], "text") == "No thought <here>."
    assert "Which file" not in json.dumps(server.requests[-1].body)


def test_a_tag_in_pieces_is_never_shown():
    deltas = []
    sorter = Unopened(deltas.append, expected=True)
    for letter in "a < b</think>\n\nYes <":
        sorter(Delta("text", 0, letter))
    sorter.close()
    assert (streamed(deltas, "thinking"), streamed(deltas, "text").strip()) == ("a < b", "Yes <")


@pytest.mark.parametrize(
    "text",
    [
        'I will look.\n<tool_call>\n{"name": "read", "arguments": {"path": "a"}}\n</tool_call>',
        '<tool_call>{"name": "no_such_tool", "argum',
        'I will look. <tool_call>{"name": "read", "arguments": {}}</tool_call>',
        'I will look.<tool_call>{"name": "read", "arguments": {}}</tool_call> It is empty.',
        '<tool_call>{"name": "read", "arguments": {}}</tool_call>\nIt is empty.',
        '<tool_call>{"name": "bash", "arguments": {"command": "echo \'```\'"}}</tool_call>',
        '{"arguments": {"path": "a"}, "name": "read"}',
        "<tool_call>read<arg_key>path</arg_key><arg_value>a</arg_value></tool_call>",
        "<function=read>\n<parameter=path>a</parameter>\n</function>\n</tool_call>",
        '<minimax:tool_call>\n<invoke name="read">',
        "<｜｜DSML｜｜invoke name=“read”>",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0",
        '[TOOL_CALLS]read[ARGS]{"path": "a"}',
        '<|python_tag|>{"name": "read"}',
        '<|channel|>commentary to=functions.read <|message|>{"path": "a"}',
        '<|tool_call>call:read{path:"a"}',
        '{"name": "read", "parameters": {"path": "a"}}',
        'Let me see.\n\n{"name": "read", "arguments": {"path": "a"}}',
        '```json\n{\n  "name": "read",\n  "arguments": {"path": "a"}\n}\n```',
        '```\n<tool_call>{"name": "read", "arguments": {}}</tool_call>\n```',
    ],
)
def test_a_call_as_text_is_noticed(text):
    assert writes_a_call(AssistantMessage((Text(text),)), ["read", "bash"])
    assert writes_a_call(AssistantMessage((Thinking(text),)), ["read", "bash"])
    assert not writes_a_call(AssistantMessage((Text(text), ToolCall("1", "read"))), ["read", "bash"])
    assert not writes_a_call(AssistantMessage((Text(text),)), [])


@pytest.mark.parametrize(
    "text",
    [
        "The parser now handles the <tool_call> tag.",
        'Qwen writes `<tool_call>{"name": "read"}</tool_call>`.',
        'For example:\n```\n<tool_call>\n{"name": "read", "arguments": {}}\n</tool_call>\n```',
        'Qwen writes <tool_call>{"name": "read", "arguments": {}}</tool_call> and the server parses it.',
        "It looks for <tool_call></tool_call>",
        "Llama starts with <|python_tag|> and Kimi with <|tool_call_begin|>.",
        'The log has:\n\n> <tool_call>{"name": "read"}</tool_call>',
        '{"name": "Ada", "arguments": 3}',
        '{"name": "read", "version": "1.0"}',
    ],
)
def test_talk_of_calls_is_no_call(text):
    assert not writes_a_call(AssistantMessage((Text(text),)), ["read", "bash"])


STEP = AssistantMessage((ToolCall("call_1", "read"),), "toolUse")
STEERED = [user("A briefing"), user("Hello"), STEP, *results(STEP), user("A reminder"), user("Use tabs")]


@pytest.mark.parametrize(("name", "requests"), [(None, 3), ("ollama/gemma3", 2), ("mistral", 2)])
async def test_roles_alternate_where_they_must(server, open_model, name, requests):
    server.refuse = strict_template
    model = open_model(CHAT, name)
    reply = await ask(model, *STEERED)
    await ask(model, *STEERED, reply, user("Go on"))
    assert len(server.requests) == requests
    earlier, later = (request.body["messages"] for request in server.requests[-2:])
    assert later[: len(earlier)] == earlier
    assert [seen.role for seen in server.requests[-2].messages] == ["user", "assistant", "tool", "assistant", "user"]


async def test_any_server_that_asks_for_reasoning_on_calls_gets_some(server, open_model):
    refusal = Failure("invalid", "The `reasoning_content` in the thinking mode must be passed back to the API.")
    server.refuse = lambda request: None if request.messages[1].thinking else refusal
    model = open_model(CHAT)
    assert [(await ask(model, *STEERED)).text for _ in range(2)] == ["OK."] * 2
    assert len(server.requests) == 3


async def test_other_servers_get_no_words_that_the_model_did_not_say(server, open_model):
    server.script(Failure.http(429, {"error": {"message": "Wait. Alternatively, bring your own key."}}))
    model = open_model(CHAT)
    with pytest.raises(ModelError, match="rate limited"):
        await ask(model, *STEERED)
    await ask(model, *STEERED)
    assert [seen.text for seen in server.requests[1].messages] == [
        "A briefing\n\nHello",
        "",
        "ok",
        "A reminder\n\nUse tabs",
    ]


@pytest.mark.parametrize("name", [None, "moonshotai", "deepseek", "ollama/kimi-k2.6", "openai-compatible/deepseek-v4"])
async def test_a_step_without_reasoning_is_sent_the_same_way_for_good(server, open_model, name):
    server.script(Reply(calls=CALLS[:1]), Reply(thinking="Hm", calls=CALLS[:1]), Reply(calls=CALLS[:1]), "Done.")
    model, messages = open_model(CHAT, name), [user("Hello")]
    for _ in range(5):
        reply = await ask(model, *messages, thinking="high")
        messages += [reply, *(results(reply) or [user("Go on")])]
    sent = [request.body["messages"] for request in server.requests]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))
    if "kimi" in model.info.id:
        assert all(seen.thinking for seen in server.requests[-1].messages if seen.calls)
