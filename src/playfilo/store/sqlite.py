"""The store as one SQLite file, or in memory."""

import fcntl
import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from playfilo.errors import PlayfiloError
from playfilo.fs import private_folder
from playfilo.store.base import NotAStore, Row, Store, StoreError, StoreSettings
from playfilo.store.migrations import migrate, pending_steps

_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another program is writing to it; try again when that is done.",
    sqlite3.SQLITE_READONLY: "Check the permissions of the file and its folder.",
    sqlite3.SQLITE_CANTOPEN: "Check the path, and the permissions of the file and its folder.",
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_CORRUPT: "It was left as it is; `playfilo fsck` tells what is wrong.",
}
_OLDEST = (3, 35)
"""It brought `RETURNING`."""
_SHARED_LOCK = struct.pack("hhqqq", fcntl.F_RDLCK, os.SEEK_SET, 0x40000002, 510, 0)


class SqliteStore(Store):
    dialect = "sqlite"

    def __init__(self, file: Path | None, settings: StoreSettings) -> None:
        super().__init__(str(file or "memory"), settings)
        if sqlite3.sqlite_version_info < _OLDEST:
            raise PlayfiloError(
                f"Playfilo needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. "
                "Use a Python with a newer one, such as uv's or conda's."
            )
        self.file = file
        self._connection: sqlite3.Connection | None = None
        self._presence = ExitStack()
        self._may_create = True
        self._busy_timeout = self._lock_wait

    def query(self, sql: str, *parameters: Any) -> list[Row]:
        try:
            return (self._connection or self._connect()).execute(sql, parameters).fetchall()
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    def write_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            (self._connection or self._connect()).executemany(sql, rows)
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._connection and self._connection.in_transaction:
            yield
            return
        self._apply_lock_wait()
        self.query("BEGIN IMMEDIATE")
        try:
            yield
            self.query("COMMIT")
        finally:
            if self._connection and self._connection.in_transaction:
                self.query("ROLLBACK")
        self.wait_again()

    def wait_again(self) -> None:
        super().wait_again()
        self._apply_lock_wait()

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")}

    @contextmanager
    def migrating(self, reason: str) -> Iterator[None]:
        if not self.tables():
            yield
            return
        columns = {row[1] for row in self.query("PRAGMA table_info(nodes)")}
        if "parts_list" not in columns:
            raise NotAStore(f"{self.location} is another program's database. Choose another --store.")
        backup = self.back_up(reason) if self.file else None
        try:
            if "external_id" not in columns:  # V3
                self.query("ALTER TABLE nodes ADD COLUMN external_id TEXT")
            yield
        except BaseException:
            if backup:  # Nothing has changed, and each new attempt makes another.
                Path(backup).unlink(missing_ok=True)
            raise

    def connect(self) -> None:
        if not self._connection:
            self.query("SELECT 1")

    def close(self) -> None:
        super().close()
        self._presence.close()
        if self._connection:
            self._connection.close()
            self._connection = None

    @property
    def backups(self) -> Path:
        return Path(f"{self.file}-backups")

    def back_up(self, reason: str) -> str:
        copy = self.backups / f"{time.strftime('%Y%m%d-%H%M%S')}-{reason}.db"
        partial = copy.with_suffix(".partial")
        try:
            private_folder(self.backups)
            partial.unlink(missing_ok=True)
            partial.touch(0o600)
            with closing(sqlite3.connect(self.location)) as source, closing(sqlite3.connect(partial)) as target:
                source.backup(target)
            return str(partial.replace(copy))
        except (sqlite3.Error, OSError) as error:
            with suppress(OSError):
                partial.unlink()
            raise StoreError(f"Cannot back up {self.location} to {self.backups}: {error}.") from error

    def _connect(self) -> sqlite3.Connection:
        if self.file and self._may_create and not self.file.exists():
            private_folder(self.file.parent)
            os.close(os.open(self.file, os.O_CREAT, 0o600))
        self._may_create = False  # A store that vanishes under us is a failure, not a reason to begin an empty one.
        address = f"{self.file.as_uri()}?mode=rw" if self.file else ":memory:"
        self._connection = connection = sqlite3.connect(
            address, self._lock_wait, isolation_level=None, check_same_thread=False, uri=True
        )
        self._busy_timeout = self._lock_wait
        try:
            outdated = pending_steps(self)
            connection.execute("PRAGMA synchronous = FULL")
            # Hashes are random keys, so a batch of nodes touches pages all over each index.
            connection.execute("PRAGMA cache_size = -16000")
            connection.execute("PRAGMA wal_autocheckpoint = 10000")
            self._set_journal_mode(connection)
            if outdated:
                migrate(self)
            if self.file and self.settings.journal_mode == "wal":
                self._show_presence(self.file)
        except BaseException:
            self.close()
            raise
        return connection

    def _apply_lock_wait(self) -> None:
        if self._connection and self._busy_timeout != self._lock_wait:
            self._busy_timeout = self._lock_wait
            self.query(f"PRAGMA busy_timeout = {int(self._lock_wait * 1000)}")

    def _set_journal_mode(self, connection: sqlite3.Connection) -> None:
        # SQLite does not wait for this lock by itself, and many processes may be starting on one new file.
        deadline = time.monotonic() + self._lock_wait
        while True:
            try:
                connection.execute(f"PRAGMA journal_mode = {self.settings.journal_mode}")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_READONLY:
                    return
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _show_presence(self, file: Path) -> None:
        """Hold SQLite's shared lock a second time, in a way that lasts.

        A process loses its own when it closes any descriptor of the file, as `read` does if the model looks at it.
        The next program to close the store would then delete the log that we are still writing to.
        """
        if sys.platform == "linux":
            with suppress(OSError):
                fcntl.fcntl(self._presence.enter_context(file.open("rb")), fcntl.F_OFD_SETLK, _SHARED_LOCK)

    def _failure(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            self._lock_wait = 0
        if self.file:  # A connection keeps its read-only mode and its cached pages, even once the file is mended.
            with suppress(sqlite3.Error):
                self.close()
        if code == sqlite3.SQLITE_NOTADB:
            return NotAStore(f"{self.location} is not a Playfilo store, and was left alone. Move it, or use --store.")
        return StoreError(f"The store {self.location} failed: {error}. {_ADVICE.get(code, '')}".strip())
