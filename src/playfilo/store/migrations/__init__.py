"""Bringing a database to the current format.

Each format has a folder here, with the steps that lead to it from the format before. They run in this order:

1. `NAME.sql`, and `NAME.sqlite.sql` or `NAME.postgres.sql` where the two differ, by name.
2. The function `migrate(store)` of each `NAME.py`, by name.

A new store takes the same steps as an old one. A released folder never changes.

A process of the previous release may still have the store open, and goes on writing. So a step adds tables and indexes
and alters none, and a new table's reader must expect rows to be missing from it.
"""

import importlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from playfilo.errors import PlayfiloError
from playfilo.store.base import NotAStore, Store

FORMAT = 2
"""Of our own tables. 0 is an empty database, or one that only the first Playfilo has written."""

_FOLDER = Path(__file__).parent
_V4_TABLES = {"blobs", "nodes"}
_WAIT = 60
"""Seconds. Processes that start together queue up behind the one that migrates, which first makes a backup."""


class Step(NamedTuple):
    format: int
    file: Path

    @property
    def name(self) -> str:
        return f"{self.file.parent.name}/{self.file.name}"


def pending_steps(store: Store) -> list[Step]:
    """Refuses a database that is not ours, or that is newer than this release."""
    tables = store.tables()
    if tables and not _V4_TABLES.issubset(tables):
        raise NotAStore(f"{store.location} is another program's database, and was left alone. Choose another --store.")
    meta: dict[str, str] = dict(store.query("SELECT name, value FROM pf_meta")) if "pf_meta" in tables else {}
    if (found := int(meta.get("format", 0))) > FORMAT:
        raise PlayfiloError(
            f"{store.location} has format {found}, and this Playfilo knows formats up to {FORMAT}. Upgrade Playfilo."
        )
    # Steps are noted by name, since a format gains more until its release. Format 1 noted none.
    return list(_steps(store.dialect, 2 if found else 1, done=meta))


def migrate(store: Store) -> None:
    """All pending steps in one transaction, after a backup. If it is cut short, the store is as it was."""
    with store.waiting_at_least(_WAIT), store.transaction():
        if not (steps := pending_steps(store)):  # Another process was quicker.
            return
        with store.migrating(f"before-format-{FORMAT}"):
            for step in steps:
                _take(store, step)
            noted = [("format", str(FORMAT)), *((step.name, "done") for step in steps if step.format > 1)]
            sql = "INSERT INTO pf_meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
            store.write_many(sql, noted)


def _steps(dialect: str, first: int, done: Collection[str]) -> Iterator[Step]:
    for number in range(first, FORMAT + 1):
        files = sorted((_FOLDER / f"format_{number}").iterdir())
        files = [file for file in files if file.suffixes in ([".sql"], [f".{dialect}", ".sql"])] + [
            file for file in files if file.suffix == ".py" and file.stem != "__init__"
        ]
        yield from (step for file in files if (step := Step(number, file)).name not in done)


def _take(store: Store, step: Step) -> None:
    if step.file.suffix == ".py":
        importlib.import_module(f"{__name__}.{step.file.parent.name}.{step.file.stem}").migrate(store)
        return
    for statement in re.sub(r"(?m)^--.*", "", step.file.read_text("utf-8")).split(";\n"):
        if statement.strip():
            store.query(store.in_dialect(statement.strip()))
