"""A change to a session, built in memory and then applied whole."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from playfilo.history.blobs import Blob
from playfilo.history.context import live_path, settings_of
from playfilo.history.entries import iso_time, message_json
from playfilo.history.jsontext import dumps, map_strings
from playfilo.history.messages import Message
from playfilo.history.nodes import Node, make_node
from playfilo.history.settings import Settings
from playfilo.session.services import SessionServices, now
from playfilo.store import graph, sessions
from playfilo.store.actions import Action
from playfilo.store.base import Store, StoreError
from playfilo.store.sessions import Record
from playfilo.transfer.path_copies import fresh_entry_id, missing_records


def load_path(store: Store, head: str | None) -> list[Node]:
    if path := live_path(graph.ancestors(store, head)):
        path[-1] = replace(path[-1], settings=settings_of(path))
    return path


class SessionUpdate:
    """Build and apply it with no `await` between, so that the session cannot move meanwhile."""

    def __init__(self, services: SessionServices, session_id: str, path: list[Node], head_entry_id: str | None) -> None:
        self.path = path
        self.head_entry_id = head_entry_id
        self.records: list[Record] = []
        self.actions: list[Action] = []
        self.blobs: list[Blob] = []
        self._services = services
        self._session_id = session_id

    @property
    def head(self) -> Node | None:
        return self.path[-1] if self.path else None

    def append(self, kind: str, references: Mapping[str, Node | None] | None = None, /, **fields: Any) -> Node:
        """Add an entry under the head. `references` are fields that name another entry, or with `None` this one."""
        entry_id, head, references = fresh_entry_id(), self.head, references or {}
        entry = {"type": kind, "id": entry_id, "parentId": head and head.entry_id, "timestamp": iso_time(now())}
        entry |= {key: node.entry_id if node else entry_id for key, node in references.items()}
        node = make_node(entry | map_strings(fields, self._services.redactor.mask), head)
        in_file = {"parentId": self.head_entry_id} | {key: self._file_id(to) for key, to in references.items() if to}
        self.records.append(Record(node, {key: value for key, value in in_file.items() if value != entry[key]}))
        self.path, self.head_entry_id = [*self.path, node], entry_id
        if kind == "compaction":
            self.path = live_path(reversed(self.path))
        return node

    def add(self, message: Message, **fields: Any) -> Node:
        return self.append("message", message=message_json(message, now()), **fields)

    def settle(self, wanted: Settings) -> None:
        """Record the model and thinking level where the path says otherwise, so that a resume agrees."""
        current = self.head.settings if self.head else Settings()
        if wanted.model_name not in (None, current.model_name):
            self.append("model_change", provider=wanted.provider, modelId=wanted.model)
        if wanted.thinking != current.thinking:
            self.append("thinking_level_change", thinkingLevel=wanted.thinking)

    def bring(self, node_id: str) -> str | None:
        """Copy in what the file lacks of a stored node's path. Returns that node's id in the file."""
        copies = missing_records(self._services.store, self._session_id, node_id)
        self.records += copies
        return copies[-1].entry_id if copies else sessions.entry_id_of(self._services.store, self._session_id, node_id)

    def go_to(self, node_id: str | None) -> None:
        """Move the head. Pi takes a file's last line for the head, so append an entry unless this has just copied."""
        self.head_entry_id = self.bring(node_id) if node_id else None
        self.path = load_path(self._services.store, node_id)

    def log(self, kind: str, came_from: str | None, to: Node | None = None, **details: Any) -> None:
        to = to or self.head
        metadata = dumps(map_strings(details, self._services.redactor.mask)) if details else None
        self.actions.append(Action(now(), kind, came_from, to.id if to else None, metadata))

    def _file_id(self, node: Node) -> str:
        if drafted := [record.entry_id for record in self.records if record.node.id == node.id]:
            return drafted[0]
        try:
            return sessions.entry_id_of(self._services.store, self._session_id, node.id) or node.entry_id
        except StoreError:
            return node.entry_id
