"""What a hook's handler is given, and `Block`."""

from playfilo.agent.hooks import (
    AfterRun,
    AfterSwitch,
    AfterTool,
    BeforeCompact,
    BeforeJump,
    BeforeRequest,
    BeforeRun,
    BeforeSwitch,
    BeforeTool,
    Block,
    SessionShutdown,
    SessionStart,
)

__all__ = [
    "AfterRun",
    "AfterSwitch",
    "AfterTool",
    "BeforeCompact",
    "BeforeJump",
    "BeforeRequest",
    "BeforeRun",
    "BeforeSwitch",
    "BeforeTool",
    "Block",
    "SessionShutdown",
    "SessionStart",
]
