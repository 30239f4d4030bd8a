"""Putting a session file's entries into the graph. Import and catch-up are both this."""

from dataclasses import dataclass, replace
from pathlib import Path

from playfilo.formats.source import Source
from playfilo.history.canonical import digest
from playfilo.history.entries import REFERENCES, as_text, epoch_ms
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node, make_node
from playfilo.memory.copies import COPY_OF
from playfilo.memory.original import adopt_original
from playfilo.store import graph, sessions
from playfilo.store.base import Store, sql_text
from playfilo.store.commit import Change, advanced, commit
from playfilo.store.index import catch_up
from playfilo.store.sessions import OURS, Record, SessionInfo
from playfilo.workspace.project import project_of

_BATCH_ENTRIES = 1000
_BATCH_CHARACTERS = 16_000_000


@dataclass(frozen=True)
class Ingested:
    session: SessionInfo
    added: int


def ingest(store: Store, source: Source, *, own: bool = False) -> Ingested:
    """Adds the entries that the store lacks, and can be interrupted and run again.

    With `own`, the source is this store's own session file, and its nodes get the ids that they first had.
    """
    catch_up(store)
    known = sessions.get(store, sql_text(source.header["id"]))
    if known and known.origin == OURS and not own and _is_same_file(source.path, known.file):
        return Ingested(known, 0)  # It may be live. It catches up when it is opened, under its lock.
    session = known or _new_session(source, own)
    if adopted := adopt_original(store, source, session):
        return Ingested(adopted, 0)
    reader = SessionReader(store, session, imported=not (own or (known and known.origin == OURS)))
    for entry in source.entries:
        reader.add(entry)
    reader.flush()
    return Ingested(reader.session, reader.added)


class SessionReader:
    """Takes a file's entries in order, and commits them in batches."""

    def __init__(self, store: Store, session: SessionInfo, *, imported: bool) -> None:
        self.session = session
        self.added = 0
        self._store = store
        self._imported = imported
        self._stored = sessions.node_ids(store, session.id)
        self._seen: dict[str, str] = {}
        self._copies: set[str] = set()
        self._previous: str | None = None
        self._batch: dict[str, Record] = {}
        self._batch_characters = 0

    def add(self, line: JsonObject) -> None:
        if line["id"] in self._seen or not line["id"].isprintable():
            line = line | {"id": digest(line)[:16]}
        if (entry_id := line["id"]) not in self._stored:
            record = self._record(line)
            self._batch[record.node.id] = record
            self._batch_characters += sum(len(blob.content) for blob in record.node.blobs)
            self._stored[entry_id] = record.node.id
            self.added += 1
        if COPY_OF in line:
            self._copies.add(entry_id)
        self._seen[entry_id], self._previous = self._stored[entry_id], entry_id
        if len(self._batch) >= _BATCH_ENTRIES or self._batch_characters >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        if self.added and self._previous:
            records = tuple(self._batch.values())
            updated = max([self.session.updated, *(record.node.timestamp for record in records)])
            session = replace(advanced(self.session, records, updated), head=self._stored[self._previous])
            commit(self._store, Change(session, self.session.head, records), live=not self._imported)
            self.session, self._batch, self._batch_characters = session, {}, 0

    def _record(self, line: JsonObject) -> Record:
        parent_id, mended = line.get("parentId"), {}
        if parent_id and parent_id not in self._stored:  # Its parent's line is damaged or gone.
            parent_id = mended["parentId"] = self._previous
        parent = self._node(parent_id) if parent_id else None
        original = graph.nodes(self._store, [sql_text(line[COPY_OF])]) if as_text(line.get(COPY_OF)) else []
        if copied := bool(original and original[0].parent_id == (parent and parent.id)):
            node = original[0]
        else:
            node = make_node(self._as_first_written(line), parent, imported=self._imported)
        links = {key: value for key, value in line.items() if node.entry.get(key, ()) != value}
        return Record(node, {key: links[key] for key in ("id", *REFERENCES, COPY_OF) if key in links} | mended, copied)

    def _as_first_written(self, line: JsonObject) -> JsonObject:
        """In the graph, an entry names others by their own ids, not by those that their copies have in this file."""
        references = [key for key in REFERENCES if as_text(line.get(key)) in self._copies]
        entry = line | {key: self._node(line[key]).entry_id for key in references}
        entry.pop(COPY_OF, None)
        return entry

    def _node(self, entry_id: str) -> Node:
        node_id = self._stored[entry_id]
        return self._batch[node_id].node if node_id in self._batch else graph.node(self._store, node_id)


def _is_same_file(path: Path, recorded: str | None) -> bool:
    return recorded is not None and path.resolve() == Path(recorded).resolve()


def _new_session(source: Source, own: bool) -> SessionInfo:
    cwd = as_text(source.header.get("cwd"))
    return SessionInfo(
        id=sql_text(source.header["id"]),
        project=project_of(Path(cwd.replace("\0", ""))) if cwd and cwd.startswith("/") else cwd or None,
        updated=epoch_ms(source.header.get("timestamp")) or 0,
        header=source.header,
        origin=source.origin,
        # A file of ours that came from elsewhere is a source like any other: continuing it must not write there.
        file=str(source.path.absolute()) if own or source.origin != OURS else None,
    )
