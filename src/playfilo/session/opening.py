"""Beginning, resuming and forking sessions."""

import os
import shlex
import uuid
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.formats.read import read_source
from playfilo.formats.session_file import encode_lines, file_name, make_header
from playfilo.formats.source import NotASession
from playfilo.fs import lock
from playfilo.history.entries import as_text
from playfilo.memory.projects.latest import latest_session
from playfilo.memory.projects.linking import likely_origin
from playfilo.session import long_paths
from playfilo.session.file import SessionFile, catch_up, file_size, open_file
from playfilo.session.services import SessionServices, now
from playfilo.session.session import Session
from playfilo.store import folders, session_files, sessions
from playfilo.store.base import StoreError, sql_text
from playfilo.store.commit import Change, commit
from playfilo.store.forgotten import SessionForgotten
from playfilo.store.locks import lock_session
from playfilo.store.opening import memory_store
from playfilo.store.reach import CONVERSATION, IN_HEADER
from playfilo.store.sessions import OURS, SessionInfo
from playfilo.store.tasks import is_task
from playfilo.transfer.finding import find_session, names_a_file, session_file
from playfilo.transfer.ingest import ingest
from playfilo.workspace.project import work_tree_of


def begin(services: SessionServices, file: Path | None = None, parent: SessionInfo | None = None) -> Session:
    header = make_header(str(uuid.uuid4()), now(), services.cwd, parent.file if parent else None)
    if services.project.startswith(CONVERSATION):
        header[IN_HEADER] = services.project
    info = SessionInfo(header["id"], services.project, updated=now(), header=header)
    info = services.used_here(info)
    if not services.persistent:
        return Session(services, info, None, ExitStack())
    file, first_line = file or services.files_folder() / file_name(header), encode_lines([header])
    info = replace(info, file=str(file), file_size=len(first_line))
    locks = lock_session(services.config.home, services.store, info.id) or ExitStack()
    session = Session(services, info, SessionFile(services, file, 0, first_line, begun=False), locks)
    session.goes_if_unused = not services.keeps_unused
    return session


def fork(
    services: SessionServices, node_id: str | None, parent: SessionInfo | None, *, continues: bool = False
) -> Session:
    """A new session with its head at a stored node. Its file gets a copy of the path; the graph gets no node."""
    session = begin(services, parent=parent)
    session.info = replace(session.info, start=node_id, continues=parent.id if parent and continues else None)
    try:
        if node_id and (paged := _fork_long_path(services, session, node_id)):
            return paged
        update = session.begin_update()
        update.go_to(node_id)
    except BaseException:
        session.close()
        raise
    session.apply(update)
    return session


def _fork_long_path(services: SessionServices, blank: Session, node_id: str) -> Session | None:
    """`None` if the path is short, or the store or the file fails. A session can wait for those with all in memory."""
    if not (blank.info.file and long_paths.is_long(services.store, node_id)):
        return None
    file = Path(blank.info.file)
    try:
        info = long_paths.copy_in_pages(services.store, services.begun_here(blank.info), file, node_id)
    except (StoreError, OSError):
        return None
    blank.close()
    with lock_session(services.config.home, services.store, info.id) or ExitStack() as locks:
        session = Session(services, info, SessionFile(services, file, info.file_size, begun=True), locks.pop_all())
    return _loaded(session)


def _loaded(session: Session) -> Session:
    try:
        session.load(session.services)
    except BaseException:
        session.close()
        raise
    return session


def to_resume(services: SessionServices, info: SessionInfo) -> SessionInfo:
    """Another program's session leads to ours that goes on from it, if there is one."""
    return info if info.origin == OURS else sessions.continuation(services.store, info) or info


def resume(services: SessionServices, info: SessionInfo) -> Session:
    if (info := to_resume(services, info)).origin != OURS:
        return fork(services, info.head, info, continues=True)
    if is_task(info) or not services.persistent:  # A task's session has no file, and no copy of its path.
        return fork(services, info.head, None)
    if (locks := lock_session(services.config.home, services.store, info.id)) is None:
        session = fork(services, info.head, info)
        services.warn(f"Session {info.id} is open in another process, so this is a fork of it: {session.info.id}.")
        return session
    with locks:
        # Read again, now that nobody else can move it.
        info = replace(sessions.get(services.store, info.id) or info, file=info.file)
        if _is_homeless(services, info):
            info = replace(info, project=services.project)
        info, opened = open_file(services, services.used_here(info))
        session = Session(services, info, opened, locks.pop_all())
    return _loaded(session)


def locate(services: SessionServices, name: str) -> SessionInfo:
    info = find_session(services.store, name, services.config, services.cwd, services.warn)
    if info.origin == OURS and names_a_file(name, services.cwd) and info.file and not file_size(Path(info.file)):
        return replace(
            info, file=str(session_file(services.store, name, services.config.home, services.cwd))
        )  # The user has moved it.
    return info


def open_named(services: SessionServices, name: str) -> Session:
    """A file that does not exist, or is empty, starts a session there."""
    if names_a_file(name, services.cwd):
        file = session_file(services.store, name, services.config.home, services.cwd)
        if not file.is_dir() and not file_size(file):
            with suppress(StoreError):
                if known := sessions.get(services.store, name):  # An imported id can look like a path.
                    return resume(services, known)
            return begin(services, file)
    try:
        return resume(services, locate(services, name))
    except StoreError as error:
        return _resume_from_file(
            services, session_file(services.store, name, services.config.home, services.cwd), error
        )


def open_latest(services: SessionServices) -> Session:
    try:
        catch_up_pending(services)
        if latest := latest_session(services.store, services.cwd, services.project):
            return resume(services, latest)
        services.warn(_nothing_to_continue(services))
        return begin(services)
    except StoreError as error:
        pending = [_target(services, link) for link in _pending_links(services)]
        files = {*services.files_folder().glob("*.jsonl"), *pending}
        for file in sorted(filter(file_size, files), key=lambda file: -file.stat().st_mtime_ns):
            if _began_in(file, services.work_tree):
                return _resume_from_file(services, file, error)
        raise


def catch_up_pending(services: SessionServices) -> None:
    """Commit what the store missed of sessions that ended while it was failing."""
    if not (services.persistent and (links := _pending_links(services))):
        return
    with ExitStack() as turn:
        # Wait for another start that is at it, or `-c` would pass over the very session that it is committing.
        for folder in sorted({link.parent for link in links}):
            with suppress(OSError):
                turn.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                lock(descriptor)
        _catch_up_links(services)


def _nothing_to_continue(services: SessionServices) -> str:
    said = f"There is no session to continue in {services.work_tree}, so this is a new one."
    if services.project.startswith(CONVERSATION):
        return "This conversation has no session yet, so this is a new one."
    if any(sessions.conversations(services.store, services.project)):
        return f"{said} `playfilo sessions` lists those of the project's other work trees."
    if old := likely_origin(services.store, services.cwd, services.config.environ):
        return f"{said} If this folder was {old}, which is gone, run: playfilo project link {shlex.quote(old)}"
    return said


def _is_homeless(services: SessionServices, info: SessionInfo) -> bool:
    """Whether its project has no folder here, and no origin by which a later clone would be known."""
    if (info.project or "").startswith(CONVERSATION):
        return False
    known = folders.of_project(services.store, info.project or "")
    paths = [folder.path for folder in known] or [info.project or ""]
    return not (any(folder.origin for folder in known) or any(Path(path).is_dir() for path in paths))


def _pending_links(services: SessionServices) -> list[Path]:
    return session_files.pending_links(services.config.home, services.store.location)


def _target(services: SessionServices, link: Path) -> Path:
    home = services.config.home
    if not link.is_symlink():  # The home was copied by a tool that follows links.
        with suppress(PlayfiloError):
            return session_file(services.store, read_source(link, services.warn).header["id"], home, home)
    return session_files.in_home(home, link.resolve())


def _catch_up_links(services: SessionServices) -> None:
    for link in _pending_links(services):
        with suppress(NotASession, SessionForgotten):
            source = read_source(_target(services, link), services.warn)
            if (locks := lock_session(services.config.home, services.store, source.header["id"])) is None:
                continue
            with locks:
                info, _ = open_file(services, catch_up(services.store, source))
                commit(services.store, Change(info, info.head))
                link.unlink(missing_ok=True)


def _began_in(file: Path, work_tree: Path) -> bool:
    with suppress(NotASession):
        cwd = as_text(read_source(file, lambda problem: None).header.get("cwd"))
        return bool(cwd) and work_tree_of(Path(sql_text(cwd or ""))) == work_tree
    return False


def _resume_from_file(services: SessionServices, file: Path, failure: StoreError) -> Session:
    """Our files are complete by themselves, so a failing store does not keep one from going on."""
    source = read_source(file, services.warn)
    if source.origin != OURS:
        raise failure
    if (locks := lock_session(services.config.home, services.store, source.header["id"])) is None:
        raise PlayfiloError(f"{file} is open in another process, and cannot be forked now. {failure}")
    with locks, memory_store() as store:
        stand_in = replace(services, store=store)
        info, opened = open_file(stand_in, ingest(store, source, own=True).session)
        session = Session(services, info, opened, locks.pop_all())
        session.load(stand_in)
    session.store_is_behind = True
    session.note_failure(failure)
    return session
