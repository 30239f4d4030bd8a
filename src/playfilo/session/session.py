"""An open session: its head, the cached path to it, and the writing of both graph and file."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from playfilo.formats.session_file import encode_lines
from playfilo.fs import private_folder
from playfilo.history.messages import Message
from playfilo.history.nodes import Node
from playfilo.session.file import SessionFile, open_file, pending_folder, rebuild
from playfilo.session.outage import Outage
from playfilo.session.services import SessionServices, now
from playfilo.session.update import SessionUpdate, load_path
from playfilo.store import forgotten, sessions
from playfilo.store.base import OutcomeUnknown, StoreError
from playfilo.store.commit import Change, advanced, commit
from playfilo.store.fulltext import index as fulltext
from playfilo.store.graph import MissingNode
from playfilo.store.locks import lock_name
from playfilo.store.sessions import SessionInfo
from playfilo.store.upkeep import dropping

_INDEX_BATCH = 32
_SECONDS_TO_SEND = 0.1


class Session:
    def __init__(
        self, services: SessionServices, info: SessionInfo, file: SessionFile | None, locks: ExitStack
    ) -> None:
        self.services = services
        self.info = info
        self.path: list[Node] = []
        """From the first node that the context needs to the head."""
        self.stored_head = info.head
        """Behind the head only while the store is failing."""
        self.store_is_behind = False
        """Whether it may also lack what came before the outbox, and so must catch up from the file."""
        self.goes_if_unused = False
        """Whether closing deletes it, if it has only a model or a thinking level."""
        self._head_entry_id: str | None = None
        self._file = file
        self._locks = locks
        self._outbox: Change | None = None
        self._saved: SessionInfo | None = None
        self._outage = Outage(services)
        self._forgotten = forgotten.refresh(services.store)

    @property
    def head(self) -> Node | None:
        return self.path[-1] if self.path else None

    def load(self, source: SessionServices) -> None:
        """Read the path, from our own store or from a stand-in for it."""
        self.path = load_path(source.store, self.info.head)
        self._head_entry_id = sessions.entry_id_of(source.store, self.info.id, self.info.head or "")

    def begin_update(self) -> SessionUpdate:
        self._heed_forgetting()
        return SessionUpdate(self.services, self.info.id, self.path, self._head_entry_id)

    def add(self, message: Message) -> Node:
        update = self.begin_update()
        node = update.add(message)
        self.apply(update)
        return node

    def apply(self, update: SessionUpdate, *, strict: bool = False) -> None:
        """What the store misses waits in the outbox. With `strict` it is a `StoreError`, and nothing changes."""
        if not (update.records or update.actions):
            return
        if strict:
            self.require_store()
        data = encode_lines(record.line for record in update.records)
        info = advanced(self.info, update.records, now(), len(data))
        info = self.services.used_here(info if self.info.head else self.services.begun_here(info))
        contents = tuple(update.records), tuple(update.actions), tuple(update.blobs)
        change = Change(info, self.info.head, *contents, saved=self._saved)
        if not (strict and self._commit_now(change)):
            self._outbox = self._outbox.then(change) if self._outbox else change
        self.info, self.path, self._head_entry_id = info, update.path, update.head_entry_id
        if self._file:
            self._file.begun |= any(record.node.kind == "assistant" for record in update.records)
            self._file.add(data)
        self.flush()

    @contextmanager
    def indexing_meanwhile(self) -> Iterator[None]:
        """Around a wait for the model: once the request is on its way, the search index catches up."""
        timer = asyncio.get_running_loop().call_later(_SECONDS_TO_SEND, self.index_backlog)
        try:
            yield
        finally:
            timer.cancel()

    def index_backlog(self, at_least: int = _INDEX_BATCH) -> None:
        """A search is right without this, so it waits for no other writer, and may fail."""
        store = self.services.store
        with suppress(StoreError):
            if not self._outage and fulltext.backlog_size(store) >= at_least:
                with store.waiting_at_most(0), store.transaction():
                    fulltext.add_backlog(store)
                store.checkpoint()

    def require_store(self) -> None:
        self._outage.require_store(self.flush)

    def flush(self) -> None:
        try:
            self._commit_outbox()
            if self._file and self._file.changed_by_another:
                self.info, self._file = rebuild(self.services, self.info, self._file.file)
                commit(self.services.store, Change(self.info, self.info.head))
        except StoreError as error:
            self.note_failure(error)
        else:
            if self._outage:
                with suppress(OSError):
                    self._pending_link.unlink()
            self._outage.end()

    def note_failure(self, error: StoreError) -> None:
        self._outage.note(error)
        if self._file:
            self._file.add(b"", durable=True)
            with suppress(OSError):
                private_folder(self._pending_link.parent)
                self._pending_link.symlink_to(self._file.file)

    def close(self) -> None:
        with self._locks:
            self._heed_forgetting()
            self.flush()
            self.index_backlog(at_least=1)
            if self._file:
                self._close_file(self._file)
            if self.goes_if_unused and not self._outage and not (self._file and self._file.begun):
                with suppress(StoreError):
                    dropping.delete_if_unused(self.services.store, self.info.id)

    @property
    def _pending_link(self) -> Path:
        return pending_folder(self.services) / lock_name(self.info.id)

    def _close_file(self, file: SessionFile) -> None:
        file.begun |= self._outbox is not None  # The file is then the only copy, reply or not.
        file.add(b"", durable=self._outbox is not None)
        if self._outbox and self._outbox.records:
            if file.is_behind:
                file.rescue(self.info.header)
            elif not self._pending_link.is_symlink():  # A full disk had room for the lines, but not the link.
                file.ask_to_be_opened()

    def _commit_now(self, change: Change) -> bool:
        try:
            commit(self.services.store, change, documents=None)
        except OutcomeUnknown:  # The store may have it, so it has to stand. Committing it again does no harm.
            return False
        self.stored_head = change.session.head
        return True

    def _commit_outbox(self) -> None:
        if not self._outbox:
            return
        try:
            if not self.store_is_behind:
                commit(self.services.store, self._outbox, documents=None)
        except MissingNode:  # It was put back from a backup.
            if not self._file:
                raise
            self.store_is_behind = True
        if self.store_is_behind and self._file:
            self._file.begun = True
            self._file.add(b"")
            info, file = open_file(self.services, replace(self.info, file_size=0))
            if self._file.is_behind:  # The file has missed them too.
                commit(self.services.store, self._outbox)
                info, file = rebuild(self.services, self.info, file.file)
            commit(self.services.store, Change(info, info.head, (), self._outbox.actions, self._outbox.blobs))
            self.info, self._file = info, file
            self.load(self.services)
        self._outbox, self.stored_head, self.store_is_behind = None, self.info.head, False
        self._saved = self.info

    def _heed_forgetting(self) -> None:
        """After `playfilo forget`, the cached path and the lines that wait for the file are read again, masked."""
        if self._outage or (texts := forgotten.refresh(self.services.store)) == self._forgotten:
            return
        with suppress(StoreError):
            self.load(self.services)
            self._forgotten = texts
            if self._file:
                self._file.changed_by_another = True
