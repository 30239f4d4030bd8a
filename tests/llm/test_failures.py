"""Every failure is a `ModelError` of the right kind, after one attempt."""

import email.utils
import socket
import time

import pytest

from playfilo.llm.model import ModelError
from tests.support.asking import ask, user
from tests.support.fake_server import ANTHROPIC, CHAT, RESPONSES, Failure, FakeServer, Reply


async def failure_of(model, *messages):
    with pytest.raises(ModelError) as caught:
        await ask(model, *messages)
    assert "\n" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    ("step", "kind", "words"),
    [
        (Failure.overloaded(), "transient", "verloaded"),
        (Failure.rate_limit(), "transient", "rate limited"),
        (Failure.in_stream(), "transient", "verloaded"),
        (Failure.cut(), "transient", "broke off"),
        (Failure.cut(cleanly=True), "transient", "broke off"),
        (Failure.http(502, "<html>\nBad Gateway\x1b[2J</html>"), "transient", "HTTP 502"),
        (Failure.http(200, "data: {nonsense\n\n"), "transient", "no usable reply"),
        (Failure.http(200, ""), "transient", "no usable reply"),
        (Failure.quota(), "fatal", "quota"),
        (Failure.http(402, {"error": {"message": "Pay first"}}), "fatal", "Pay first"),
        (Failure.bad_key(), "fatal", "access was refused"),
        (Failure.unknown_model(), "fatal", "no such model"),
        (Failure("invalid", "No such field"), "fatal", "No such field"),
        (Failure.http(307, "", {"location": "/elsewhere/v1/messages"}), "fatal", "redirects to /elsewhere"),
        (Reply("No", stop="refusal"), "fatal", "declined"),
        (Failure.overflow(), "overflow", "context window"),
        (Failure.http(413, "Too large"), "overflow", "context window"),
    ],
    ids=lambda value: getattr(value, "kind", None),
)
async def test_failures_are_classified(server, open_model, protocol, step, kind, words):
    server.script(step)
    error = await failure_of(open_model(protocol))
    assert (error.kind, len(server.requests)) == (kind, 1), error
    assert words in str(error)
    if getattr(step, "kind", None) != "in_stream":  # There, each protocol has a kind of its own for it.
        assert error.rate_limited == (step in (Failure.overloaded(), Failure.rate_limit()))
    assert "\x1b" not in str(error)


async def test_an_overflow_tells_the_window(server, open_model, protocol):
    server.window = 4_000
    error = await failure_of(open_model(protocol), user("word " * 4_000))
    assert (error.kind, error.window) == ("overflow", None if protocol == RESPONSES else 4_000)


@pytest.mark.parametrize("protocol", [ANTHROPIC, RESPONSES, CHAT])
async def test_llama_cpps_overflow(server, open_model, protocol):
    message = "request (9031 tokens) exceeds the available context size (8192 tokens), try increasing it"
    body = {
        "code": 400,
        "message": message,
        "type": "exceed_context_size_error",
        "n_prompt_tokens": 9031,
        "n_ctx": 8192,
    }
    server.script(Failure.http(400, {"error": body}))
    error = await failure_of(open_model(protocol))
    assert (error.kind, error.window) == ("overflow", 8192)


async def test_a_window_that_fills_during_the_reply_is_an_overflow(server, open_model):
    server.script(Reply("So", stop="window"))
    assert (await failure_of(open_model(ANTHROPIC))).kind == "overflow"


async def test_the_servers_wait_is_passed_on(server, open_model, protocol):
    in_an_hour = email.utils.formatdate(time.time() + 3600, usegmt=True)
    headers = [{"retry-after-ms": "1500"}, {"retry-after": in_an_hour}, {"retry-after": "soon"}, {"retry-after": "nan"}]
    server.script(
        Failure.rate_limit(20), *(Failure.http(429, {"error": {"message": "Slow"}}, each) for each in headers)
    )
    model = open_model(protocol)
    waits = [(await failure_of(model)).retry_after for _ in range(5)]
    assert waits == [20, 1.5, pytest.approx(3600, abs=200), None, None]


async def test_a_stalled_stream_is_transient(server, open_model, protocol):
    provider = server.options(protocol)["model"].partition("/")[0]
    server.script(Failure.stall())
    error = await failure_of(open_model(protocol, toml=f"[providers.{provider}]\nstall_timeout = 0.2"))
    assert error.kind == "transient"
    assert "silent for 0.2 s" in str(error)


async def test_a_server_that_never_answered_is_not_worth_a_retry(open_model, protocol):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        error = await failure_of(open_model(protocol, base_url=url))
    assert error.kind == "fatal"
    assert f"cannot connect to {url}" in str(error)


async def test_a_server_that_went_away_is_worth_a_retry(open_model, protocol):
    with FakeServer() as server:
        model = open_model(protocol, base_url=server.options(protocol)["base_url"])
        await ask(model)
    errors = [await failure_of(model) for _ in range(2)]
    assert [error.kind for error in errors] == ["transient", "transient"]
    assert "cannot connect" in str(errors[-1])


async def test_an_error_never_holds_the_key(server, open_model):
    key = server.environ["OPENAI_API_KEY"]
    server.script(Failure.bad_key(), Failure.http(400, {"error": {"message": "x" * 380 + key}}))
    model = open_model(RESPONSES)
    refused, long = await failure_of(model), await failure_of(model)
    assert "check OPENAI_API_KEY" in str(refused)
    assert key[:12] not in f"{refused} {long}"
    assert (refused.__cause__, refused.__suppress_context__) == (None, True)
