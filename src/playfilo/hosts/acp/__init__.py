"""The Agent Client Protocol, through which an editor drives the agent. It needs the extra `acp`."""

from playfilo.hosts.acp.server import serve_acp
from playfilo.hosts.acp.sessions import Openers

__all__ = ["Openers", "serve_acp"]
