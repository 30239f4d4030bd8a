"""Servers' own words for a prompt that is too long and an image that they will not have, from public bug reports."""

# ruff: noqa: E501

import json

import pytest

from playfilo.history.messages import AssistantMessage, Text, UserMessage
from playfilo.llm.model import ModelError
from tests.llm.pictures import picture
from tests.support.asking import ask, user
from tests.support.fake_server import CHAT, Failure, Reply, Tokens

LONG = user("word " * 30_000)
PICTURE = UserMessage((Text("See"), picture()))


@pytest.fixture
def refused(server, open_model):
    async def refused(status, said, *messages, name=None):
        server.script(Failure.http(status, {"error": {"message": said}} if said and isinstance(said, str) else said))
        with pytest.raises(ModelError) as caught:
            await ask(open_model(CHAT, name), *messages)
        return caught.value

    return refused


@pytest.mark.parametrize(
    ("status", "said", "window"),
    [
        (400, "Invalid request: Your request exceeded model token limit: 262144 (requested: 265424)", 262144),
        (401, "This plan supports only 256K context", None),
        (400, "Prompt exceeds max length", None),
        (400, "tokens in request more than max tokens allowed", None),
        (400, "The input (140000 tokens) is longer than the model's context length (131072 tokens).", 131072),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 8193. Given: 9000 `inputs` tokens", None),
        (400, {"error": "The number of tokens to keep from the initial prompt is greater than the context length"}, None),
        (400, "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens", 4096),
        (400, "invalid params, context window exceeds limit (2013)", None),
        (200, {"base_resp": {"status_code": 2013, "status_msg": "invalid params, context window exceeds limit"}}, None),
        (400, {"message": "Input is too long for requested model."}, None),
        (400, "Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192", 8192),
        (429, "Request too large for gpt-5.4 in organization o on tokens per min (TPM): Limit 30000, Requested 45000.", 30000),
        (413, "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 9500", 8000),
        (400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens.", 131072),
        (400, "prompt token count of 140000 exceeds the limit of 128000", 128000),
        (400, {"object": "error", "message": "Prompt contains 140000 tokens, too large for model with 131072 maximum context length"}, 131072),
        (400, "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", 200000),
        (400, "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 129024]", 129024),
        (400, "Input length 300000 exceeds the maximum allowed input length of 262112 tokens.", 262112),
        (500, "prompt has 40,000 tokens, but the configured context size is 32,768 tokens", 32768),
        (400, "too many tokens: total number of tokens in the prompt cannot exceed 128000", None),
        (400, {"detail": "The conversation does not fit this model's sequence length"}, None),
        (400, {"error": {"message": "No.", "code": "context_length_exceeded"}}, None),
        (400, "输入长度超过模型上限", None),
    ],
)  # fmt: skip
async def test_too_long_in_any_words(refused, status, said, window):
    error = await refused(status, said)
    assert (error.kind, error.window, error.too_many_bytes) == ("overflow", window, False)


@pytest.mark.parametrize(
    ("status", "said"),
    [(400, "Request payload size exceeds the limit: 20971520 bytes."), (413, ""), (400, "request body too large")],
)
async def test_too_many_bytes_says_nothing_of_the_window(refused, status, said):
    error = await refused(status, said)
    assert (error.kind, error.window, error.too_many_bytes) == ("overflow", None, True)


@pytest.mark.parametrize(
    ("status", "said", "kind"),
    [
        (429, "Too many tokens, please wait before trying again.", "transient"),
        (429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 20000, Requested 15000.", "transient"),
        (429, "This request would exceed the rate limit of 30,000 input tokens per minute. Reduce the prompt.", "transient"),
        (429, "Your request exceeded the concurrency limit", "transient"),
        (500, "context deadline exceeded", "transient"),
        (504, "The request exceeded the time limit", "transient"),
        (500, "", "transient"),
        (402, "This request requires more credits, or fewer max_tokens.", "fatal"),
        (400, "max_tokens is too large: 32000. This model supports at most 16384 completion tokens.", "fatal"),
        (400, "Invalid 'tools[3].function.name': string too long. Expected a string with maximum length 64.", "fatal"),
        (400, "Invalid 'messages[3].tool_calls[0].id': string too long.", "fatal"),
        (400, "Unrecognized request argument supplied: stream_options", "fatal"),
        (401, "The token is invalid", "fatal"),
        (400, "Invalid token", "fatal"),
        (400, "The security token included in the request is expired", "fatal"),
        (400, "Unexpected token < in JSON at position 0", "fatal"),
        (400, "You have reached your specified API usage limits. You will regain access on 2027-01-01.", "fatal"),
        (400, "Budget has been exceeded! Current cost: 10.1, Max budget: 10.0", "fatal"),
        (400, "Billing hard limit has been reached", "fatal"),
        (429, "Your total tokens exceed the 5 hour limit", "transient"),
    ],
)  # fmt: skip
async def test_other_refusals_are_no_overflow_however_long_the_prompt(refused, status, said, kind):
    assert (await refused(status, said, LONG)).kind == kind


@pytest.mark.parametrize("said", ["", "Cannot serve this: length 37500 is not allowed on your tier"])
async def test_unclear_words_are_judged_by_the_size_of_the_request(refused, said):
    assert [(await refused(400, said, message)).kind for message in (user("Hello"), LONG)] == ["fatal", "overflow"]


async def test_any_unexplained_refusal_of_a_nearly_full_window_is_an_overflow(refused):
    assert (await refused(400, "Bad Request", user("word " * 90_000))).kind == "overflow"
    assert (await refused(400, "", name="cerebras")).kind == "overflow"


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "messages[3]: unknown variant `image_url`, expected `text`"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
        (400, "m is not a multimodal model"),
        (400, "messages[1].content must be a string"),
        (400, "messages.1.content.0.image.source.base64: image exceeds 5 MB maximum: 5316852 bytes > 5242880 bytes"),
    ],
)
async def test_a_refused_image(refused, status, said):
    assert (await refused(status, said, PICTURE, AssistantMessage((Text("Nice."),)), user("And?"))).kind == "image"
    assert (await refused(status, said)).kind != "image"


async def test_with_no_cause_given_only_a_new_image_is_blamed(refused):
    assert (await refused(400, "Invalid parameter", PICTURE)).kind == "image"
    assert (await refused(400, "Invalid schema for function 'read'", PICTURE)).kind == "fatal"
    assert (await refused(503, "Try later", PICTURE)).kind == "transient"
    assert (
        await refused(400, "Invalid parameter", PICTURE, AssistantMessage((Text("Nice."),)), user("?"))
    ).kind == "fatal"


@pytest.mark.parametrize("in_stream", [False, True])
@pytest.mark.parametrize(
    ("said", "kind"), [("temperature is out of range", "fatal"), ("Prompt exceeds max length", "overflow")]
)
async def test_openrouters_host_is_quoted(refused, in_stream, said, kind):
    metadata = {"provider_name": "Acme", "raw": json.dumps({"error": {"message": said}})}
    body = {"error": {"code": 400, "message": "Provider returned error", "metadata": metadata}}
    error = await refused(200 if in_stream else 400, body, name="openrouter")
    assert (error.kind, str(error).partition("Provider returned error: ")[2]) == (kind, f"Acme said: {said}")


async def test_a_refused_reply_has_its_usage(server, open_model, protocol):
    server.script(Reply("No", stop="refusal", usage=Tokens(1_000, 7)))
    with pytest.raises(ModelError, match="declined") as caught:
        await ask(open_model(protocol))
    assert (caught.value.usage.input, caught.value.usage.output) == (1_000, 7)
