"""What the user's own server says of its models."""

import socket

import pytest

from playfilo.cli.setup.models import show_models
from playfilo.llm.connect import connect, list_models, prepare
from playfilo.llm.model import UNKNOWN_WINDOW, ModelError
from tests.support.asking import ask, user
from tests.support.fake_server import CHAT

NAMES = {"/v1/models": {"data": [{"id": "other"}, {"id": "coder"}]}}
SERVERS = {
    "vllm": {"/v1/models": {"data": [{"id": "other", "max_model_len": 1024}, {"id": "coder", "max_model_len": 32768}]}},
    "llamacpp": {
        "/v1/models": {"data": [{"id": "coder", "meta": {"n_ctx_train": 262144}}]},
        "/props": {"default_generation_settings": {"n_ctx": 32768}},
    },
    "lmstudio": NAMES
    | {"/api/v0/models": {"data": [{"id": "coder", "max_context_length": 262144, "loaded_context_length": 32768}]}},
    "ollama": NAMES
    | {
        "/api/show": {"model_info": {"qwen3.context_length": 262144}, "capabilities": ["tools", "thinking"]},
        "/api/ps": {"models": [{"name": "coder", "context_length": 32768}]},
    },
}


@pytest.mark.parametrize("kind", SERVERS)
@pytest.mark.parametrize("named", [True, False])
async def test_the_real_window_is_asked_for_once(server, open_model, kind, named):
    server.answers = SERVERS[kind]
    model = open_model(CHAT, f"{kind if named else 'openai-compatible'}/coder")
    assert model.info.window_is_guess and not server.questions
    assert await prepare(model, None) == []
    asked = len(server.questions)
    await ask(model)
    assert (model.info.context_window, model.info.window_is_guess, len(server.questions)) == (32768, False, asked)


@pytest.mark.parametrize("kind", SERVERS)
def test_a_chosen_servers_models_are_listed(server, configure, capsys, kind):
    server.answers = SERVERS[kind]
    config = configure(f"[providers.{kind}]\nbase_url = '{server.url}/v1'")
    assert {each.info.name: each.info.context_window for each in list_models(config)}[f"{kind}/coder"] == 32768
    configure()
    show_models("", base_url=f"{server.url}/v1")
    assert ["openai-compatible/coder", "32,768", "?", "?", "yes"] in map(
        str.split, capsys.readouterr().out.splitlines()
    )


@pytest.mark.parametrize("answer", [None, [], "x", {"data": 1}, {"data": [{"id": "fake", "max_model_len": True}]}])
async def test_a_guess_is_called_one_once(server, open_model, answer):
    server.answers = dict.fromkeys(("/v1/models", "/props", "/api/v0/models"), answer)
    model = open_model(CHAT)
    (remark,) = await prepare(model, None) + await prepare(model, None)
    assert "128,000 tokens is a guess" in remark and "--context-window" in remark
    assert model.info.context_window == UNKNOWN_WINDOW


async def test_a_given_window_is_believed_except_over_ollamas(server, configure):
    server.answers = SERVERS["ollama"]
    other, ollama = (
        connect(f"{name}/coder", configure(), base_url=f"{server.url}/v1", context_window=65536)
        for name in ("vllm", "ollama")
    )
    assert (await prepare(other, None), server.questions) == ([], [])
    assert "OLLAMA_CONTEXT_LENGTH" in (await prepare(ollama, None))[0]
    assert (other.info.context_window, ollama.info.context_window) == (65536, 32768)


async def test_ollama_is_never_sent_what_it_would_cut(server, open_model):
    server.answers = SERVERS["ollama"]
    with pytest.raises(ModelError, match="cut them silently") as caught:
        await ask(open_model(CHAT, "ollama/coder"), user("word " * 30_000))
    assert (caught.value.kind, caught.value.window, server.requests) == ("overflow", 32768, [])


async def test_ollama_says_what_its_model_can_do(server, open_model):
    server.answers = SERVERS["ollama"]
    model = open_model(CHAT, "ollama/coder")
    assert await prepare(model, "high") == []
    for level in ("off", "high"):
        await ask(model, thinking=level)
    assert ([request.body["reasoning_effort"] for request in server.requests], model.info.images) == (
        ["none", "high"],
        False,
    )


async def test_a_server_that_is_down_gets_no_guess_and_lists_nothing(open_model, configure, capsys):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/v1"
        assert await prepare(open_model(CHAT, base_url=url), None) == []
        show_models("ollama", base_url=url)
    assert "Is the server running" in capsys.readouterr().err
