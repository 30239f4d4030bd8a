"""`fsck`."""

from collections.abc import Iterable
from pathlib import Path

import click

from playfilo.cli.options import store_option
from playfilo.cli.output import show
from playfilo.config import Config, load_config
from playfilo.errors import PlayfiloError
from playfilo.store.base import Store, StoreError
from playfilo.store.opening import open_store, store_for
from playfilo.store.upkeep import space
from playfilo.store.upkeep.mending import BeyondRepair
from playfilo.store.upkeep.problems import Problem, is_corruption
from playfilo.text import count
from playfilo.upkeep import home
from playfilo.upkeep.check import check
from playfilo.upkeep.repair import repair, unknown_sessions

_MAX_SHOWN = 50


@click.command("fsck")
@click.option("--repair", "mend", is_flag=True, help="Back up, rebuild the indexes, and recover from session files.")
@store_option
def fsck_command(mend: bool, store: str | None) -> int:
    """Re-hash every blob and node, and check parents, heads, snapshots and the indexes. Exits with 1 on damage."""
    config = load_config()
    try:
        with open_store(config, store, create=mend) as opened:
            return _repair(config, opened) if mend else _check(config, opened)
    except StoreError as error:
        if not (isinstance(error, BeyondRepair) or is_corruption(error)):
            raise
        raise PlayfiloError(_ways_out(config, store, error)) from error


def _check(config: Config, store: Store) -> int:
    if found := _list(check(config, store)):
        show(f"{count(found, 'problem')}. `playfilo fsck --repair` backs up the store and mends what it can.")
    else:
        show(_verdict(store))
    if unknown := sum(1 for _ in unknown_sessions(config, store)):
        show(f"This store lacks {count(unknown, 'session')} in {config.home / 'sessions'}; --repair takes them in.")
    return int(bool(found))


def _repair(config: Config, store: Store) -> int:
    _list(problems := list(check(config, store)))
    repair(config, store, problems, show)
    left = _list(check(config, store))
    show(f"{count(left, 'problem')} cannot be mended from the session files." if left else _verdict(store))
    return int(bool(left))


def _list(problems: Iterable[Problem]) -> int:
    total = 0
    for total, problem in enumerate(problems, 1):
        if total <= _MAX_SHOWN:
            show(problem.text)
    if total > _MAX_SHOWN:
        show(f"and {total - _MAX_SHOWN:,} more")
    return total


def _verdict(store: Store) -> str:
    totals = [count(number, noun) for noun, number in space.counts(store).items()]
    return f"The store is whole: {', '.join(totals)}."


def _ways_out(config: Config, url: str | None, error: StoreError) -> str:
    store = store_for(config, url)
    found = (home.session_in(file) for file in home.files_below(config.home / "sessions") if file.suffix == ".jsonl")
    files = sum(home.is_for(store, source.path, source.header["id"]) for source in found if source)
    older = [file for file in home.backups(store) if file.suffix == ".db" and "repair" not in file.name]
    cause = (
        "cannot be repaired in place"
        if isinstance(error, BeyondRepair)
        else f"is damaged or no store ({error.__cause__})"
    )
    option = f" --store {url}" if url else ""
    lines = [
        f"{store.location} {cause}, and was left as it is. To go on, quit every Playfilo, then:",
        f"  1. Move it aside, with {Path(store.location).name}-wal and -shm if they are there.",
        f"  2. If you have a sound copy, put that in its place.{f' There is one of {older[-1]}' if older else ''}",
        f"  3. Run `playfilo fsck --repair{option}`, which takes in {count(files, 'session file')}.",
        "  4. Run `playfilo import` for other tools' sessions, and `playfilo forget` again for what you had it forget.",
    ]
    return "\n".join(lines)
