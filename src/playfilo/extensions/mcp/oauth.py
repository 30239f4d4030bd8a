"""OAuth for a server. The SDK speaks it; its tokens are kept in `auth.json`, and masked like keys."""

import asyncio
import math
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from mcp.client import oauth

from playfilo.errors import PlayfiloError
from playfilo.extensions.mcp.settings import OAuthClient, ServerSettings
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import loads
from playfilo.llm.saved_keys import changing_entries, saved_entries
from playfilo.session.services import SessionServices

_SECRET_FIELDS = ("access_token", "refresh_token", "id_token", "client_secret", "registration_access_token")


def auth_for(server: ServerSettings, client: OAuthClient | None, services: SessionServices) -> oauth.UserAuth | None:
    """`None` for a server that has its credentials in its settings. It never opens a browser by itself."""
    if not server.url or "@" in urlsplit(server.url).netloc or "authorization" in map(str.lower, server.headers):
        return None
    settings = {server.url: _registered(client)} if client else None
    app = oauth.OAuthApp("Playfilo", store=_TokenStore(services), server_settings=settings)
    return app.auth(server.url, user_id="local")


def _registered(client: OAuthClient) -> oauth.ServerSettings:
    try:
        return oauth.ServerSettings(
            client=oauth.RegisteredClient(
                issuer=client.issuer, client_id=client.client_id, client_secret=client.client_secret or None
            ),
            scopes=client.scopes or None,
            redirect_uri=client.redirect_uri,
            allow_fixed_redirect_uri=True,  # The user has named the one issuer that may answer there.
        )
    except ValueError as error:
        raise PlayfiloError(f"The table in [mcp.oauth] for {client.client_id} is wrong: {error}.") from None


class _TokenStore:
    """The SDK's `OAuthStore`. All processes share it, so only one of them spends a refresh token."""

    def __init__(self, services: SessionServices) -> None:
        self._services = services

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        value = _unexpired(saved_entries(self._services.config).get(f"mcp:{key}"))
        self._mask(value)  # Another process may have refreshed the tokens.
        return value

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        entry: dict[str, Any] = {"type": "oauth", "value": value, "secrets": self._mask(value)}
        entry |= {} if ttl is None else {"expires": time.time() + ttl}

        def swap() -> bool:
            with changing_entries(self._services.config) as entries:
                if _unexpired(entries.get(name := f"mcp:{key}")) != expected:
                    return False
                entries[name] = entry
                for gone in [each for each in entries if each.startswith("mcp:") and not _unexpired(entries[each])]:
                    del entries[gone]
            return True

        return await asyncio.to_thread(swap)

    def _mask(self, value: str | None) -> list[str]:
        secrets = sorted(set(_secrets_in(loads(value or "{}"))))
        self._services.redactor.keys.update(secrets)
        return secrets


def _unexpired(entry: Any) -> str | None:
    fields = as_object(entry)
    return as_text(fields.get("value")) if time.time() < fields.get("expires", math.inf) else None


def _secrets_in(value: Any) -> Iterator[str]:
    for name, inner in as_object(value).items():
        yield from [inner] if name in _SECRET_FIELDS and isinstance(inner, str) else _secrets_in(inner)
