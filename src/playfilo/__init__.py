"""A coding agent that never loses its history and can travel in it. The names in `__all__` are the public API."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from playfilo.version import VERSION as _VERSION

if TYPE_CHECKING:
    from playfilo import events, hooks, types
    from playfilo.agent.dispatch import Blocked
    from playfilo.agent.hooks import Block
    from playfilo.agent.limits import LimitReached
    from playfilo.agent.output import OutputError
    from playfilo.agent.tool import Tool, ToolContext, ToolError, ToolResult
    from playfilo.api.agent import Agent
    from playfilo.api.attachments import attach
    from playfilo.api.history import History, open_history
    from playfilo.api.mcp import mcp_tools
    from playfilo.api.opening import open_agent
    from playfilo.errors import PlayfiloError
    from playfilo.extensions.commands import parse_command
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
    "OutputError",
    "PlayfiloError",
    "Text",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "ToolResultMessage",
    "UserMessage",
    "attach",
    "events",
    "hooks",
    "mcp_tools",
    "open_agent",
    "open_history",
    "parse_command",
    "types",
]

# Imported on first use, so that a command such as `playfilo life` does not pay for the agent.
_HOMES = {
    "api.agent": ["Agent"],
    "agent.dispatch": ["Blocked"],
    "agent.hooks": ["Block"],
    "agent.limits": ["LimitReached"],
    "agent.tool": ["Tool", "ToolContext", "ToolError", "ToolResult"],
    "api.opening": ["open_agent"],
    "api.history": ["History", "open_history"],
    "errors": ["PlayfiloError"],
    "history.messages": ["AssistantMessage", "Image", "Text", "ToolResultMessage", "UserMessage"],
    "history.nodes": ["Node"],
    "agent.output": ["OutputError"],
    "api.attachments": ["attach"],
    "api.mcp": ["mcp_tools"],
    "extensions.commands": ["parse_command"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("events", "hooks", "types"):
            return _import_module(f"playfilo.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(_import_module(f"playfilo.{home}"), name)
        raise AttributeError(f"module 'playfilo' has no attribute {name!r}")
