"""Names, keys and settings."""

import os
import subprocess
import sys

import pytest

from playfilo.errors import PlayfiloError, UsageError
from playfilo.llm.connect import MissingKey, connect, default_model, known_keys, list_models
from playfilo.llm.model import UNKNOWN_WINDOW, ModelInfo
from playfilo.llm.providers import BUILT_IN, Prices
from tests.support.asking import ask
from tests.support.fake_server import ANTHROPIC, CHAT, GEMINI, RESPONSES, Failure

KEYS = {provider.api_key_env: f"key-of-{name}" for name, provider in BUILT_IN.items() if provider.api_key_env}
LAB = """
[providers.lab]
base_url = "{url}/v1"
headers = {{ X-Team = "blue", X-Gateway-Token = "gateway-secret" }}
[providers.lab.models."qwen-3.5"]
context_window = 32768
images = false
prices = {{ input = 1, output = 2 }}
"""


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("claude-haiku-4-5", "anthropic/claude-haiku-4-5"),
        ("gpt-5.4", "openai/gpt-5.4"),
        ("gemini-2.5-pro", "google/gemini-2.5-pro"),
        (" OpenRouter/vendor/Model:free ", "openrouter/vendor/Model:free"),
        ("ollama/qwen3:8b", "ollama/qwen3:8b"),
        ("anthropic", "anthropic/claude-opus-5-5"),
    ],
)
def test_names(configure, name, full):
    assert connect(name, configure(**KEYS)).info.name == full


@pytest.mark.parametrize(
    ("name", "base_url", "words"),
    [
        ("antropic/claude-x", None, "Did you mean anthropic/claude-x?"),
        ("nobody/x", None, "Known: anthropic, openai"),
        ("mystery", None, "PROVIDER/ID"),
        ("ollama/", None, "ollama/ID"),
        ("openai-compatible/x", None, "--base-url"),
        ("openai-compatible/x", "localhost:8080", "no base URL"),
        ("openai-compatible/x", "http://localhost:port", "no base URL"),
        ("openai-compatible/x", "http://me:hunter2@localhost", "cannot hold a password"),
        (None, "http://localhost:8080", "needs a model"),
    ],
)
def test_a_wrong_name_or_address_is_a_usage_error(configure, name, base_url, words):
    with pytest.raises(UsageError) as caught:
        connect(name, configure(**KEYS), base_url=base_url)
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("[providers.lab]\napi = 'smoke'", "providers.lab.api must be one of"),
        ("[providers.lab]\nbase_ur = 'x'", "did you mean providers.lab.base_url"),
        ("[providers.lab.models.m]\nprices = { input = 1 }", "prices.output is missing"),
        ('[providers.lab]\nheaders = { A = "b\\nc" }', "no valid HTTP header"),
        ("[providers.lab]\napi_key_command = 'echo locked >&2; exit 3'", "exit code 3. locked"),
        ("[providers.lab]\napi_key_command = 'true'", "printed no key"),
        ("[providers.lab]\napi_key_command = 'echo “key”'", "outside ASCII"),
        ("[providers.lab]\napi_key_env = 'LAB_KEY'", "Set LAB_KEY"),
    ],
)
def test_wrong_settings_are_named(configure, toml, words):
    with pytest.raises(PlayfiloError, match=words):
        connect("lab/m", configure(toml), base_url="http://127.0.0.1")


def test_the_default_is_the_configured_model_or_follows_the_keys(configure):
    assert default_model(configure('model = "ollama/x"', **KEYS)) == "ollama/x"
    assert default_model(configure(**KEYS)).startswith("anthropic/")
    assert default_model(configure(GOOGLE_API_KEY="k", OPENAI_API_KEY=" ")).startswith("google/")
    assert default_model(configure("[providers.ollama.models.qwen3]")) == "ollama/qwen3"
    assert connect("ollama", configure("[providers.ollama.models.qwen3]")).info.id == "qwen3"
    assert default_model(configure()) is None


def test_only_the_given_environment_has_keys(configure, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "someone-elses")
    for name in (None, "anthropic/claude-haiku-4-5"):
        with pytest.raises(MissingKey, match="Set ANTHROPIC_API_KEY"):
            connect(name, configure())


def test_context_windows(configure):
    config = configure(**KEYS)
    assert connect("claude-haiku-4-5-20251001", config).info.context_window == 200_000
    assert connect("gemini-2.5-pro", config).info.context_window == 1_000_000
    assert connect("claude-haiku-4-5", config, context_window=9_000).info.context_window == 9_000
    assert connect("anthropic/unheard-of", config).info.context_window == UNKNOWN_WINDOW


def test_listed_models(server, configure):
    listed = {each.info.name: each for each in list_models(configure(LAB.format(url=server.url), OPENAI_API_KEY="k"))}
    assert listed["lab/qwen-3.5"].prices == Prices(1, 2)
    assert {each.info.provider for each in listed.values() if each.usable} == {"openai", "lab"}
    assert not [name for name in listed if "embedding" in name or name.startswith("google/claude")]
    for name, provider in BUILT_IN.items():
        if provider.default_model:
            default = listed[f"{name}/{provider.default_model}"]
            assert (bool(default.prices), default.info.window_is_guess) == (name != "zai-coding", False), name


def test_no_retired_model_is_listed(configure):
    from pydantic_ai.providers import infer_provider_class

    listed = [each.info for each in list_models(configure()) if each.info.provider in ("anthropic", "openai", "google")]
    assert not [info.name for info in listed if info.id.startswith(("claude-2", "claude-3", "gpt-3", "gemini-1"))]
    for info in listed:
        notice = infer_provider_class(info.provider).model_profile(info.id).get("deprecation")
        assert not (notice and notice.retirement_date and notice.retirement_date.year <= 2026), info.name


def test_openais_window_ends_where_its_price_doubles(configure):
    config = configure(**KEYS)
    assert connect("openai", config).info.context_window == 272_000
    assert connect("openai", config, context_window=10**6).info.context_window == 10**6
    assert connect("gpt-5.4-mini", config).info.context_window == 400_000


def test_newer_providers_leave_older_settings_as_they_were(configure):
    newer = {"MISTRAL_API_KEY": "k", "ANTHROPIC_AUTH_TOKEN": "k", "AWS_PROFILE": "p", "GOOGLE_CLOUD_PROJECT": "p"}
    assert default_model(configure("[providers.ollama.models.qwen3]", **newer)) == "ollama/qwen3"
    assert default_model(configure(**newer, GROQ_API_KEY="k")).startswith("groq/")
    assert default_model(configure(**newer)).startswith("anthropic/")
    assert default_model(configure(AWS_PROFILE="p", GOOGLE_CLOUD_PROJECT="p")) is None
    assert default_model(configure(AWS_BEARER_TOKEN_BEDROCK="k")).startswith("bedrock/")
    for name in ("bedrock", "azure", "mistral"):
        own = connect(f"{name}/m", configure(f"[providers.{name}]\nbase_url = 'http://gateway/v1'", **newer))
        assert (own.info.api, own.target.key) == (CHAT, None)


@pytest.mark.parametrize(
    ("name", "address", "api"),
    [
        ("vertex", "https://aiplatform.googleapis.com/v1/projects/p/locations/global/endpoints/openapi", None),
        ("bedrock", "http://gateway:4000", None),
        ("mistral", "https://gateway/mistral", None),
        ("azure", "https://garden.services.ai.azure.com/models", None),
        ("azure", "https://gateway/openai", "openai-responses"),
    ],
)
def test_an_older_table_keeps_its_protocol_address_and_key(configure, name, address, api):
    table = f"[providers.{name}]\nbase_url = '{address}'\n" + (f"api = '{api}'" if api else "")
    own = connect(f"{name}/m", configure(table, MISTRAL_API_KEY="k", AZURE_OPENAI_API_KEY="k"))
    assert (own.info.api, own.target.base_url, own.target.key) == (api or CHAT, address, None)


def test_a_clouds_bare_address_means_that_cloud(configure):
    config = configure("[providers.azure]\nbase_url = 'https://garden.openai.azure.com/'", AZURE_OPENAI_API_KEY="k")
    target = connect("azure/m", config).target
    assert (target.base_url, target.key.value) == ("https://garden.openai.azure.com/openai/v1", "k")


async def test_anthropics_token_goes_as_a_bearer(server, configure):
    config = configure(ANTHROPIC_AUTH_TOKEN="a-gateways-token", ANTHROPIC_BASE_URL=server.url)
    await ask(model := connect(None, config))
    await model.close()
    headers = server.requests[0].headers
    assert (headers["authorization"], headers["x-api-key"]) == ("Bearer a-gateways-token", None)
    assert known_keys(config) == ["a-gateways-token"]


async def test_a_command_is_asked_again_when_its_key_is_refused(server, open_model, tmp_path):
    (vault := tmp_path / "vault").write_text("first")
    model = open_model(CHAT, "lab/m", f"[providers.lab]\napi_key_command = 'read key < {vault}; echo $key'")
    vault.write_text("second")
    server.script("Yes.", Failure.bad_key(), "Yes.", Failure.bad_key())
    assert [(await ask(model)).text for _ in range(2)] == ["Yes."] * 2
    with pytest.raises(PlayfiloError, match="check the key that api_key_command prints"):
        await ask(model)
    assert [each.key for each in server.requests] == ["first", "first", "second", "second"]
    assert set(model.secrets) == {"first", "second"}


def test_known_keys(configure):
    config = configure(LAB.format(url="http://lab"), GEMINI_API_KEY="one\n", GOOGLE_API_KEY="two", PATH="three")
    assert known_keys(config) == ["one", "two", "gateway-secret"]


async def test_a_custom_provider(server, configure):
    toml = LAB.format(url=server.url).replace("headers", "api_key_command = 'echo $VAULT; echo a note'\nheaders")
    model = connect("qwen-3.5", configure(toml, VAULT="from-the-vault"))
    await ask(model)
    await model.close()
    assert model.info == ModelInfo("lab", "qwen-3.5", CHAT, 32768, images=False)
    assert (server.requests[0].key, server.requests[0].headers["x-team"]) == ("from-the-vault", "blue")
    assert set(model.secrets) == {"from-the-vault", "gateway-secret"}


async def test_settings_change_a_built_in_provider_only_where_they_speak(server, configure):
    by_file = connect("claude-haiku-4-5", configure(f"[providers.anthropic]\nbase_url = '{server.url}/v1/'", **KEYS))
    by_variable = connect("claude-haiku-4-5", configure(**KEYS, ANTHROPIC_BASE_URL=server.url))
    for model in (by_file, by_variable):
        assert model.target.base_url.startswith(server.url)  # A failure here must not reach the real host.
        await ask(model)
        await model.close()
    assert [(each.protocol, each.key) for each in server.requests] == [(ANTHROPIC, "key-of-anthropic")] * 2


async def test_a_server_gets_its_own_key_and_nothing_from_the_process(server, open_model, protocol, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "leak")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Private: leak")
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    before = dict(os.environ)
    await ask(open_model(protocol))
    variable = {ANTHROPIC: "ANTHROPIC_API_KEY", RESPONSES: "OPENAI_API_KEY", GEMINI: "GEMINI_API_KEY"}.get(protocol)
    assert server.requests[0].key == server.environ.get(variable)
    assert not [word for word in ("leak", "stainless", "python") if word in str(server.requests[0].headers).lower()]
    assert dict(os.environ) == before


async def test_a_local_server_gets_a_new_connection_each_time(server, open_model, protocol):
    await ask(open_model(protocol))
    assert server.requests[0].headers["connection"] == "close"


def test_libraries_load_only_when_needed():
    program = """
import sys
from playfilo.config import load_config
from playfilo.llm.connect import connect, preload
def loaded():
    print(*(name for name in ("anthropic", "google.genai", "openai", "pydantic_ai", "pydantic") if name in sys.modules))
info = connect("ollama/x", load_config()).info
connect("gpt-5.4", load_config(environ={"OPENAI_API_KEY": "k"}))
loaded()
preload(info)
loaded()
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["", "openai pydantic_ai pydantic"]
