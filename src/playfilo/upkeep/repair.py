"""Mending a store from its own nodes and from the session files. Nothing that is whole is deleted."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from playfilo.config import Config
from playfilo.formats.read import read_source
from playfilo.formats.source import NotASession, Report, Source
from playfilo.history.nodes import short
from playfilo.store import forgotten, sessions, snapshots
from playfilo.store.base import Store
from playfilo.store.graph import MissingNode
from playfilo.store.locks import lock_session
from playfilo.store.opening import memory_store
from playfilo.store.sessions import OURS
from playfilo.store.upkeep import lost_rows, mending
from playfilo.store.upkeep.problems import Problem
from playfilo.text import count
from playfilo.transfer.ingest import ingest
from playfilo.upkeep import home, pushed_files
from playfilo.workspace import upkeep as snapshot_stores


def repair(config: Config, store: Store, problems: Sequence[Problem], tell: Report) -> None:
    """`problems` are those that `check` has just found. Check again to learn which are left."""
    ids = {kind: {p.id for p in problems if p.kind == kind} for kind in {problem.kind for problem in problems}}
    tell(f"Backed up the store to {store.back_up('before-repair')}")
    if "database" in ids:
        mending.mend_file(store)
    mending.mend_details(store, ids.get("session", set()))
    if restored := _restore_rows(store, _sources(config, store), ids.get("node", set()), ids.get("blob", set())):
        tell(f"Restored {count(restored, 'blob or node', 'blobs and nodes')} from session files.")
    mending.rebuild_indexes(store)
    tell("Rebuilt the indexes.")
    for source in _sources(config, store, tell):
        if source.origin == OURS or source.header["id"] in ids.get("session", ()):
            _catch_up(config, store, source, tell)
    for session_id, head in mending.mend_pointers(store).items():
        tell(f"Moved the head of session {session_id} to its last entry, {short(head)}.")
    if pushed := list(ids.get("pushed snapshot", ())):
        pushed_files.discard(store, pushed)
        snapshots.unlink(store, list(snapshot_stores.verify(config, pushed)))
        tell(f"Gave up {count(len(pushed), 'pushed snapshot')}. `playfilo push --files` from their machine mends that.")
    if damaged := list(ids.get("snapshot", ())):
        snapshot_stores.discard(config, damaged)
        snapshots.unlink(store, damaged)
        tell(f"Gave up {count(len(damaged), 'damaged snapshot')}: the files at those nodes cannot be restored.")


def unknown_sessions(config: Config, store: Store) -> Iterator[Source]:
    """Our session files under the home that this store lacks. A shared store is not given private ones unasked."""
    for file in home.files_below(config.home / "sessions") if store.dialect == "sqlite" else ():
        if file.suffix == ".jsonl" and (source := home.session_in(file)) and source.origin == OURS:
            session_id = source.header["id"]
            known = sessions.exists(store, session_id) or forgotten.is_dropped(store, session_id)
            if not known and home.is_for(store, file, session_id):
                yield source


def _sources(config: Config, store: Store, report: Report = lambda problem: None) -> Iterator[Source]:
    for session in home.every_session(store):
        if session.file and home.session_in(Path(session.file), session.id):
            yield read_source(Path(session.file), report)
    for source in unknown_sessions(config, store):  # Oldest first within a project, so a fork finds its nodes.
        yield read_source(source.path, report)


def _restore_rows(store: Store, sources: Iterable[Source], node_ids: Iterable[str], blob_ids: Iterable[str]) -> int:
    nodes, blobs, restored = set(node_ids), set(blob_ids), 0
    for source in sources if nodes or blobs else ():
        with memory_store() as scratch, suppress(NotASession):
            ingest(scratch, source, own=source.origin == OURS)
            restored += lost_rows.restore(store, scratch, nodes, blobs)
        if not (nodes or blobs):
            break
    lost_rows.make_readable(store, blobs)
    return restored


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
            in_file = [entry["id"] for entry in read_source(source.path, lambda problem: None).entries]
            mending.order_entries(store, session_id, in_file)
            tell(f"Recovered {count(added, 'entry', 'entries')} from {source.path}")
