"""Putting a session file's entries into the graph. Import, catch-up and capture inside Pi are all this."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from playfilo.formats.source import Source
from playfilo.history.blobs import ENVELOPE
from playfilo.history.canonical import digest
from playfilo.history.entries import REFERENCES, as_text, epoch_ms
from playfilo.history.jsontext import JsonObject, dumps, map_strings
from playfilo.history.nodes import Node, make_node
from playfilo.history.notes import JUMP_FIELD, carryover
from playfilo.memory.projects import author_at, project_at
from playfilo.store import graph, sessions
from playfilo.store.actions import INCARNATE, Action
from playfilo.store.base import Store, sql_text
from playfilo.store.commit import Change, advanced, commit
from playfilo.store.fulltext.ahead import TermsAhead
from playfilo.store.fulltext.index import document_of
from playfilo.store.index import catch_up
from playfilo.store.reach import CONVERSATION, IN_HEADER
from playfilo.store.sessions import OURS, Record, SessionInfo
from playfilo.transfer.path_copies import COPY_OF, missing_records
from playfilo.transfer.pi_jumps import CARRIED, carried_lines, emptied
from playfilo.transfer.v4_sessions import ORIGINAL, adopt_original
from playfilo.workspace.project import work_tree_of
from playfilo.workspace.repository.branch import branch_of
from playfilo.workspace.repository.identity import current_commit

_BATCH_ENTRIES = 1000
_BATCH_CHARACTERS = 16_000_000
_LINKS = ("id", *REFERENCES, COPY_OF)


@dataclass(frozen=True)
class Ingested:
    session: SessionInfo
    added: int


def ingest(store: Store, source: Source, *, own: bool = False, ahead: TermsAhead | None = None) -> Ingested:
    """Adds the entries that the store lacks, and can be interrupted and run again.

    The nodes of a file of ours get the ids that they first had. With `own`, it is this store's own, to append to.
    """
    catch_up(store)
    known = sessions.get(store, sql_text(source.header["id"]))
    if known and known.origin == OURS and not own and _is_same_file(source.path, known.file):
        return Ingested(known, 0)  # It may be live. It catches up when it is opened, under its lock.
    reader = open_reader(store, source, own=own)
    reader.ahead = ahead
    for entry in source.entries:
        reader.add(map_strings(entry, store.redactor.mask_keys) if store.redactor.keys else entry)
    reader.flush()
    return Ingested(reader.session, reader.added)


def open_reader(store: Store, source: Source, *, own: bool = False, live: bool = False) -> "SessionReader":
    """For the source's entries, from the first. With `live`, they are still being made, and the head ref follows."""
    known = sessions.get(store, sql_text(source.header["id"]))
    session = known or _new_session(store, source, own)
    if not _is_taken_over(store, session) and source.path.is_file():
        session = adopt_original(store, source, session) or session
    if live and session.cwd:
        work_tree = work_tree_of(Path(sql_text(session.cwd)))
        session = replace(session, work_tree=str(work_tree), branch=branch_of(work_tree))
        if not known:
            commit_id = current_commit(work_tree, os.environ)
            session = replace(session, author=author_at(store, work_tree), base_commit=commit_id)
    is_catching_up = own or bool(known and known.origin == OURS)
    return SessionReader(store, session, imported=not (own or session.origin == OURS), live=live or is_catching_up)


class SessionReader:
    """Takes a file's entries in order, and commits them in batches. After a `StoreError`, open a new one."""

    def __init__(self, store: Store, session: SessionInfo, *, imported: bool, live: bool) -> None:
        self.session = session
        self.added = 0
        self.dormant = session.origin == ORIGINAL
        """Nothing is taken from a file of the first Playfilo's, up to the carrier with which Pi took it over."""
        self.ahead: TermsAhead | None = None
        self._store = store
        self._imported = imported
        self._live = live
        self._stored = sessions.node_ids(store, session.id)
        self._seen: dict[str, bool] = {}
        """Whether each id came inside a carrier."""
        self._renamed: dict[str, str] = {}
        self._previous: str | None = None
        self._batch: dict[str, Record] = {}
        self._jumps: list[Action] = []
        self._batch_characters = 0

    def add(self, line: JsonObject) -> None:
        line = self._with_unique_id(line)
        if carried := carried_lines(line):
            self.dormant = False
            self._unpack(line, carried)
        elif not self.dormant:
            self._take(line)
        if len(self._batch) >= _BATCH_ENTRIES or self._batch_characters >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        head = self._stored.get(self._previous or "")
        if not (self._batch or (self.added and head != self.session.head)):
            return
        store, records = self._store, tuple(self._batch.values())
        newer = self._newer_head(head)
        updated = max([self.session.updated, *(record.node.timestamp for record in records)])
        # What we read may be a longer copy, so the session's own file is no longer known to be complete.
        session = replace(advanced(self.session, records, updated), head=head, file_size=0)
        if newer:
            session = replace(session, head=self.session.head, name=self.session.name or session.name)
        if self.ahead:
            self.ahead.exchange()
        documents = self.ahead.document_of if self.ahead else document_of
        with store.transaction():
            # Capture and an import may read one file at once. They are no rivals, and the slower one moves nothing.
            stored = self.session if session.origin == OURS else sessions.get(store, session.id) or self.session
            if not (records and all(sessions.node_id_of(store, session.id, record.entry_id) for record in records)):
                commit(
                    store,
                    Change(session, stored.head, records, tuple(self._jumps)),
                    live=self._live,
                    documents=documents,
                )
                if newer:  # Our files end with their head.
                    sessions.make_last(store, session.id, newer)
        if self.ahead:
            self.ahead.forget()
        self.session, self._batch, self._jumps, self._batch_characters = session, {}, [], 0

    def _newer_head(self, last_read: str | None) -> str | None:
        """The entry id of our session's head, if the session has gone on since this file's last line was written."""
        store, session = self._store, self.session
        if session.origin != OURS or not (session.head and last_read):
            return None
        entry_id = sessions.entry_id_of(store, session.id, session.head)
        if entry_id is None or entry_id in self._seen:
            return None
        written = self._node(self._previous or "").timestamp
        return entry_id if any(head.timestamp > written for head in graph.nodes(store, [session.head])) else None

    def _with_unique_id(self, line: JsonObject) -> JsonObject:
        if self._renamed:
            line = line | {
                key: self._renamed[line[key]] for key in REFERENCES if as_text(line.get(key)) in self._renamed
            }
        if line["id"] not in self._seen and line["id"].isprintable():
            return line
        fresh = digest(line)[:16]
        if self._seen.get(line["id"]):  # Pi does not see the ids inside a carrier, so it can draw one of them again.
            self._renamed[line["id"]] = fresh
        return line | {"id": fresh}

    def _take(self, line: JsonObject, links: JsonObject | None = None) -> Record | None:
        """Returns the line's record if it is new."""
        record, entry_id = None, str((links or {}).get("id", line["id"]))
        if entry_id not in self._stored:
            self._keep(record := self._record(line, links or {}))
            self.added += 1
        self._seen[entry_id], self._previous = entry_id == line["id"] and bool(links), entry_id
        return record

    def _keep(self, record: Record) -> None:
        self._batch[record.node.id], self._stored[record.entry_id] = record, record.node.id
        self._batch_characters += sum([len(blob.content) for blob in record.node.blobs])
        if self.ahead:
            self.ahead.expect(record.node)

    def _unpack(self, carrier: JsonObject, lines: list[JsonObject]) -> None:
        """A jump that was made inside Pi: its path, its note, the log's row, and the place for what follows."""
        left = self._stored.get(as_text(carrier.get("parentId")) or self._previous or "")
        if carrier["id"] not in self._stored and as_text(lines[0].get("parentId")) not in self._stored:
            lines[0] = lines[0] | {"parentId": self._bring(as_text(carrier["data"].get("under")))}
        for line in lines:
            links = {"id": carrier["id"], CARRIED: emptied(carrier)} if line is lines[-1] else {CARRIED: True}
            if (record := self._take(line, links)) and JUMP_FIELD in line and COPY_OF not in line:
                details = dumps({"carryover_message": carryover(record.node)})
                self._jumps.append(Action(record.node.timestamp, INCARNATE, left, record.node.id, details))

    def _bring(self, node_id: str | None) -> str | None:
        """The entry id for a node that the file lacks. If the store does too, what follows is a new root."""
        if not (node_id and graph.places(self._store, [sql_text(node_id)])):
            return None
        self.flush()
        records = missing_records(self._store, self.session.id, node_id)
        for record in records:
            self._keep(replace(record, links=record.links | {CARRIED: False}))
        return records[-1].entry_id if records else sessions.entry_id_of(self._store, self.session.id, node_id)

    def _record(self, line: JsonObject, extra_links: JsonObject) -> Record:
        parent_id, mended = line.get("parentId"), {}
        if parent_id and as_text(parent_id) not in self._stored:  # Its parent's line is damaged or gone.
            parent_id = mended["parentId"] = self._previous
        parent = self._node(parent_id) if parent_id else None
        original = graph.nodes(self._store, [sql_text(line[COPY_OF])]) if as_text(line.get(COPY_OF)) else []
        if copied := bool(original and original[0].parent_id == (parent and parent.id)):
            node = original[0]
        else:
            node = make_node(self._as_first_written(line), parent, imported=self._imported)
        links = {key: line[key] for key in _LINKS if key in line and node.entry.get(key, ()) != line[key]}
        return Record(node, links | mended | extra_links, copied)

    def _as_first_written(self, line: JsonObject) -> JsonObject:
        """In the graph, an entry names others by their own ids, not by those that they have in this file."""
        references = [key for key in REFERENCES if key in line and as_text(line[key]) in self._stored]
        entry = line | {key: self._node(line[key]).entry_id for key in references}
        entry.pop(COPY_OF, None)
        return entry

    def _node(self, entry_id: str) -> Node:
        node_id = self._stored[entry_id]
        return self._batch[node_id].node if node_id in self._batch else graph.node(self._store, node_id)


def _is_taken_over(store: Store, session: SessionInfo) -> bool:
    """Whether Pi has gone on with a session of the first Playfilo's, whose own nodes have no envelope."""
    head = graph.nodes(store, [session.head]) if session.origin == ORIGINAL and session.head else []
    return any(blob.type == ENVELOPE for node in head for blob in node.blobs)


def _is_same_file(path: Path, recorded: str | None) -> bool:
    return recorded is not None and path.resolve() == Path(recorded).resolve()


def _project_in(store: Store, header: JsonObject) -> str | None:
    if (named := as_text(header.get(IN_HEADER)) or "").startswith(CONVERSATION):
        return named
    cwd = as_text(header.get("cwd"))
    return project_at(store, Path(sql_text(cwd))) if cwd and cwd.startswith("/") else cwd or None


def _new_session(store: Store, source: Source, own: bool) -> SessionInfo:
    return SessionInfo(
        id=sql_text(source.header["id"]),
        project=_project_in(store, source.header),
        updated=epoch_ms(source.header.get("timestamp")) or 0,
        header=source.header,
        origin=source.origin,
        # A file of ours that came from elsewhere is a source like any other: continuing it must not write there.
        file=str(source.path.absolute()) if own or source.origin != OURS else None,
    )
