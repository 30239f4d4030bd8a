"""The HTTP client under each SDK. It has the last word on headers and timeouts."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

import httpx2

from playfilo.llm.providers import Target

PLACEHOLDER_KEY = "unused"
"""What an SDK is given, so that it does not look for a key of its own."""

_CONNECT_TIMEOUT = 30
# The SDKs add a description of this machine, and whatever they find in the process's environment, which may be
# meant for another provider or another agent.
_KEPT = {"host", "accept", "accept-encoding", "content-length", "content-type", "anthropic-version", "anthropic-beta"}
_KEY_HEADERS = {"anthropic-messages": "x-api-key", "google-generative-ai": "x-goog-api-key"}
_responses: ContextVar[list[httpx2.Response]] = ContextVar("responses")


class Connection(httpx2.AsyncClient):
    def __init__(self, target: Target) -> None:
        headers = httpx2.Headers({"user-agent": "playfilo"})
        if target.key and (key_header := _KEY_HEADERS.get(target.provider.api)):
            headers[key_header] = target.key
        elif target.key:
            headers["authorization"] = f"Bearer {target.key}"
        if plain := target.base_url.startswith("http:"):
            # llama.cpp drops a connection just as the next request reuses it, and without TLS a new one costs nothing.
            headers["connection"] = "close"
        headers.update(target.provider.headers)
        self._own_headers = headers
        timeout = httpx2.Timeout(target.provider.stall_timeout or None, connect=_CONNECT_TIMEOUT)
        super().__init__(timeout=timeout, verify=unused_tls() if plain else True)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        for name in request.headers.keys() - _KEPT:
            del request.headers[name]
        request.headers.update(self._own_headers)
        request.extensions["timeout"] = self.timeout.as_dict()
        # A redirect would take the key to a host that the user did not choose.
        options["follow_redirects"] = False
        response = await super().send(request, **options)
        _responses.get().append(response)
        return response


def unused_tls() -> ssl.SSLContext:
    """For a client that makes no TLS connection. It trusts nobody, which saves the time to load certificates."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@asynccontextmanager
async def closing_responses() -> AsyncIterator[list[httpx2.Response]]:
    """The responses that this task receives meanwhile. Google's SDK would leave an abandoned one running."""
    responses: list[httpx2.Response] = []
    _responses.set(responses)
    try:
        yield responses
    finally:
        for response in responses:
            await response.aclose()
