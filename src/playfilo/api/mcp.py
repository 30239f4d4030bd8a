"""The MCP client as an extension."""

from collections.abc import Mapping
from typing import Any

from playfilo.api.agent import Agent
from playfilo.extensions.mcp.extension import start_servers


async def mcp_tools(
    agent: Agent, *, allow_project: bool = False, background: bool = False, servers: Mapping[str, Any] | None = None
) -> None:
    """Start the user's MCP servers, and the project's once `agent.ask` or `allow_project` permits it.

    `servers` are more of them, written as under `mcpServers` in `mcp.json`. The user's own win a name.

    With `background` the agent opens at once and its first prompt waits for the servers. Their tools then come too
    late for `open_agent(tools=...)` to choose among them.
    """
    await start_servers(agent._registry, servers or {}, allow_project=allow_project, background=background)
