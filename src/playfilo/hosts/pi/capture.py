"""Keeping the graph level with a session that Pi is writing."""

import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from playfilo.formats.read import read_source
from playfilo.formats.source import NotASession, Source
from playfilo.history.jsontext import JsonObject, dumps, map_strings
from playfilo.session.outage import Outage
from playfilo.session.services import SessionServices, now
from playfilo.session.session import Session
from playfilo.store import sessions
from playfilo.store.actions import Action
from playfilo.store.base import Store, StoreError
from playfilo.store.commit import Change, commit
from playfilo.store.forgotten import SessionForgotten
from playfilo.store.index import catch_up
from playfilo.store.opening import memory_store
from playfilo.store.sessions import OURS, SessionInfo
from playfilo.transfer.ingest import SessionReader, open_reader

_PAUSE = 10
"""Seconds between attempts on a failing store, each of which may wait for its lock."""


class Capture:
    """While the store fails, one in memory stands in for it, so that a jump that was made still holds."""

    def __init__(self, services: SessionServices, header: JsonObject, file: str | None) -> None:
        self.services = services
        self.lines: dict[str, JsonObject] = {}
        """By id, in the file's order."""
        self.session = Session(services, SessionInfo(header["id"], services.project), None, ExitStack())
        """For the code that we share with our own agent. Only Pi may add to it."""
        self.stored_head: str | None = None
        self._source = Source(Path(file or ""), OURS if "playfilo" in header else "pi", header, iter(()))
        self._unread: list[JsonObject] = []
        self._actions: list[Action] = []
        self._reader: SessionReader | None = None
        self._stand_in: Store | None = None
        self._outage = Outage(services, "Pi")
        self._next_attempt = 0.0

    @property
    def readable(self) -> Store:
        """A store that has the whole session."""
        return self._stand_in or self.services.store

    @property
    def dormant(self) -> bool:
        return bool(self._reader and self._reader.dormant)

    def add(self, line: JsonObject) -> None:
        if line["id"] not in self.lines:
            redactor = self.services.redactor
            self.lines[line["id"]] = line = map_strings(line, redactor.mask) if redactor.keys else line
            self._unread.append(line)

    def commit(self, *, insist: bool = False) -> None:
        if not self._outage or insist or time.monotonic() > self._next_attempt:
            try:
                self._commit()
            except (StoreError, SessionForgotten) as error:
                self._fail(error)
        if self._outage and self._reader:
            _feed(self._reader, self._unread)
            self.session.info, self._unread = self._reader.session, []

    def require_store(self) -> None:
        self._outage.require_store(lambda: self.commit(insist=True))

    def loaded(self) -> Session:
        """The session, with the path to its head."""
        self.session.load(replace(self.services, store=self.readable))
        return self.session

    def node_id(self, entry_id: str | None) -> str | None:
        return sessions.node_id_of(self.readable, self.session.info.id, entry_id or "")

    def log(self, kind: str, came_from: str | None, **details: str | None) -> None:
        if head := self.session.info.head:
            self._actions.append(Action(now(), kind, came_from, head, dumps(details) if details else None))
            self.commit()

    def close(self) -> None:
        """Pi has no event for some entries, and may exit before we were sent others. Its file has them all."""
        with suppress(NotASession):
            source = read_source(self._source.path, lambda problem: None)
            for line in source.entries if source.header["id"] == self.session.info.id else ():
                self.add(line)
        with suppress(StoreError, SessionForgotten):
            self._commit()

    def _commit(self) -> None:
        store, reader, lines = self.services.store, self._reader, self._unread
        if reader is None or self._outage:
            catch_up(store)
            reader, lines = open_reader(store, self._source, live=True), list(self.lines.values())
        _feed(reader, lines)
        info = reader.session
        if self._actions:
            commit(store, Change(info, info.head, actions=tuple(self._actions)))
        if self._stand_in:
            self._stand_in.close()
        self._reader, self._unread, self._actions, self._stand_in = reader, [], [], None
        self._outage.end()
        self.session.info, self.stored_head = info, info.head

    def _fail(self, error: StoreError | SessionForgotten) -> None:
        if not self._outage:
            self._stand_in = memory_store()
            self._reader, self._unread = open_reader(self._stand_in, self._source), list(self.lines.values())
        self._outage.note(error)
        self._next_attempt = time.monotonic() + _PAUSE


def _feed(reader: SessionReader, lines: list[JsonObject]) -> None:
    for line in lines:
        reader.add(line)
    reader.flush()
