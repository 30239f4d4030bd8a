"""Bringing a database to the current format."""

import re
from collections.abc import Collection
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.store.base import NotAStore, Store

FORMAT = 1
"""Of our own tables. 0 is an empty database, or one that only the first Playfilo has written."""

_V4_TABLES = {"blobs", "nodes"}


def stored_format(store: Store, tables: Collection[str]) -> int:
    if tables and not _V4_TABLES.issubset(tables):
        raise NotAStore(f"{store.location} is another program's database, and was left alone. Choose another --store.")
    found = int(store.value("SELECT value FROM pf_meta WHERE name = 'format'") or 0) if "pf_meta" in tables else 0
    if found > FORMAT:
        raise PlayfiloError(
            f"{store.location} has format {found}, and this Playfilo knows formats up to {FORMAT}. Upgrade Playfilo."
        )
    return found


def schema_statements(dialect: str) -> list[str]:
    """Those of `NAME.sql` and `NAME.DIALECT.sql`, in the order of the files' names."""
    files = sorted((Path(__file__).parent / "schema").glob("*.sql"))
    text = "\n".join(file.read_text("utf-8") for file in files if file.suffixes[:-1] in ([], [f".{dialect}"]))
    statements = [statement.strip() for statement in re.sub(r"(?m)^--.*", "", text).split(";\n")]
    return [*filter(None, statements), f"INSERT INTO pf_meta VALUES ('format', '{FORMAT}')"]
