"""The Model Context Protocol: our memory tools as a server, and other servers' tools as our agent's.

The SDK is an extra and slow to import, so only `server`, `connection` and `tools` use it, and they load on demand.
"""

from importlib.util import find_spec

from playfilo.errors import PlayfiloError


def require_sdk() -> None:
    if not find_spec("mcp"):
        raise PlayfiloError("MCP needs the extra `mcp`: pip install '.[mcp]' in Playfilo's folder.")
