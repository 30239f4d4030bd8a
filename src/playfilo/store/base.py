"""What a SQL database must offer. The other modules here are functions over it, written once for every database."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Self

from playfilo.errors import PlayfiloError
from playfilo.redaction import Redactor
from playfilo.store.session_files import SessionFiles
from playfilo.text import well_formed

Row = tuple[Any, ...]

BULK = 1000
"""So many new nodes at once call for `after_bulk_write`."""

_MAX_PARAMETERS = 900


class StoreError(PlayfiloError):
    """The store is locked, read-only, full, corrupt or out of reach. It may work again later."""


class NotAStore(StoreError):
    pass


class OutcomeUnknown(StoreError):
    """The connection was lost during a commit, which may have gone through."""


@dataclass(frozen=True)
class StoreSettings:
    url: str | None = None
    journal_mode: Literal["wal", "delete"] = "wal"
    head_ref: str = "PI_HEAD"
    lock_wait: float = 3
    """Seconds to wait for another writer."""


class Store(ABC):
    """Connects when first used, and again after a failure. Every failure is a `StoreError`."""

    dialect: str

    def __init__(self, location: str, settings: StoreSettings) -> None:
        self.location = location
        """Safe to print: it holds no password."""
        self.settings = settings
        self.redactor = Redactor()
        """Knows what must never be written to it."""
        self.files: SessionFiles | None = None
        """`None` for a store that has no home."""
        self._lock_wait = settings.lock_wait
        """Nothing once a wait has timed out, so that a stuck writer does not hold up every entry."""

    @abstractmethod
    def query(self, sql: str, *parameters: Any) -> list[Row]:
        """Run one statement, with `?` for each parameter."""

    @abstractmethod
    def write_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing, and one writer at a time. An inner transaction is part of the outer one."""

    @abstractmethod
    def connect(self) -> None:
        """So that a store which does not work says so now."""

    def close(self) -> None:
        if self.files:
            self.files.close()

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def back_up(self, reason: str) -> str:
        """Copy the committed state, and say where to. Works inside a transaction too."""

    @abstractmethod
    def migrating(self, reason: str) -> AbstractContextManager[None]:
        """Around the steps of a migration: refuse a database that is unfit, and back up one that is not empty."""

    def in_dialect(self, statement: str) -> str:
        """For a statement of the schema, which is written with SQLite's types."""
        return statement

    def wait_again(self) -> None:
        """For a write that cannot be put off: it waits its turn, even if the last wait timed out."""
        self._lock_wait = self.settings.lock_wait

    @contextmanager
    def waiting_at_least(self, seconds: float) -> Iterator[None]:
        """A store whose last wait timed out still does not wait."""
        self._lock_wait = self._lock_wait and max(self._lock_wait, seconds)
        try:
            yield
        finally:
            self._lock_wait = min(self._lock_wait, self.settings.lock_wait)

    @contextmanager
    def waiting_at_most(self, seconds: float) -> Iterator[None]:
        """For a write that can be left for later."""
        before, self._lock_wait = self._lock_wait, min(self._lock_wait, seconds)
        try:
            yield
        finally:
            self._lock_wait = before

    @contextmanager
    def session_lock(self, session_id: str) -> Iterator[bool]:
        """Whether no other machine has this session open. On one machine, the lock under the home folder decides."""
        yield True

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.query(sql, *parameters)
        return rows[0][0] if rows else None

    def query_among(self, sql: str, values: Sequence[Any], *before: Any) -> list[Row]:
        """Run a query whose last parameters are `IN ({})`, for any number of values."""
        chunks = (values[start : start + _MAX_PARAMETERS] for start in range(0, len(values), _MAX_PARAMETERS))
        return [row for chunk in chunks for row in self.query(sql.format(",".join("?" * len(chunk))), *before, *chunk)]

    def next_seq(self, table: str) -> int:
        """Only inside a transaction."""
        return int(self.value(f"SELECT COALESCE(MAX(seq), 0) + 1 FROM {table}"))

    def checkpoint(self) -> None:
        """For an idle moment: do now what would otherwise hold up some later commit."""
        if self.dialect == "sqlite":  # It also lets the log be written over, which syncs sooner than a log that grows.
            self.query("PRAGMA wal_checkpoint(PASSIVE)")

    def after_bulk_write(self) -> None:
        """Until PostgreSQL has looked at the new rows, it takes a common word for rare, and a search takes seconds."""
        if self.dialect == "postgres":
            self.query("ANALYZE pf_terms, pf_nodes, pf_entries, pf_sessions, nodes, blobs")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def sql_text(text: str) -> str:
    """Text for a plain column or a look-up in one. SQLite refuses lone surrogates, and PostgreSQL NUL as well."""
    return well_formed(text).replace("\0", "\ufffd")
