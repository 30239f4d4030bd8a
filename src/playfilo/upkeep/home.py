"""The files that Playfilo keeps beside its store."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from playfilo.formats.read import read_source
from playfilo.formats.source import NotASession, Source
from playfilo.fs import replacing
from playfilo.store import sessions
from playfilo.store.base import Store
from playfilo.store.sessions import OURS, SessionInfo
from playfilo.store.sqlite import SqliteStore
from playfilo.store.upkeep import space

_CHUNK, _OVERLAP = 2**20, 2**18


def files_below(folder: Path) -> Iterator[Path]:
    """Without links, which lead to what is not ours."""
    for parent, folders, names in os.walk(folder):
        folders.sort()
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def chunks(file: Path) -> Iterator[bytes]:
    """Overlapping, so that any text that we look for lies whole in one of them."""
    with suppress(FileNotFoundError), file.open("rb") as stream:
        tail = b""
        while data := stream.read(_CHUNK):
            yield tail + data
            tail = data[-_OVERLAP:]


def holds(file: Path, test: Callable[[bytes], bool]) -> bool:
    return any(map(test, chunks(file)))


def size_of(files: Iterable[Path]) -> int:
    total = 0
    for file in files:
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def replace_content(file: Path, pieces: Iterable[bytes]) -> None:
    """All or nothing, and with no copy of what it held."""
    status, partial = file.stat(), file.with_name(f"{file.name}.masked.partial")
    with replacing(file, partial) as stream:
        stream.writelines(pieces)
        stream.flush()
        os.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))


def backups(store: Store) -> list[Path]:
    return list(files_below(store.backups)) if isinstance(store, SqliteStore) and store.file else []


def backup_names(store: Store) -> list[str]:
    return [*map(str, backups(store)), *(f"schema {name}" for name in space.table_copies(store))]


def delete_backups(store: Store) -> None:
    for file in backups(store):
        file.unlink(missing_ok=True)
    space.drop_table_copies(store)


def every_session(store: Store) -> Iterator[SessionInfo]:
    return (session for session_id in sessions.all_ids(store) if (session := sessions.get(store, session_id)))


def is_our_file(home: Path, store: Store, session: SessionInfo) -> bool:
    """Whether the session's file is ours to change. That of an imported session is its tool's."""
    if not session.file:
        return False
    if session.origin == OURS:  # The path may be another machine's, or hold something else by now.
        return session_in(Path(session.file), session.id) is not None
    file = Path(session.file)
    return file.resolve().is_relative_to((home / "sessions").resolve()) and is_for(store, file, session.id)


def is_for(store: Store, file: Path, session_id: str) -> bool:
    """Whether a session file under the home is this store's, and not that of another which shares the home."""
    return store.files is None or store.files.owns(session_id, file)


def session_in(file: Path, session_id: str | None = None) -> Source | None:
    with suppress(NotASession):
        source = read_source(file, lambda problem: None)
        return source if session_id in (None, source.header["id"]) else None
    return None


def is_named_for(file: Path, session_id: str) -> bool:
    return file.name.endswith(f"_{session_id}.jsonl")


def with_copies(file: Path) -> list[Path]:
    """A session file, and what rebuilding it has left beside it."""
    file = file.resolve()
    copy = re.compile(re.escape(file.name) + r"(\.\d+\.bak|(\.masked)?\.partial)?")
    return sorted(path for path in file.parent.glob("*") if copy.fullmatch(path.name))
