"""What a user's name for a session means: a file, an id, or the start of an id."""

import glob
from pathlib import Path

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.formats.read import read_source
from playfilo.formats.source import Report
from playfilo.fs import user_path
from playfilo.llm.connect import known_keys
from playfilo.store import sessions
from playfilo.store.base import Store
from playfilo.store.sessions import OURS, SessionInfo
from playfilo.text import one_line
from playfilo.transfer.ingest import ingest

_MAX_CANDIDATES = 10


def names_a_file(name: str, cwd: Path) -> bool:
    return "/" in name or name.lower().endswith(".jsonl") or (cwd / name).is_file()


def find_session(store: Store, name: str, config: Config, cwd: Path, report: Report) -> SessionInfo:
    """A file's entries are put in the graph on the way."""
    if not names_a_file(name, cwd) and (session := _by_id(store, name)):
        return session
    source = read_source(session_file(store, name, config.home, cwd), report)
    store.redactor.keys.update(known_keys(config))
    own = source.origin == OURS and not sessions.get(store, source.header["id"])
    session = ingest(store, source, own=own).session
    return sessions.get(store, session.id) or session  # The store knows whether the file is its own to append to.


def session_file(store: Store, name: str, home: Path, cwd: Path) -> Path:
    """The file that a name stands for, without asking the store."""
    if names_a_file(name, cwd):
        return cwd / user_path(name)
    files = list((home / "sessions").glob(f"**/*_{glob.escape(name)}*.jsonl")) if name else []
    files = [file for file in files if not store.files or store.files.owns(file.stem.partition("_")[2], file)]
    if len(files) != 1:
        raise _unknown(name)
    return files[0]


def session_by_id(store: Store, name: str) -> SessionInfo:
    if session := _by_id(store, name):
        return session
    raise _unknown(name)


def _unknown(name: str) -> PlayfiloError:
    return PlayfiloError(f"There is no session {one_line(name, 80)!r}. `playfilo sessions --all` lists them.")


def _by_id(store: Store, name: str) -> SessionInfo | None:
    if exact := sessions.get(store, name):
        return exact
    found = sessions.with_prefix(store, name.lower(), _MAX_CANDIDATES) if name else []
    if len(found) > 1:
        lines = "".join(f"\n  {session.id}  {one_line(session.name or session.title or '', 60)}" for session in found)
        raise PlayfiloError(f"{name!r} names several sessions. Use one of these ids:{lines}")
    return found[0] if found else None
