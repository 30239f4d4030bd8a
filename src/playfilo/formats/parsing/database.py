"""Reading another program's SQLite file, while that program may be writing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from playfilo.formats.source import NotASession
from playfilo.history.jsontext import JsonObject

MAGIC = b"SQLite format 3\0"


def rows(path: Path, sql: str, *parameters: object) -> Iterator[JsonObject]:
    # With no log, no program has it open. Even a read-only connection would then make one, and leave it behind.
    mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            yield from map(dict, connection.execute(sql, parameters))
    except sqlite3.Error as error:
        raise NotASession(f"Cannot read the database {path}: {error}.") from None


def tables(path: Path) -> list[str]:
    return [row["name"] for row in rows(path, "SELECT name FROM sqlite_master WHERE type = 'table'")]
