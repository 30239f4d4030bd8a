"""`mcp`."""

import asyncio
import signal
import sys
from pathlib import Path

import click

from playfilo.cli.options import store_option
from playfilo.cli.output import tell
from playfilo.config import load_config
from playfilo.extensions.mcp import require_sdk
from playfilo.store.opening import open_store


@click.command("mcp")
@store_option
def mcp_command(store: str | None) -> None:
    """Serve life, recall, trace and search for this project to another agent, over MCP on stdin and stdout."""
    require_sdk()
    config = load_config()
    open_store(config, store).close()  # A wrong --store is the user's to see now, not the model's later.
    if sys.stdin.isatty():
        tell("This is for another agent to start, as in: claude mcp add playfilo -- playfilo mcp\nCtrl-C ends it.")
    # Nothing needs cleaning up, and the SDK's thread that reads stdin cannot be interrupted.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from playfilo.hosts.mcp_server import memory_server, serve_stdio

    asyncio.run(serve_stdio(memory_server(config, store, Path.cwd())))
