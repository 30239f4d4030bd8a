"""Mending a store from its own nodes and from the session files. Nothing that is whole is deleted."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from playfilo.config import Config
from playfilo.formats.read import read_source
from playfilo.formats.source import NotASession, Report, Source
from playfilo.history.jsontext import dumps
from playfilo.history.nodes import short
from playfilo.store import forgotten, sessions, snapshots
from playfilo.store.base import Store, StoreError
from playfilo.store.fulltext import index as fulltext
from playfilo.store.graph import MissingNode
from playfilo.store.locks import lock_session
from playfilo.store.sessions import OURS
from playfilo.store.upkeep import reindexing
from playfilo.store.upkeep.dropping import reset_ref
from playfilo.store.upkeep.lost_rows import restore_rows
from playfilo.text import count
from playfilo.transfer.ingest import ingest
from playfilo.upkeep import home
from playfilo.upkeep.check import LOOSE_ENTRY, Problem, check_file, lost
from playfilo.workspace import upkeep as snapshot_stores


class BeyondRepair(StoreError):
    """The database file itself is damaged. It is as it was."""


def repair(config: Config, store: Store, problems: Sequence[Problem], tell: Report) -> None:
    """`problems` are those that `check` has just found. Check again to learn which are left."""
    ids = {kind: {p.id for p in problems if p.kind == kind} for kind in {problem.kind for problem in problems}}
    tell(f"Backed up the store to {store.back_up('before-repair')}")
    if "database" in ids:
        _mend_file(store)
    _mend_details(store, ids.get("session", set()))
    if restored := restore_rows(store, _sources(config, store), ids.get("node", set()), ids.get("blob", set())):
        tell(f"Restored {count(restored, 'blob or node', 'blobs and nodes')} from session files.")
    with store.transaction():
        reindexing.rebuild_paths(store)
        store.query(f"DELETE FROM pf_entries AS e WHERE {LOOSE_ENTRY}")
        store.query("DELETE FROM pf_entries WHERE session NOT IN (SELECT seq FROM pf_sessions)")
        store.query("DELETE FROM pf_imports")  # The next import reads every file again.
        fulltext.rebuild(store)
    tell("Rebuilt the indexes.")
    for source in _sources(config, store, tell):
        if source.origin == OURS or source.header["id"] in ids.get("session", ()):
            _catch_up(config, store, source, tell)
    _mend_pointers(store, tell)
    if damaged := list(ids.get("snapshot", ())):
        snapshot_stores.discard(config, damaged)
        snapshots.unlink(store, damaged)
        tell(f"Gave up {count(len(damaged), 'damaged snapshot')}: the files at those nodes cannot be restored.")


def unknown_sessions(config: Config, store: Store) -> Iterator[Source]:
    """Our session files under the home that this store lacks. A shared store is not given private ones unasked."""
    for file in home.files_below(config.home / "sessions") if store.dialect == "sqlite" else ():
        if file.suffix == ".jsonl" and (source := home.session_in(file)) and source.origin == OURS:
            session_id = source.header["id"]
            known = store.value("SELECT 1 FROM pf_sessions WHERE id = ?", session_id)
            if not (known or forgotten.is_dropped(store, session_id)):
                yield source


def _sources(config: Config, store: Store, report: Report = lambda problem: None) -> Iterator[Source]:
    for session in home.every_session(store):
        if session.file and home.session_in(Path(session.file), session.id):
            yield read_source(Path(session.file), report)
    for source in unknown_sessions(config, store):  # Oldest first within a project, so a fork finds its nodes.
        yield read_source(source.path, report)


def _mend_file(store: Store) -> None:
    """SQLite can write its own indexes anew. If that is not enough, nothing is changed."""
    try:
        with store.transaction():
            store.query("REINDEX")
            if any(check_file(store)):
                raise BeyondRepair
    except StoreError as error:
        raise BeyondRepair(f"{store.location} cannot be repaired in place.") from error


def _mend_details(store: Store, session_ids: set[str]) -> None:
    for session_id in session_ids:
        try:
            sessions.get(store, session_id)
        except (ValueError, TypeError):
            details = {"header": {"type": "session", "version": 3, "id": session_id, "playfilo": 1}, "title": ""}
            with store.transaction():
                store.query("UPDATE pf_sessions SET details = ? WHERE id = ?", dumps(details), session_id)


def _catch_up(config: Config, store: Store, source: Source, tell: Report) -> None:
    session_id = source.header["id"]
    if (lock := lock_session(config.home, store, session_id)) is None:
        tell(f"Session {session_id} is open in another process, so its file was not read.")
        return
    with lock:
        try:
            added = ingest(store, source, own=source.origin == OURS).added
        except (NotASession, MissingNode) as error:
            tell(f"Cannot take in {source.path}: {error}")
            return
        if added:
            _order_as_in_file(store, source)
            tell(f"Recovered {count(added, 'entry', 'entries')} from {source.path}")


def _order_as_in_file(store: Store, source: Source) -> None:
    """An entry that was missing from the middle has come in last."""
    in_file = [entry["id"] for entry in read_source(source.path, lambda problem: None).entries]
    with store.transaction():
        sql = "SELECT entry_id, e.seq FROM pf_entries e JOIN pf_sessions s ON s.seq = e.session WHERE s.id = ?"
        stored: dict[str, int] = dict(store.query(f"{sql} ORDER BY e.seq", source.header["id"]))
        order = [stored[entry_id] for entry_id in dict.fromkeys(in_file) if entry_id in stored]
        if len(order) == len(stored) and order != sorted(order):
            moves = enumerate(order, store.next_seq("pf_entries"))
            store.write_many("UPDATE pf_entries SET seq = ? WHERE seq = ?", list(moves))


def _mend_pointers(store: Store, tell: Report) -> None:
    """Labels, and whatever still points at a node that is lost."""
    with store.transaction():
        reindexing.rebuild_labels(store)
        last_entry = """SELECT p.id FROM pf_entries e JOIN pf_nodes p ON p.seq = e.node JOIN nodes n ON n.id = p.id
            WHERE e.session = s.seq {} ORDER BY e.seq DESC LIMIT 1"""
        sql = f"""SELECT s.id, ({last_entry.format("")}) FROM pf_sessions s
            WHERE s.head IS NOT NULL AND NOT EXISTS ({last_entry.format("AND p.id = s.head")})"""
        for session_id, head in store.query(sql):
            store.query("UPDATE pf_sessions SET head = ? WHERE id = ?", head, session_id)
            tell(f"Moved the head of session {session_id} to its last entry, {short(head)}.")
        for (name,) in store.query(f"SELECT name FROM refs r WHERE {lost('r.node_id')}"):
            reset_ref(store, name)
        for end in ("from_node", "to_node"):
            store.query(f"UPDATE action_log SET {end} = NULL WHERE {lost(f'action_log.{end}')}")
