"""The MCP client as an extension."""

from playfilo.api.agent import Agent
from playfilo.extensions.mcp.extension import start_servers


async def mcp_tools(agent: Agent, *, allow_project: bool = False, background: bool = False) -> None:
    """Start the user's MCP servers, and the project's once `agent.ask` or `allow_project` permits it.

    With `background` the agent opens at once and its first prompt waits for the servers. Their tools then come too
    late for `open_agent(tools=...)` to choose among them.
    """
    await start_servers(agent._registry, allow_project=allow_project, background=background)
