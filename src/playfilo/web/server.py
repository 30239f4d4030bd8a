"""Serving the page on loopback, to those who know its address."""

import logging
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import closing
from types import FrameType

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.jsontext import dumps
from playfilo.text import printable
from playfilo.web.answers import Answers
from playfilo.web.page import page

_LOOPBACK = "127.0.0.1"
_REFUSAL = "This page needs the whole address that `playfilo web` printed. The address changes each time it starts."


def serve(answers: Answers, port: int, on_ready: Callable[[str], None]) -> None:
    """Runs until it is signalled. `on_ready` gets the page's address; port 0 is any free one."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise PlayfiloError(f"Cannot listen on port {port}: {reason}. Choose another --port, or none.") from None
    with listener, closing(answers):
        # asyncio sets this only on sockets that it made. Without it each answer waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = secrets.token_urlsafe(24)
        server = _Server(_app(answers, token))
        on_ready(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/")
        server.run([listener])


class _Server(uvicorn.Server):
    """Stops in about a second, though a tab holds a connection open. The page only reads, so nothing is lost."""

    def __init__(self, app: Starlette) -> None:
        # No access log: the token is in every path.
        super().__init__(uvicorn.Config(app, log_level="error", access_log=False, lifespan="off", ws="none"))
        self.config.timeout_graceful_shutdown = 1

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if not self.should_exit:  # A second Ctrl+C would skip cancelling stalled requests, and then hang on them.
            logging.getLogger("uvicorn.error").disabled = True  # It would print a traceback for each.
            super().handle_exit(sig, frame)


def _app(answers: Answers, token: str) -> Starlette:
    start, end, policy = page("Playfilo", connects=True)
    headers = {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
        "Cache-Control": "no-store",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }

    def respond(request: Request) -> Response:
        given, slash, question = request.path_params["path"].partition("/")
        if not (slash and secrets.compare_digest(given.encode(), token.encode())):
            return PlainTextResponse(_REFUSAL, 403, headers)
        if not question:
            return HTMLResponse(start + end, headers=headers)
        try:
            return Response(dumps(answers.to(question, request.query_params)), 200, headers, "application/json")
        except PlayfiloError as error:
            return PlainTextResponse(printable(str(error)), 400 if isinstance(error, UsageError) else 422, headers)

    # Another site can point its own name at loopback, but cannot make the browser send ours as the `Host`.
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"])
    return Starlette(routes=[Route("/{path:path}", respond)], middleware=[hosts])
