"""Proxies and certificates."""

import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from playfilo.llm.model import ModelError
from tests.support.asking import ask
from tests.support.fake_server import CHAT


class Socks(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(16)
        self.request.sendall(b"\x05\x00")
        port = int.from_bytes(self.request.recv(64)[-2:])
        self.server.ports.add(port)
        with socket.create_connection(("127.0.0.1", port)) as onward:
            self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            threading.Thread(target=pour, args=(self.request, onward), daemon=True).start()
            pour(onward, self.request)


def pour(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


async def test_a_socks_proxy_is_used(server, open_model, protocol, monkeypatch):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.ports, proxy.daemon_threads = set(), True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        try:
            assert (await ask(open_model(protocol))).text == "OK."
        finally:
            proxy.shutdown()
    assert proxy.ports == {int(server.url.rpartition(":")[2])}


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("socks4://me:hunter2@{}", "The proxy in ALL_PROXY cannot be used"),
        ("http://me:hunter2@{}x", "The proxy in ALL_PROXY cannot be used"),
        ("socks5://me:hunter2@{}", "through the proxy in ALL_PROXY"),
    ],
)
async def test_a_proxy_that_fails_is_named(open_model, protocol, monkeypatch, address, words):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ALL_PROXY", address.format(f"127.0.0.1:{unanswered.getsockname()[1]}"))
        with pytest.raises(ModelError, match=words) as caught:
            await ask(open_model(protocol))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("exceptions", ["[::1],127.0.0.1", "fe80::/10,127.0.0.1", "*.a:b,127.0.0.1"])
async def test_odd_exceptions_to_the_proxy_do_no_harm(open_model, monkeypatch, exceptions):
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert (await ask(open_model(CHAT))).text == "OK."


@pytest.mark.parametrize("content", [None, "no certificate"])
async def test_unreadable_certificates_are_named(server, open_model, protocol, monkeypatch, tmp_path, content):
    file = tmp_path / "company.pem"
    if content:
        file.write_text(content)
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    with pytest.raises(ModelError, match=r"SSL_CERT_FILE names .*company\.pem"):
        await ask(open_model(protocol, base_url=server.url.replace("http:", "https:")))
    assert (await ask(open_model(CHAT))).text == "OK."
