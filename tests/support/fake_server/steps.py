"""What a test can tell the server to do with a request."""

import asyncio
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

PATIENCE = 60
"""Seconds after which a test that waits for the server has certainly failed."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str
    """A string goes on the wire as it is, so it can be malformed. Gemini has only objects."""
    id: str | None = None

    @property
    def raw(self):
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(self.arguments, separators=(",", ":"), ensure_ascii=False)


def call(name, /, **arguments):
    return Call(name, arguments)


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    """Without the cached tokens."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def prompt(self):
        return self.input + self.cache_read + self.cache_write


@dataclass(frozen=True)
class Reply:
    text: str = ""
    thinking: str = ""
    calls: Sequence[Call] = ()
    redacted: bool = False
    """Adds reasoning that has no readable text, where the protocol has such a thing."""
    usage: Tokens | None = None
    """By default it follows the size of the request and the reply."""
    stop: str | None = None
    """`length`, `refusal` or `window` (Anthropic's `model_context_window_exceeded`); by default the natural end.

    Chat Completions sends any other word as it is, and for `none` no finish reason at all.
    """
    cut: str = "politely"
    """How Chat Completions cuts the calls up: one of `cutting.WAYS`."""
    counted: str = "at the end"
    """Where Chat Completions puts the usage: or `in every chunk`, or `as Kimi does`."""


_BROKEN_OFF = Reply("Let me look.", calls=[call("bash", command="echo this call never arrived whole")])


@dataclass(frozen=True)
class Failure:
    """Each protocol words it in its own way."""

    kind: str
    message: str = ""
    status: int = 400
    retry_after: float | None = None
    window: int = 0
    headers: dict = field(default_factory=dict)
    partial: Reply | None = None
    """What is streamed, up to the middle of its last part, before the failure."""

    @classmethod
    def overloaded(cls):
        return cls("overloaded")

    @classmethod
    def rate_limit(cls, retry_after=None):
        return cls("rate_limit", retry_after=retry_after)

    @classmethod
    def quota(cls):
        return cls("quota")

    @classmethod
    def overflow(cls, window=200_000):
        return cls("overflow", window=window)

    @classmethod
    def bad_key(cls):
        return cls("bad_key")

    @classmethod
    def unknown_model(cls):
        return cls("unknown_model")

    @classmethod
    def http(cls, status, body="", headers=None):
        """Exactly this response, in any protocol."""
        return cls("http", body if isinstance(body, str) else json.dumps(body), status, headers=headers or {})

    @classmethod
    def in_stream(cls, partial=_BROKEN_OFF):
        """An overload reported inside a stream that began with 200."""
        return cls("in_stream", partial=partial)

    @classmethod
    def cut(cls, partial=_BROKEN_OFF, *, cleanly=False):
        """The connection drops; or `cleanly`, HTTP ends well but the protocol's closing event never comes."""
        return cls("ended" if cleanly else "cut", partial=partial)

    @classmethod
    def stall(cls, partial=_BROKEN_OFF):
        """Silence until the client hangs up."""
        return cls("stall", partial=partial)


class Hold:
    """Streams a reply up to its last word, or the middle of its last call, and the rest after `release()`."""

    def __init__(self, reply="Working on it."):
        self.reply = Reply(reply) if isinstance(reply, str) else reply
        self.holding = threading.Event()
        self.released = threading.Event()
        self.hung_up = threading.Event()

    def wait(self):
        assert self.holding.wait(PATIENCE), "no request reached the hold"

    async def reached(self):
        await asyncio.to_thread(self.wait)

    def release(self):
        self.released.set()
