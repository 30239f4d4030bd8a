"""Importing many session files: finding them, passing over the unchanged, and going on after a bad one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal

from playfilo.formats.read import read_source
from playfilo.formats.source import NoConversation, NotASession, Report
from playfilo.store import imports
from playfilo.store.base import Store
from playfilo.store.forgotten import SessionForgotten
from playfilo.transfer.ingest import ingest

MAX_NAMED_LINES = 20
"""Of one file's bad lines. The rest are counted."""

_SUFFIXES = (".jsonl", ".jsonl.zst")
_STAMPS_PER_WRITE = 200


@dataclass(frozen=True)
class Found:
    path: Path
    size: int = 0
    stamp: str = ""
    """Changes whenever the file does."""
    named: bool = False
    """Whether the user named the file itself. It is then always read, and must be a session."""


@dataclass(frozen=True)
class Outcome:
    file: Found
    state: Literal["imported", "unchanged", "skipped", "forgotten", "failed"]
    session: str | None = None
    added: int = 0
    bad_lines: int = 0
    problem: str | None = None
    """Why the file was not imported."""


def find_files(path: Path) -> Iterator[Found]:
    """A file itself, or the session files below a folder. What cannot be read is included, to fail when it is."""
    if not os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` raises where a parent is closed to us.
        yield _found(path, named=True)
        return
    closed: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=closed.append):
        folders.sort()
        yield from (_found(Path(folder, name)) for name in sorted(names) if name.lower().endswith(_SUFFIXES))
    yield from (Found(Path(error.filename)) for error in closed)


def import_files(store: Store, files: Iterable[Found], report: Report) -> Iterator[Outcome]:
    """Only a failing store ends this early. Whatever was committed stays, and the next run goes on from there."""
    # Saved in batches, since each transaction waits for the disk. Losing some only means reading those files again.
    stamps: list[imports.Imported] = []
    for file in files:
        key = sha256(os.fsencode(file.path.absolute())).hexdigest()
        if not file.named and (session := imports.unchanged_session(store, key, file.stamp)):
            yield Outcome(file, "unchanged", session)
            continue
        outcome = _import_file(store, file, report)
        if outcome.session:
            stamps.append(imports.Imported(key, file.stamp, outcome.session))
        if len(stamps) == _STAMPS_PER_WRITE:
            imports.save(store, stamps)
            stamps.clear()
        yield outcome
    imports.save(store, stamps)


def _found(path: Path, named: bool = False) -> Found:
    with suppress(OSError):
        status = path.stat()
        return Found(path, status.st_size, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}", named)
    return Found(path, named=named)


def _import_file(store: Store, file: Found, report: Report) -> Outcome:
    bad_lines = 0

    def bad_line(problem: str) -> None:
        nonlocal bad_lines
        bad_lines += 1
        if bad_lines <= MAX_NAMED_LINES:
            report(problem)

    try:
        done = ingest(store, read_source(file.path, bad_line))
    except SessionForgotten as error:
        return Outcome(file, "forgotten", problem=f"{file.path}: {error}")
    except NotASession as error:
        harmless = isinstance(error, NoConversation) and not file.named
        return Outcome(file, "skipped" if harmless else "failed", bad_lines=bad_lines, problem=str(error))
    if bad_lines > MAX_NAMED_LINES:
        report(f"{file.path}: and {bad_lines - MAX_NAMED_LINES:,} more")
    if done.session.head is None:
        return Outcome(file, "skipped", bad_lines=bad_lines, problem=f"{file.path} has no entries.")
    return Outcome(file, "imported" if done.added else "unchanged", done.session.id, done.added, bad_lines)
