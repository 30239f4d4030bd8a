"""Bedrock, Vertex AI and Azure, with made-up credentials and the fake server in each cloud's place."""

import asyncio
import functools
import json
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from playfilo.history.messages import Usage
from playfilo.llm.connect import connect
from playfilo.llm.model import ModelError
from tests.support.asking import ask, results, user
from tests.support.fake_server import Failure, Hold, Reply, Tokens, call

STEP = Reply("Let me look.", "First the file.", [call("read", path="é.txt")], usage=Tokens(100, 20, 900))
AWS = {"AWS_ACCESS_KEY_ID": "AKIAMADEUP", "AWS_SECRET_ACCESS_KEY": "a-made-up-secret", "AWS_REGION": "eu-west-1"}
CLAUDE_AT_GOOGLE = "vertex/claude-opus-4-5@20251101"


@functools.cache
def private_key():
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()


@pytest.fixture
def google(server, tmp_path, monkeypatch):
    """A service account whose tokens come from the fake server, and never last."""
    monkeypatch.setattr("google.auth.compute_engine._metadata._NO_GCE_CHECK", True)  # Read at import.
    server.answers["/token"] = lambda: {"access_token": f"made-up-token-{len(server.questions)}", "expires_in": 1}
    account = {"type": "service_account", "project_id": "garden", "client_email": "agent@example.com"}
    account |= {"private_key": private_key(), "token_uri": f"{server.url}/token"}
    (file := tmp_path / "account.json").write_text(json.dumps(account))
    return {"GOOGLE_APPLICATION_CREDENTIALS": str(file), "GOOGLE_CLOUD_LOCATION": "europe-west4"}


@pytest.fixture
async def at_cloud(server, configure):
    opened = []

    def at_cloud(name, toml="", **environ):
        opened.append(connect(name, configure(toml, **environ), base_url=server.url))
        return opened[-1]

    yield at_cloud
    for model in opened:
        await model.close()


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("bedrock", "/model/global.anthropic.claude-opus-5-5/converse-stream"),
        ("vertex", "/v1beta1/projects/garden/locations/europe-west4/publishers/google/models/gemini-4-argon:stream"),
        (CLAUDE_AT_GOOGLE, "/v1/projects/garden/locations/europe-west4/publishers/anthropic/models/claude-opus-4-5"),
        ("azure/gpt-5.4", "/openai/v1/responses"),
    ],
)
async def test_two_steps_with_thinking_and_a_price(server, at_cloud, google, name, path):
    server.script(STEP)
    model = at_cloud(name, **AWS, **google, AZURE_OPENAI_API_KEY="k")
    reply = await ask(model, thinking="high")
    assert (await ask(model, user("Hello"), reply, *results(reply), user("And?"), thinking="high")).text == "OK."
    assert (reply.text, reply.calls[0].arguments) == (STEP.text, {"path": "é.txt"})
    assert reply.usage == Usage(100, 20, 900, cost=reply.usage.cost) and reply.usage.cost.total > 0
    last = server.requests[-1]
    assert last.path.startswith(path)
    assert (last.system, last.tools, last.messages[1].thinking) == ("Be brief.", ["read", "bash"], [STEP.thinking])
    assert not model.info.window_is_guess


async def test_bedrock_signs_with_the_accounts_keys_or_sends_its_own(server, at_cloud):
    await ask(signing := at_cloud("bedrock", **AWS))
    await ask(at_cloud("amazon-bedrock/us.amazon.nova-pro-v1:0", **AWS, AWS_BEARER_TOKEN_BEDROCK="its-own"))
    signed, keyed = (request.headers["authorization"] for request in server.requests)
    assert signed.startswith("AWS4-HMAC-SHA256 Credential=AKIAMADEUP/") and "/eu-west-1/bedrock/" in signed
    assert keyed == "Bearer its-own"
    assert list(signing.secrets) == ["a-made-up-secret"]


async def test_bedrock_takes_a_profile_and_caches_for_an_hour(server, at_cloud, home):
    (folder := home.parent / ".aws").mkdir()
    (folder / "config").write_text(
        "[profile work]\nregion=us-west-2\naws_access_key_id=AKIAWORK\naws_secret_access_key=s"
    )
    await ask(at_cloud("bedrock", "[providers.bedrock]\ncache = '1h'", AWS_PROFILE="work"))
    assert "AKIAWORK" in server.requests[0].headers["authorization"]
    assert server.requests[0].body["system"][-1] == {"cachePoint": {"type": "default", "ttl": "1h"}}


@pytest.mark.parametrize(
    ("step", "kind", "words"),
    [
        (Failure.overloaded(), "transient", "overloaded"),
        (Failure.rate_limit(), "transient", "Too many tokens"),
        (Failure.in_stream(), "transient", "overloaded"),
        (Failure.cut(), "transient", "broke off"),
        (Failure.cut(cleanly=True), "transient", "broke off"),
        (Failure.stall(), "transient", "silent"),
        (Failure.overflow(), "overflow", "too long"),
        (Failure.bad_key(), "fatal", "the cloud's credentials"),
        (Failure.unknown_model(), "fatal", "no such model"),
        (Reply("No", stop="refusal"), "fatal", "declined"),
    ],
    ids=lambda value: getattr(value, "kind", None),
)
async def test_bedrocks_failures(server, at_cloud, step, kind, words):
    server.script(step)
    patience = "[providers.bedrock]\nstall_timeout = 0.2" * (words == "silent")
    with pytest.raises(ModelError, match=words) as caught:
        await ask(at_cloud("bedrock", patience, **AWS))
    assert (caught.value.kind, len(server.requests)) == (kind, 1)


async def test_cancelling_closes_bedrocks_stream(server, at_cloud):
    server.script(hold := Hold("Working on it"))
    streaming = asyncio.Event()
    task = asyncio.create_task(ask(at_cloud("bedrock", **AWS), on_delta=lambda delta: streaming.set()))
    await streaming.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(hold.hung_up.wait, 30)


@pytest.mark.parametrize("name", ["vertex", CLAUDE_AT_GOOGLE])
async def test_googles_token_is_renewed_and_kept_secret(server, at_cloud, google, name):
    model = at_cloud(name, **google, GEMINI_API_KEY="not-for-vertex")
    assert [(await ask(model)).text for _ in range(2)] == ["OK."] * 2
    assert (
        [request.key for request in server.requests] == sorted(model.secrets) == ["made-up-token-1", "made-up-token-2"]
    )


@pytest.mark.parametrize(
    ("name", "environ", "words"),
    [
        ("bedrock", {}, "Set AWS_REGION"),
        ("bedrock", {"AWS_REGION": "eu-west-1"}, "no AWS credentials"),
        ("bedrock", {"AWS_PROFILE": "typo"}, "typo"),
        ("vertex", {}, "gcloud auth application-default login"),
        ("vertex", {"GOOGLE_APPLICATION_CREDENTIALS": "gone.json"}, "gone.json was not found"),
    ],
)
async def test_missing_credentials_are_named(server, at_cloud, google, name, environ, words):
    with pytest.raises(ModelError, match=words):
        await ask(at_cloud(name, **environ))
    assert not server.requests


async def test_bedrock_without_its_sdk_says_what_to_install(at_cloud, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.delitem(sys.modules, "playfilo.llm.wire.clouds.bedrock", raising=False)
    with pytest.raises(ModelError, match=r"\.\[bedrock\]"):
        await ask(at_cloud("bedrock", **AWS))


async def test_azure_takes_a_key_or_a_token(server, at_cloud):
    await ask(at_cloud("azure/mine", AZURE_OPENAI_API_KEY="key"))
    await ask(at_cloud("azure/mine", AZURE_OPENAI_AD_TOKEN="token"))
    await ask(at_cloud("azure/mine", "[providers.azure]\napi_key_command = 'echo printed'"))
    sent = [(request.headers["api-key"], request.headers["authorization"]) for request in server.requests]
    assert sent == [("key", None), (None, "Bearer token"), (None, "Bearer printed")]


@pytest.mark.parametrize(
    ("name", "environ", "address"),
    [
        *(
            ("azure/m", {"AZURE_OPENAI_ENDPOINT": f"https://r.openai.azure.com{path}"}, "r.openai.azure.com/openai/v1")
            for path in ("", "/", "/openai", "/openai/v1/", "/openai/deployments/m/chat/completions?api-version=1")
        ),
        ("vertex", {}, "aiplatform.googleapis.com"),
        ("vertex", {"GOOGLE_CLOUD_LOCATION": "us-east5"}, "us-east5-aiplatform.googleapis.com"),
        ("vertex", {"GOOGLE_CLOUD_LOCATION": "eu"}, "aiplatform.eu.rep.googleapis.com"),
        ("zai-coding", {"ZAI_API_KEY": "k"}, "api.z.ai/api/coding/paas/v4"),
    ],
)
def test_addresses(configure, name, environ, address):
    assert connect(name, configure(**environ, AZURE_OPENAI_API_KEY="k")).target.base_url == f"https://{address}"
