"""`fsck`."""

import click

from playfilo.cli.options import store_option
from playfilo.cli.output import show
from playfilo.config import load_config
from playfilo.history.text import count
from playfilo.memory.upkeep.check import check
from playfilo.store.opening import open_store


@click.command("fsck")
@store_option
def fsck_command(store: str | None) -> int:
    """Re-hash every blob and node, and check parents, heads, snapshots and the indexes."""
    config, problems = load_config(), 0
    with open_store(config, store) as opened:
        for problem in check(config, opened):
            problems += 1
            show(problem.text)
    show(f"{count(problems, 'problem')}." if problems else "The store is whole.")
    return int(bool(problems))
