"""A session's file, kept level with the graph. Either can be restored from the other."""

import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from playfilo.formats import session_file
from playfilo.formats.read import read_source
from playfilo.formats.source import NotASession, Source
from playfilo.history.blobs import role_of
from playfilo.history.jsontext import JsonObject
from playfilo.session.services import SessionServices
from playfilo.store import graph, session_files, sessions, snapshots
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo
from playfilo.store.snapshots import Mark
from playfilo.transfer.ingest import ingest
from playfilo.transfer.pi_jumps import file_lines


class SessionFile:
    """Lines wait here until the first reply, and for as long as the file cannot be written."""

    def __init__(
        self, services: SessionServices, file: Path, written: int, waiting: bytes = b"", *, begun: bool
    ) -> None:
        self.file = file
        self.begun = begun
        self.changed_by_another = False
        self._warn = services.warn
        self._written = written
        self._waiting = bytearray(waiting)
        self._warned = False

    def add(self, data: bytes, *, durable: bool = False) -> None:
        self._waiting += data
        if not self.begun or self.changed_by_another:
            return
        try:
            session_file.append(self.file, bytes(self._waiting), self._written, durable=durable)
        except session_file.FileChanged:
            self.changed_by_another = True
        except OSError as error:
            self.complain(error)
        else:
            self._written, self._waiting, self._warned = self._written + len(self._waiting), bytearray(), False

    @property
    def is_behind(self) -> bool:
        return bool(self._waiting)

    def rescue(self, header: JsonObject) -> None:
        """The last resort, when the session ends with lines that neither the store nor the file could take."""
        written, problem = b"", f"The end of this session is in neither the store nor {self.file}"
        with suppress(OSError):
            written = self.file.read_bytes()[: self._written]
        if self._written and len(written) < self._written:  # Someone has cut or removed it.
            written = session_file.encode_lines([header])
        try:
            copy = session_file.save_elsewhere(written + self._waiting)
        except OSError as error:
            self._warn(f"{problem}, and is lost: the temporary folder failed too ({error.strerror}).")
        else:
            self._warn(f"{problem}. When the store works again, run: playfilo import {shlex.quote(str(copy))}")

    def ask_to_be_opened(self) -> None:
        """When the session ends with lines that only the file has, and the next start will not know to look."""
        self._warn(
            "The end of this session is in its file, but not in the store. When the store works again, "
            f"open it once: playfilo --session {shlex.quote(str(self.file))}"
        )

    def complain(self, error: OSError) -> None:
        if not self._warned:
            self._warn(f"Cannot write {self.file}: {error.strerror}. It will be rebuilt from the store.")
        self._warned = True


def open_file(services: SessionServices, info: SessionInfo) -> tuple[SessionInfo, SessionFile]:
    """Only after a crash or a failure do the two disagree, and only then is the file read."""
    if info.file and file_size(Path(info.file)) == info.file_size > 0:
        return info, SessionFile(services, Path(info.file), info.file_size, begun=True)
    if source := _own_source(services, info):
        info = catch_up(services.store, source)
    return rebuild(services, info, _place_for(services, info, readable=bool(source)))


def catch_up(store: Store, source: Source) -> SessionInfo:
    """Commit what only the file has. The store has missed its snapshots too, so none from before may stand in."""
    known = sessions.node_ids(store, source.header["id"])
    info = ingest(store, source, own=True).session
    added = [node for entry_id, node in sessions.node_ids(store, info.id).items() if entry_id not in known]
    results = [place.id for place in graph.places(store, added).values() if place.kind == "toolResult"]
    if known and results:
        snapshots.add(store, [Mark(info.id, node, None, "idle") for node in results])
    return info


def rebuild(services: SessionServices, info: SessionInfo, file: Path) -> tuple[SessionInfo, SessionFile]:
    data, replied = bytearray(session_file.encode_lines([info.header])), False
    for line in file_lines(sessions.records(services.store, info.id)):
        data += session_file.encode_lines([line])
        replied = replied or role_of(line) == "assistant"
    info = replace(info, file=str(file), file_size=len(data))
    unwritten = SessionFile(services, file, 0, bytes(data), begun=replied)
    if not (replied or file_size(file)):
        return info, unwritten
    try:
        session_file.rewrite(file, bytes(data))
    except OSError as error:
        unwritten.complain(error)
        return info, unwritten
    return info, SessionFile(services, file, len(data), begun=True)


def pending_folder(services: SessionServices) -> Path:
    return session_files.pending_folder(services.config.home, services.store.location)


def file_size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0


def _own_source(services: SessionServices, info: SessionInfo) -> Source | None:
    try:
        source = read_source(Path(info.file), services.warn) if info.file else None
    except NotASession:
        return None
    return source if source and source.header["id"] == info.id else None


def _place_for(services: SessionServices, info: SessionInfo, *, readable: bool) -> Path:
    """Where it was, unless that is on another machine or now holds something else."""
    if info.file and (file := Path(info.file)) and (readable or (file.parent.is_dir() and not file_size(file))):
        return file
    return services.files_folder(info.project) / session_file.file_name(info.header)
