"""Which session files are a store's own, wherever its home has gone and whoever has copied it.

A store records absolute paths, and so does a copy of it. A file with two writers would carry each one's entries into
the other. So a recorded path is first moved into the present home, and then given up if another store keeps that file.
"""

import json
import os
import re
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

DEFAULT_STORE = "playfilo.db"

_IN_A_HOME = re.compile(r"(.*)/(sessions/(store-[0-9a-f]{16})?--[^/]*--/[^/]+\.jsonl)", re.DOTALL)


class SessionFiles:
    def __init__(self, home: Path, location: str, usual_stores: Iterable[str]) -> None:
        """`usual_stores` are the locations of those that the home uses when no other is named."""
        self.home = home
        self._location = location
        self._prefix = folder_prefix(home, location)
        self._usual = {other for other in usual_stores if not _is_same(other, location)}
        self._connections: dict[str, sqlite3.Connection] = {}

    def locate(self, session_id: str, recorded: str, writer: str | None) -> str | None:
        """`None` if the session needs a new file. `writer` is the store that last wrote the recorded one."""
        file = in_home(self.home, Path(recorded))
        if self._is_in_own_folder(file):
            return str(file)
        is_gone = _IN_A_HOME.fullmatch(recorded) and not os.path.lexists(file)
        return None if is_gone or self.is_kept_by_another(session_id, file, writer) else str(file)

    def owns(self, session_id: str, file: Path) -> bool:
        """For a file under the home. Until format 2, every store had its files where the default store has."""
        if (found := _IN_A_HOME.fullmatch(str(file))) and found[3]:
            return self._is_in_own_folder(file)
        return not self.is_kept_by_another(session_id, file)

    def is_kept_by_another(self, session_id: str, file: Path, writer: str | None = None) -> bool:
        if self._is_in_own_folder(file):
            return False
        others = self._usual | ({writer} if writer and not _is_same(writer, self._location) else set())
        found = (self._details(other, session_id, in_doubt={"file": str(file)}) for other in others)
        return any(in_home(self.home, Path(details.get("file") or "")) == file for details in found)

    def usual_store_has(self, session_id: str) -> bool:
        """Always false of the default store: its home's files are its own."""
        return bool(self._prefix) and any(self._details(other, session_id, in_doubt={}) for other in self._usual)

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def _is_in_own_folder(self, file: Path) -> bool:
        return file.parent.parent == self.home / "sessions" and file.parent.name.startswith(f"{self._prefix}--")

    def _details(self, location: str, session_id: str, in_doubt: dict[str, str]) -> dict[str, str]:
        """A look at another store, which neither migrates it nor connects to a server."""
        if not location.startswith("/"):
            return in_doubt
        if not os.path.lexists(location):
            return {}
        with suppress(sqlite3.Error, ValueError, TypeError):
            if location not in self._connections:
                address = f"{Path(location).as_uri()}?mode=rw"
                self._connections[location] = sqlite3.connect(address, check_same_thread=False, uri=True)
            connection = self._connections[location]
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'pf_sessions'").fetchall():
                return {}
            rows = connection.execute("SELECT details FROM pf_sessions WHERE id = ?", [session_id]).fetchall()
            return dict(json.loads(rows[0][0])) if rows else {}
        return in_doubt


def in_home(home: Path, file: Path) -> Path:
    """A session file of any home, as this home has it."""
    return home / found[2] if (found := _IN_A_HOME.fullmatch(str(file))) else file


def pending_folder(home: Path, location: str) -> Path:
    """Holds a link to each session file that has entries which the store missed."""
    return home / "pending" / _key(location.removeprefix(f"{home}/"))


def pending_links(home: Path, location: str) -> list[Path]:
    """They may date from before the home was moved, so pass what they point at through `in_home`."""
    at_format_1 = home / "pending" / _key(location)
    return [link for folder in {pending_folder(home, location), at_format_1} for link in folder.glob("*")]


def folder_prefix(home: Path, location: str) -> str:
    """What the names of a store's folders under `sessions/` begin with."""
    name = location.removeprefix(f"{home}/")
    is_default = name in (DEFAULT_STORE, "memory") or _is_same(location, str(home / DEFAULT_STORE))
    return "" if is_default else f"store-{_key(name)}"


def _is_same(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _key(location: str) -> str:
    return sha256(ascii(location).encode()).hexdigest()[:16]
