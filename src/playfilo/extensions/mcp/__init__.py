"""The client of the Model Context Protocol: other servers' tools, resources and prompts as our agent's.

The SDK is an extra and slow to import, so all but `extension`, `settings` and `trust` load on demand.
"""

from importlib.util import find_spec

from playfilo.errors import PlayfiloError


def require_sdk() -> None:
    if not find_spec("mcp"):
        raise PlayfiloError("MCP needs the extra `mcp`: pip install '.[mcp]' in Playfilo's folder.")
