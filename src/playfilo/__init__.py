"""A coding agent that never loses its history and can travel in it. The names in `__all__` are the public API."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from playfilo.version import VERSION as _VERSION

if TYPE_CHECKING:
    from playfilo import events, hooks
    from playfilo.agent.dispatch import Blocked
    from playfilo.agent.hooks import Block
    from playfilo.agent.run import LimitReached
    from playfilo.agent.tool import Tool, ToolContext, ToolError, ToolResult
    from playfilo.api.agent import Agent
    from playfilo.api.history import History, open_history
    from playfilo.api.opening import open_agent
    from playfilo.errors import PlayfiloError
    from playfilo.extensions.mcp.extension import mcp_tools
    from playfilo.history.messages import AssistantMessage, Image, Text, ToolResultMessage, UserMessage
    from playfilo.history.nodes import Node

__version__ = _VERSION

__all__ = [
    "Agent",
    "AssistantMessage",
    "Block",
    "Blocked",
    "History",
    "Image",
    "LimitReached",
    "Node",
    "PlayfiloError",
    "Text",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "ToolResultMessage",
    "UserMessage",
    "events",
    "hooks",
    "mcp_tools",
    "open_agent",
    "open_history",
]

# Imported on first use, so that a command such as `playfilo life` does not pay for the agent.
_HOMES = {
    "api.agent": ["Agent"],
    "agent.dispatch": ["Blocked"],
    "agent.hooks": ["Block"],
    "agent.run": ["LimitReached"],
    "agent.tool": ["Tool", "ToolContext", "ToolError", "ToolResult"],
    "api.opening": ["open_agent"],
    "api.history": ["History", "open_history"],
    "errors": ["PlayfiloError"],
    "history.messages": ["AssistantMessage", "Image", "Text", "ToolResultMessage", "UserMessage"],
    "history.nodes": ["Node"],
    "extensions.mcp.extension": ["mcp_tools"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("events", "hooks"):
            return _import_module(f"playfilo.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(_import_module(f"playfilo.{home}"), name)
        raise AttributeError(f"module 'playfilo' has no attribute {name!r}")
