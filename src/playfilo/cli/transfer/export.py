"""`export`."""

import sys
from collections.abc import Iterable
from pathlib import Path

import click

from playfilo.cli.options import store_option
from playfilo.cli.output import warn
from playfilo.config import load_config
from playfilo.store.opening import open_store
from playfilo.text import printable, well_formed
from playfilo.transfer import export
from playfilo.transfer.finding import find_session


@click.command("export")
@click.argument("name", metavar="SESSION")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["jsonl", "md", "html"], case_sensitive=False),
    default="jsonl",
    help="Pi's session file (the default), Markdown of the current branch, or a page that works offline.",
)
@store_option
def export_command(name: str, kind: str, store: str | None) -> None:
    """Print SESSION: a file, an id, or the start of an id."""
    config = load_config()
    with open_store(config, store) as opened:
        session = find_session(opened, name, config, Path.cwd(), warn)
        if kind == "html":
            from playfilo.web.offline import offline_pieces

            _write(offline_pieces(opened, session, config))
        else:
            _write(export.jsonl(opened, session) if kind == "jsonl" else export.markdown(opened, session))


def _write(pieces: Iterable[str]) -> None:
    """A file is UTF-8 whatever the locale."""
    clean = printable if sys.stdout.isatty() else well_formed
    sys.stdout.buffer.writelines(clean(piece).encode() for piece in pieces)
