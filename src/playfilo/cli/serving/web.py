"""`web`."""

import threading
import webbrowser
from pathlib import Path

import click

from playfilo.cli.options import store_option
from playfilo.cli.output import show, tell
from playfilo.config import load_config
from playfilo.history.nodes import short
from playfilo.memory.view import resolve, shell_view
from playfilo.store.opening import open_store


@click.command("web")
@click.argument("node", required=False)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any free port.")
@click.option("--open", "open_browser", is_flag=True, help="Also open the page in your browser.")
@store_option
def web_command(node: str | None, port: int, open_browser: bool, store: str | None) -> None:
    """Show the graph in a browser, at NODE or following this project's latest session. The page only reads."""
    from playfilo.web.answers import Answers
    from playfilo.web.server import serve

    config, folder = load_config(), Path.cwd()
    with open_store(config, store) as opened:
        fragment = f"#node={short(resolve(shell_view(opened, folder), node).id)}" if node else ""

        def announce(address: str) -> None:
            show(address + fragment)
            tell("Anyone on this machine who has that address can read your history. Ctrl+C stops.", dim=True)
            if open_browser:  # Some browsers return only when they are closed.
                threading.Thread(target=webbrowser.open, args=[address + fragment], daemon=True).start()

        serve(Answers(config, store, folder, opened), port, announce)
