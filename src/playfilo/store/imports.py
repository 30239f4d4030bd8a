"""How each imported file looked, so that an unchanged one is not read again."""

from collections.abc import Sequence
from typing import NamedTuple

from playfilo.history.entries import as_text
from playfilo.store.base import Store


class Imported(NamedTuple):
    file: str
    """A hash of its path."""
    stamp: str
    session: str


def unchanged_session(store: Store, file: str, stamp: str) -> str | None:
    sql = "SELECT s.id FROM pf_imports i JOIN pf_sessions s ON s.id = i.session WHERE i.file = ? AND i.stamp = ?"
    return as_text(store.value(sql, file, stamp))


def last_stamp(store: Store, file: str) -> str | None:
    return as_text(store.value("SELECT stamp FROM pf_imports WHERE file = ?", file))


def stamps_of(store: Store, session: str) -> list[str]:
    return [stamp for (stamp,) in store.query("SELECT stamp FROM pf_imports WHERE session = ?", session)]


def save(store: Store, imported: Sequence[Imported]) -> None:
    if imported:
        with store.transaction():
            store.write_many(
                """INSERT INTO pf_imports VALUES (?, ?, ?)
                ON CONFLICT (file) DO UPDATE SET stamp = excluded.stamp, session = excluded.session""",
                imported,
            )
