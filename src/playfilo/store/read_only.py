"""A SQLite store that is read where it cannot be written, or must not be."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NoReturn

from playfilo.store.base import Row, StoreError, StoreSettings
from playfilo.store.index import catch_up, is_behind
from playfilo.store.migrations import migrate, pending_steps
from playfilo.store.sqlite import SqliteStore


class ReadOnly(StoreError):
    def __init__(self, location: str) -> None:
        super().__init__(f"The store {location} is read-only. Check its permissions and its folder's, or use a copy.")


def is_writable(file: Path) -> bool:
    """SQLite keeps its log beside the file."""
    return os.access(file, os.W_OK) and os.access(file.resolve().parent, os.W_OK)


class ReadOnlyStore(SqliteStore):
    """One that needs a migration or an index is read from a temporary copy, which shows it as it was when opened."""

    def __init__(self, file: Path, settings: StoreSettings) -> None:
        super().__init__(file, settings)
        self._real = file.resolve()
        self._unlocked_at: list[tuple[int, int]] | None = None
        """How the files looked, if we read them without SQLite's locks, and so must notice a writer ourselves."""

    def query(self, sql: str, *parameters: Any) -> list[Row]:
        if self._unlocked_at and self._unlocked_at != self._stamps():
            self.close()
        return super().query(sql, *parameters)

    def transaction(self) -> NoReturn:
        raise ReadOnly(self.location)

    def close(self) -> None:
        self._unlocked_at = None
        super().close()

    def _connect(self) -> sqlite3.Connection:
        stamps = self._stamps()
        self._connection, locked = self._in_place()
        try:
            if pending_steps(self) or is_behind(self):
                with closing(self._connection) as original:
                    self._connection = self._upgraded_copy(original)
            elif not locked:
                self._unlocked_at = stamps
        except BaseException:
            self.close()
            raise
        return self._connection

    def _in_place(self) -> tuple[sqlite3.Connection, bool]:
        """A connection, and whether it takes locks."""
        has = {ending: Path(f"{self._real}{ending}").exists() for ending in ("-wal", "-shm", "-journal")}
        if is_writable(self._real):
            return self._open("mode=rw"), True
        if has["-journal"] or (has["-wal"] and has["-shm"]):
            return self._open("mode=ro"), True
        if not has["-wal"]:  # Nobody has it open. Otherwise SQLite would want to create the log.
            return self._open("immutable=1"), False
        # A log that was copied without its index. In this mode SQLite builds the index in memory.
        connection = self._open("mode=ro&vfs=unix-none")
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection, False

    def _open(self, options: str) -> sqlite3.Connection:
        address = f"{self._real.as_uri()}?{options}"
        return sqlite3.connect(address, self._lock_wait, isolation_level=None, check_same_thread=False, uri=True)

    def _upgraded_copy(self, original: sqlite3.Connection) -> sqlite3.Connection:
        # With no name it is a file in the temporary folder, which is gone when the process ends, however it ends.
        copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        scratch = SqliteStore(None, self.settings)
        scratch.location, scratch._connection = f"{self.location}, as a temporary copy,", copy
        original.backup(copy)
        migrate(scratch)
        catch_up(scratch)
        return copy

    def _stamps(self) -> list[tuple[int, int]]:
        stamps = []
        for ending in ("", "-wal"):
            with suppress(OSError):
                status = Path(f"{self._real}{ending}").stat()
                stamps.append((status.st_size, status.st_mtime_ns))
        return stamps
