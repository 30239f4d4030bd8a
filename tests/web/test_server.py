"""Who may read the page, and what bad input gets."""

import socket
import sqlite3
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.support.browser import serving
from tests.support.running import playfilo


@pytest.fixture(scope="module")
def address(demo):
    with serving(cwd=demo.project, env=demo.environ) as address:
        yield urlsplit(address)


def fetch(address, path, method="GET", **headers):
    with closing(HTTPConnection(address.netloc)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_the_page_comes_on_loopback_with_a_strict_policy(address):
    status, _, headers = fetch(address, address.path)
    assert (status, address.hostname, headers["Referrer-Policy"]) == (200, "127.0.0.1", "no-referrer")
    policy = dict(rule.split(" ", 1) for rule in headers["Content-Security-Policy"].split("; "))
    assert policy.pop("script-src").startswith("'sha256-") and policy.pop("style-src").startswith("'sha256-")
    assert (policy.pop("img-src"), policy.pop("connect-src")) == ("data:", "'self'")
    assert policy == dict.fromkeys(["default-src", "base-uri", "form-action", "frame-ancestors"], "'none'")


def test_nothing_is_served_without_the_whole_token(address):
    token = address.path.strip("/")
    assert len(token) >= 32
    for path in ("/", "/sessions?limit=9", "//sessions?limit=9", f"/{token[:-1]}/", f"/{token}x/pulse", "/%C3%A9%FF/"):
        status, body, _ = fetch(address, path)
        assert status == 403 and "`playfilo web` printed" in body and token[:-1] not in body


@pytest.mark.parametrize(
    ("host", "status"), [("example.invalid", 400), ("localhost.example.invalid:80", 400), ("localhost:9000", 200)]
)
def test_a_foreign_host_is_refused_and_a_forwarded_port_is_not(address, host, status):
    assert fetch(address, address.path, Host=host)[0] == status


@pytest.mark.parametrize(
    ("question", "status", "words"),
    [
        ("nothing", 400, "no such route"),
        ("sessions?limit=-1", 400, "whole number"),
        (f"sessions?limit={'9' * 30}", 400, "whole number"),
        ("outline?session=%00%FF", 422, "no session"),
        ("changes?node=%1B", 422, "not found"),
        ("entries?nodes=%00,,x", 200, "{}"),
    ],
)
def test_a_bad_question_gets_a_plain_answer(address, question, status, words):
    got, body, _ = fetch(address, address.path + question)
    assert got == status and words in body


def test_the_page_writes_nothing(address, demo):
    with closing(sqlite3.connect(demo.config.home / "playfilo.db")) as database:
        before = database.execute("PRAGMA data_version").fetchone()
        session, head = database.execute("SELECT id, head FROM pf_sessions").fetchone()
        about_head = [
            f"{question}?node={head}&nodes={head}"
            for question in ("captions", "measures", "entries", "locate", "target", "changes")
        ]
        for question in ("pulse", "sessions?limit=9", f"outline?session={session}", "search?query=cent", *about_head):
            assert fetch(address, address.path + question)[0] == 200
            assert fetch(address, address.path + question, "POST")[0] == 405
        assert database.execute("PRAGMA data_version").fetchone() == before


def test_a_taken_port_or_an_unknown_node_is_a_clear_error(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in playfilo("web", "--port", taken.getsockname()[1], code=1).stderr
    assert "was not found" in playfilo("web", "nowhere", code=1).stderr


@pytest.mark.parametrize("impatient", [False, True])
def test_ctrl_c_stops_it_while_a_browser_holds_a_connection(demo, impatient):
    with socket.socket() as stalled, serving(cwd=demo.project, env=demo.environ, impatient=impatient) as printed:
        address = urlsplit(printed)
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect((address.hostname, address.port))
        stalled.sendall(f"GET {address.path} HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode() * 200)
        # The server takes its connections in turn, so by now it has more for the first than the system will hold.
        assert [fetch(address, address.path)[0] for _ in range(200)] == [200] * 200
