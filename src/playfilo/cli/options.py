"""What the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from playfilo.config import load_config
from playfilo.memory.view import View, shell_view
from playfilo.store.opening import open_store

store_option = click.option("--store", metavar="URL", help="Another SQLite file, or postgresql://…")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@contextmanager
def open_view(url: str | None) -> Iterator[View]:
    """The user's view from this folder, which reaches every project."""
    with open_store(load_config(), url) as store:
        yield shell_view(store, Path.cwd())
