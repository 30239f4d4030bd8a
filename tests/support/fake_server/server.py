"""The server: its script, its records, and HTTP."""

import json
import select
import threading
import traceback
from collections import deque
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.fake_server import anthropic, bedrock, chat, gemini, responses
from tests.support.fake_server.request import Received
from tests.support.fake_server.steps import Failure, Hold, Reply, Tokens
from tests.support.fake_server.wire import BREAK, Issued, Rejected, require

PROTOCOLS = ANTHROPIC, RESPONSES, CHAT, GEMINI = anthropic.NAME, responses.NAME, chat.NAME, gemini.NAME

_ROUTES = {
    "/v1/messages": anthropic,
    "/responses": responses,
    "/completions": chat,
    ":streamGenerateContent": gemini,
    ":streamRawPredict": anthropic,
    "/converse-stream": bedrock,
}
_MODELS = {
    ANTHROPIC: ("anthropic/claude-sonnet-4-6", ""),
    RESPONSES: ("openai/gpt-5.4", "/v1"),
    CHAT: ("openai-compatible/fake", "/v1"),
    GEMINI: ("google/gemini-3-flash-preview", ""),
}
_KEYED = ("ANTHROPIC", "OPENAI", "GEMINI")
_POLL = 0.02
_TELLING_LENGTH = 12
"""A shorter thought could turn up in a text by chance."""


class FakeServer:
    """Leaving the `with` block fails if a request was rejected; a test that expects one clears `rejections`."""

    def __init__(self, *, window=None, default="OK."):
        self.window = window
        """Tokens past which a request overflows, without using up a step."""
        self.refuse = lambda request: None
        """A server's own rule: gives the `Failure` for a request that breaks it, which uses up no step."""
        self.default = default
        """The step for when the script has run out."""
        self.answers = {"/v1/models": {"data": [{"id": "fake", "max_model_len": 128_000}]}}
        """By path, the JSON for whatever is no request to a model, or a function that gives it."""
        self.questions = []
        """Those that were asked."""
        self.steps = deque()
        self.requests = []
        self.rejections = []
        self.environ = {f"{name}_API_KEY": f"fake-{name.lower()}-key-0123456789" for name in _KEYED}
        self._issued = Issued()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.fake = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(_POLL,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        assert not self.rejections, f"the server rejected requests: {self.rejections}"

    def script(self, *steps):
        """Queue steps: a str, `Reply`, `Failure`, `Hold`, or a function from the `Received` request to a step."""
        self.steps.extend(steps)

    def options(self, protocol=CHAT):
        model, path = _MODELS[protocol]
        return {"model": model, "base_url": self.url + path}

    def args(self, protocol=CHAT):
        options = self.options(protocol)
        return ["--model", options["model"], "--base-url", options["base_url"]]

    def _step_for(self, request, dialect):
        try:
            with self._lock:
                self.requests.append(request)
                self._check(request, dialect)
                # As vLLM does, Chat Completions counts the limit on output too.
                output = request.body.get("max_completion_tokens") or request.body.get("max_tokens") or 0
                if self.window and request.tokens + output * (dialect is chat) > self.window:
                    return Failure.overflow(self.window)
                step = self.refuse(request) or (self.steps.popleft() if self.steps else self.default)
            while callable(step):
                step = step(request)
        except Exception as error:  # A request of the wrong shape, or a failed assertion in a step, fails the test too.
            reason = str(error) if isinstance(error, Rejected) else traceback.format_exc()
            self.rejections.append(f"{request.protocol}: {reason}")
            return Failure("invalid", reason)
        return Reply(step) if isinstance(step, str) else step

    def _check(self, request, dialect):
        try:
            json.dumps(request.body, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise Rejected("the request body is not valid JSON: lone surrogate") from None
        require(dialect in (gemini, bedrock) or request.body.get("stream"), "this server only streams")
        dialect.read(request)
        require(request.messages, "at least one message is required")
        dialect.check(request, self._issued)
        for message in request.messages:
            if message.role == "assistant" and message.text not in self._issued.texts:
                leaked = "<think" in message.text or any(thought in message.text for thought in self._issued.thoughts)
                require(not leaked, f"reasoning came back as visible text: {message.text!r}")

    def _events(self, reply, request, dialect):
        size = len(reply.text) + len(reply.thinking) + sum(len(call.raw) for call in reply.calls)
        reply = replace(reply, usage=reply.usage or Tokens(request.tokens, size // 4 + 1))
        with self._lock:
            self._issued.texts.add(reply.text)
            if len(reply.thinking) >= _TELLING_LENGTH:
                self._issued.thoughts.add(reply.thinking)
            return list(dialect.stream(reply, request, self._issued))


class _Listener(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self._answer_question()

    def _answer_question(self):
        fake = self.server.fake
        fake.questions.append(Received("", self.path, self.headers, {}))
        answer = fake.answers.get(self.path)
        answer = answer() if callable(answer) else answer
        self._respond(*(404, "Not Found") if answer is None else (200, json.dumps(answer)), {})

    def do_POST(self):
        fake = self.server.fake
        length = int(self.headers["content-length"])
        content = self.rfile.read(length)
        if fake._closing.is_set() or len(content) < length:
            raise ConnectionAbortedError
        dialect = next((each for end, each in _ROUTES.items() if self.path.partition("?")[0].endswith(end)), None)
        if not dialect:
            return self._answer_question()
        request = Received(dialect.NAME, self.path, self.headers, json.loads(content))
        match step := fake._step_for(request, dialect):
            case Reply():
                self._begin_stream()
                self._send(fake._events(step, request, dialect), last=True)
            case Hold():
                rest = self._send_up_to_break(fake._events(step.reply, request, dialect))
                self._hold(step)
                self._send(rest, last=True)
            case Failure(kind="http"):
                self._respond(step.status, step.message, step.headers)
            case Failure(partial=None):
                status, body = dialect.error(step, request)
                in_header = step.retry_after is not None and dialect is not gemini
                self._respond(status, json.dumps(body), {"retry-after": step.retry_after} if in_header else {})
            case Failure():
                self._send_up_to_break(fake._events(step.partial, request, dialect))
                if step.kind == "stall":
                    self._hold(Hold())
                if step.kind == "cut":
                    raise ConnectionAbortedError
                self._send([dialect.STREAM_ERROR] if step.kind == "in_stream" else [], last=True)
        return None

    def _respond(self, status, text, headers):
        self._begin(status, {"content-type": "application/json", "content-length": len(text.encode()), **headers})
        self.wfile.write(text.encode())

    def _begin_stream(self):
        self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_up_to_break(self, events):
        place = max((index for index, event in enumerate(events) if event is BREAK), default=0)
        self._begin_stream()
        self._send(events[:place])
        return events[place:]

    def _send(self, events, last=False):
        data = b"".join(_on_the_wire(event) for event in events if event is not BREAK)
        self.wfile.write((b"%x\r\n%s\r\n" % (len(data), data) if data else b"") + (b"0\r\n\r\n" if last else b""))

    def _hold(self, hold):
        hold.holding.set()
        while not hold.released.wait(_POLL):
            # A client that waits for the reply sends nothing, so a readable socket is a closed one.
            if self.server.fake._closing.is_set() or select.select([self.connection], [], [], 0)[0]:
                hold.hung_up.set()
                raise ConnectionAbortedError


def _on_the_wire(event):
    return event if isinstance(event, bytes) else _server_sent(event).encode()


def _server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
