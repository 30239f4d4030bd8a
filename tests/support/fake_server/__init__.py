"""A model server on loopback that speaks four protocols and refuses what the real providers refuse.

with FakeServer() as server:
    server.script(Reply(calls=[call("bash", command="ls")]), Failure.overloaded(), "Done.")
    run("-p", "hello", *server.args(ANTHROPIC), env=server.environ)
    assert server.requests[-1].messages[-1].role == "tool"
"""

from tests.support.fake_server.request import Received, Seen
from tests.support.fake_server.server import ANTHROPIC, CHAT, GEMINI, PROTOCOLS, RESPONSES, FakeServer
from tests.support.fake_server.steps import Call, Failure, Hold, Reply, Tokens, call

__all__ = [
    "ANTHROPIC",
    "CHAT",
    "GEMINI",
    "PROTOCOLS",
    "RESPONSES",
    "Call",
    "Failure",
    "FakeServer",
    "Hold",
    "Received",
    "Reply",
    "Seen",
    "Tokens",
    "call",
]
