import socket

import pytest

from playfilo.config import load_config
from playfilo.llm.connect import connect
from playfilo.llm.providers import BUILT_IN
from tests.support.fake_server import PROTOCOLS, FakeServer


@pytest.fixture(autouse=True)
def only_loopback(scratch_environment, monkeypatch):
    """The clouds' SDKs look for credentials at addresses of their own."""
    look_up, strangers = socket.getaddrinfo, []

    def guarded(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            strangers.append(host)
            raise socket.gaierror(f"{host} is not ours")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    yield
    assert not strangers


@pytest.fixture
def server():
    with FakeServer() as server:
        yield server


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param


@pytest.fixture
def configure(home):
    def configure(toml="", **environ):
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(toml)
        return load_config(home, environ)

    return configure


@pytest.fixture
async def open_model(server, configure):
    """Opens a model on the fake server, whichever provider its name gives."""
    opened = []
    keys = {each.api_key_env: "a-key" for each in BUILT_IN.values() if each.api_key_env} | server.environ

    def open_model(protocol, name=None, toml="", base_url=None):
        options = server.options(protocol)
        config = configure(toml, **keys)
        opened.append(connect(name or options["model"], config, base_url=base_url or options["base_url"]))
        return opened[-1]

    yield open_model
    for model in opened:
        await model.close()
