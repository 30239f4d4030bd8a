"""The SDK's own server over streamable HTTP, behind a token, on the listening socket that it is handed."""

import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.types import ToolAnnotations
from starlette.responses import Response

server = MCPServer("sums", log_level="ERROR")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


app = server.streamable_http_app()


async def guarded(scope, receive, send):
    let_in = scope["type"] != "http" or (b"authorization", f"Bearer {sys.argv[2]}".encode()) in scope["headers"]
    await (app if let_in else Response(status_code=401))(scope, receive, send)


uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([socket.socket(fileno=int(sys.argv[1]))])
