"""The HTTP client under each SDK. It has the last word on headers and timeouts."""

import os
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

import httpx2

from playfilo.llm.model import ModelError
from playfilo.llm.providers import Target

PLACEHOLDER_KEY = "unused"
"""What an SDK is given, so that it does not look for a key of its own."""

CONNECT_TIMEOUT = 30

# The SDKs add a description of this machine, and whatever they find in the process's environment, which may be
# meant for another provider or another agent.
_KEPT = {"host", "accept", "accept-encoding", "content-length", "content-type", "anthropic-version", "anthropic-beta"}
_KEY_HEADERS = {"anthropic-messages": "x-api-key", "google-generative-ai": "x-goog-api-key"}
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
_responses: ContextVar[list[httpx2.Response]] = ContextVar("responses")


class Connection(httpx2.AsyncClient):
    def __init__(self, target: Target) -> None:
        super().__init__(**client_options(target, target.provider.stall_timeout or None))
        self.own_headers = own_headers(target)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        for name in request.headers.keys() - _KEPT:
            del request.headers[name]
        request.headers.update(self.own_headers)
        request.extensions["timeout"] = self.timeout.as_dict()
        options["follow_redirects"] = False  # It would take the key to a host that the user did not choose.
        response = await super().send(request, **options)
        _responses.get().append(response)
        return response


def own_headers(target: Target) -> httpx2.Headers:
    headers = httpx2.Headers({"user-agent": "playfilo"})
    if key := target.key:
        name = _KEY_HEADERS.get(target.provider.api)
        if target.provider.api_key_env == "AZURE_OPENAI_API_KEY" and target.provider.api == "openai-responses":
            name = None if target.provider.api_key_command else "api-key"  # A command prints Entra ID's token.
        headers.update({name: key.value} if name and not key.is_token else {"authorization": f"Bearer {key.value}"})
    if target.base_url.startswith("http:"):
        # llama.cpp drops a connection just as the next request reuses it, and without TLS a new one costs nothing.
        headers["connection"] = "close"
    headers.update(target.provider.headers)
    return headers


def client_options(target: Target, patience: float | None) -> dict[str, Any]:
    """Raises if the process's proxy or certificates are unusable."""
    for variable, address in _proxies().items():
        try:
            usable = httpx2.URL(address if "://" in address else f"http://{address}").scheme in _PROXY_SCHEMES
        except httpx2.InvalidURL:
            usable = False
        if not usable:  # The address can hold a password.
            forms = ", ".join(f"{scheme}://" for scheme in _PROXY_SCHEMES)
            raise ModelError(f"The proxy in {variable} cannot be used. Its address must be a URL with one of {forms}.")
    timeout = httpx2.Timeout(patience, connect=min(patience or CONNECT_TIMEOUT, CONNECT_TIMEOUT))
    return {"timeout": timeout, "verify": unused_tls() if target.base_url.startswith("http:") else _trusted()}


def proxy_in_use(url: str) -> str | None:
    """The variable that names it."""
    parts = urlsplit(url)
    variables = [name for name in _proxies() if name.lower() in (f"{parts.scheme}_proxy", "all_proxy")]
    return variables[0] if variables and not urllib.request.proxy_bypass(parts.netloc) else None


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


def _proxies() -> dict[str, str]:
    found = urllib.request.getproxies()
    if "*" in found.get("no", "").replace(" ", "").split(","):
        return {}
    names = {f"{scheme}_proxy": found[scheme] for scheme in ("https", "http", "all") if found.get(scheme)}
    return {name if os.environ.get(name) else name.upper(): address for name, address in names.items()}


def _trusted() -> ssl.SSLContext:
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        variable = "SSL_CERT_FILE" if os.environ.get("SSL_CERT_FILE") else "SSL_CERT_DIR"
        raise ModelError(
            f"{variable} names {os.environ.get(variable)}, from which no certificates can be read: "
            f"{error.strerror or error}. Name a file of PEM certificates, or unset it."
        ) from None
