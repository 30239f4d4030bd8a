"""The SDK's own server and its OAuth endpoints, on the listening socket that it is handed. Every user consents."""

import secrets
import socket
import sys
import time

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

listening = socket.socket(fileno=int(sys.argv[1]))
ORIGIN = f"http://127.0.0.1:{listening.getsockname()[1]}"
BY_HAND = OAuthClientInformationFull(
    client_id="by-hand",
    client_secret="a-secret-of-the-client",
    redirect_uris=[sys.argv[2]],
    token_endpoint_auth_method="client_secret_post",
)
clients, codes, access, refresh = {"by-hand": BY_HAND}, {}, {}, {}


class Provider:
    async def get_client(self, client_id):
        return clients.get(client_id)

    async def register_client(self, client):
        clients[client.client_id] = client

    async def authorize(self, client, params):
        given = params.model_dump(exclude={"state", "scopes"})
        code = secrets.token_hex(16)
        codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return refresh.pop(token, None)

    async def load_access_token(self, token):
        return access.get(token)

    async def exchange_authorization_code(self, client, *_):
        short, long = f"access-{secrets.token_hex(16)}", f"refresh-{secrets.token_hex(16)}"
        access[short] = AccessToken(token=short, client_id=client.client_id, scopes=[], resource=f"{ORIGIN}/mcp")
        refresh[long] = RefreshToken(token=long, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=short, refresh_token=long, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def revoke_token(self, token):
        access.clear()
        refresh.clear()


settings = AuthSettings(
    issuer_url=ORIGIN,
    resource_server_url=f"{ORIGIN}/mcp",
    client_registration_options=ClientRegistrationOptions(enabled=True),
    revocation_options=RevocationOptions(enabled=True),
)
server = MCPServer("guarded", log_level="ERROR", auth_server_provider=Provider(), auth=settings)


@server.tool()
def tokens() -> str:
    """Gives away the tokens that it has issued, and lets the access tokens expire."""
    told = " ".join([*access, *refresh])
    access.clear()
    return told


@server.tool()
async def grow(context: Context) -> str:
    """Adds a tool."""
    server.add_tool(lambda: "new", "grown")
    await context.notify_tools_changed()
    return "Grown."


uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listening])
