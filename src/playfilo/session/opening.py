"""Beginning, resuming and forking sessions."""

import fcntl
import os
import uuid
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from playfilo.agent.mirror import Mirror, catch_up, file_size, open_mirror, pending_folder
from playfilo.agent.session import Session
from playfilo.agent.site import Site, now
from playfilo.errors import PlayfiloError
from playfilo.formats.read import read_source
from playfilo.formats.session_file import default_file, encode_lines, make_header, project_folder
from playfilo.formats.source import NotASession
from playfilo.memory.finding import find_session, names_a_file, session_file
from playfilo.memory.ingest import ingest
from playfilo.memory.locks import lock_session
from playfilo.store import sessions
from playfilo.store.base import StoreError
from playfilo.store.commit import Change, commit
from playfilo.store.forgotten import SessionForgotten
from playfilo.store.opening import memory_store
from playfilo.store.sessions import OURS, SessionInfo


def begin(site: Site, file: Path | None = None, parent: SessionInfo | None = None) -> Session:
    header = make_header(str(uuid.uuid4()), now(), site.cwd, parent.file if parent else None)
    info = SessionInfo(header["id"], site.project, updated=now(), header=header)
    if not site.persistent:
        return Session(site, info, None, ExitStack())
    file, first_line = file or default_file(site.config.home, site.project, header), encode_lines([header])
    info = replace(info, file=str(file), file_size=len(first_line))
    return Session(
        site,
        info,
        Mirror(site, file, 0, first_line, begun=False),
        lock_session(site.config.home, site.store, info.id) or ExitStack(),
    )


def fork(site: Site, node_id: str | None, parent: SessionInfo | None, *, continues: bool = False) -> Session:
    """A new session with its head at a stored node. Its file gets a copy of the path; the graph gets no node."""
    session = begin(site, parent=parent)
    session.info = replace(session.info, start=node_id, continues=parent.id if parent and continues else None)
    try:
        draft = session.draft()
        draft.go_to(node_id)
    except BaseException:
        session.close()
        raise
    session.apply(draft)
    return session


def to_resume(site: Site, info: SessionInfo) -> SessionInfo:
    """Another program's session leads to ours that goes on from it, if there is one."""
    return info if info.origin == OURS else sessions.continuation(site.store, info) or info


def resume(site: Site, info: SessionInfo) -> Session:
    if (info := to_resume(site, info)).origin != OURS:
        return fork(site, info.head, info, continues=True)
    if not site.persistent:
        return fork(site, info.head, None)
    if (locks := lock_session(site.config.home, site.store, info.id)) is None:
        session = fork(site, info.head, info)
        site.warn(f"Session {info.id} is open in another process, so this is a fork of it: {session.info.id}.")
        return session
    with locks:
        # Read again, now that nobody else can move it.
        info = replace(sessions.get(site.store, info.id) or info, file=info.file)
        if not Path(info.project or "").is_dir():  # It came from another machine, or its folder was renamed.
            info = replace(info, project=site.project)
        info, mirror = open_mirror(site, info)
        session = Session(site, info, mirror, locks.pop_all())
    try:
        session.load(site)
    except BaseException:
        session.close()
        raise
    return session


def locate(site: Site, name: str) -> SessionInfo:
    info = find_session(site.store, name, site.config, site.cwd, site.warn)
    if info.origin == OURS and names_a_file(name, site.cwd) and info.file and not file_size(Path(info.file)):
        return replace(info, file=str(session_file(name, site.config.home, site.cwd)))  # The user has moved it.
    return info


def open_named(site: Site, name: str) -> Session:
    """A file that does not exist, or is empty, starts a session there."""
    if names_a_file(name, site.cwd):
        file = session_file(name, site.config.home, site.cwd)
        if not file.is_dir() and not file_size(file):
            with suppress(StoreError):
                if known := sessions.get(site.store, name):  # An imported id can look like a path.
                    return resume(site, known)
            return begin(site, file)
    try:
        return resume(site, locate(site, name))
    except StoreError as error:
        return _resume_from_file(site, session_file(name, site.config.home, site.cwd), error)


def open_latest(site: Site) -> Session:
    try:
        catch_up_pending(site)
        latest = sessions.latest(site.store, site.project)
        return resume(site, latest) if latest else begin(site)
    except StoreError as error:
        pending = [link.resolve() for link in pending_folder(site).glob("*")]
        files = [*project_folder(site.config.home, site.project).glob("*.jsonl")]
        files += [file for file in pending if _began_in(file, site.cwd)]
        if not files:
            raise
        return _resume_from_file(site, max(files, key=lambda file: file.stat().st_mtime_ns), error)


def catch_up_pending(site: Site) -> None:
    """Commit what the store missed of sessions that ended while it was failing."""
    if not (site.persistent and os.access(folder := pending_folder(site), os.R_OK)):
        return
    with ExitStack() as turn:
        turn.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        # Wait for another start that is at it, or `-c` would pass over the very session that it is committing.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        _catch_up_links(site, folder)


def _catch_up_links(site: Site, folder: Path) -> None:
    for link in folder.glob("*"):
        with suppress(NotASession, SessionForgotten):
            source = read_source(link.resolve(), site.warn)
            if (locks := lock_session(site.config.home, site.store, source.header["id"])) is None:
                continue
            with locks:
                info, _ = open_mirror(site, catch_up(site.store, source))
                commit(site.store, Change(info, info.head))
                link.unlink(missing_ok=True)


def _began_in(file: Path, cwd: Path) -> bool:
    with suppress(NotASession):
        return read_source(file, lambda problem: None).header.get("cwd") == str(cwd)
    return False


def _resume_from_file(site: Site, file: Path, failure: StoreError) -> Session:
    """Our files are complete by themselves, so a failing store does not keep one from going on."""
    source = read_source(file, site.warn)
    if source.origin != OURS:
        raise failure
    if (locks := lock_session(site.config.home, site.store, source.header["id"])) is None:
        raise PlayfiloError(f"{file} is open in another process, and cannot be forked now. {failure}")
    with locks, memory_store() as store:
        stand_in = replace(site, store=store)
        info, mirror = open_mirror(stand_in, ingest(store, source, own=True).session)
        session = Session(site, info, mirror, locks.pop_all())
        session.load(stand_in)
    session.store_is_behind = True
    session.note_failure(failure)
    return session
