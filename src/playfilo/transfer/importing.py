"""Importing many session files: finding them, passing over the unchanged, and going on after a bad one."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from fnmatch import translate
from hashlib import sha256
from pathlib import Path
from typing import Literal

from playfilo.formats.programs import PROGRAMS
from playfilo.formats.read import read_sources
from playfilo.formats.source import MENDED, REVISION, NoConversation, NotASession, Report, Source
from playfilo.store import imports, sessions
from playfilo.store.base import Store
from playfilo.store.forgotten import SessionForgotten
from playfilo.store.fulltext.ahead import TermsAhead
from playfilo.transfer.ingest import ingest
from playfilo.transfer.rereading import reread

MAX_NAMED_LINES = 20
"""Of one file's bad lines. The rest are counted."""

_NAMES = re.compile("|".join(translate(name) for program in PROGRAMS for name in program.names), re.IGNORECASE)
_REVISION = f"revision {REVISION}:"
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
    """The last, if the file holds several."""
    added: int = 0
    bad_lines: int = 0
    problem: str | None = None
    """Why the file was not imported."""


def find_files(path: Path, named: bool = True) -> Iterator[Found]:
    """A file itself, or the session files below a folder. What cannot be read is included, to fail when it is."""
    if not os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` raises where a parent is closed to us.
        yield _found(path, named)
        return
    closed: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=closed.append):
        folders.sort()
        yield from (_found(Path(folder, name)) for name in sorted(names) if _NAMES.match(name))
    yield from (Found(Path(error.filename)) for error in closed)


def import_files(store: Store, files: Iterable[Found], report: Report) -> Iterator[Outcome]:
    """Only a failing store ends this early. Whatever was committed stays, and the next run goes on from there."""
    with closing(TermsAhead()) as ahead:
        yield from _import_files(store, files, report, ahead)


def _import_files(store: Store, files: Iterable[Found], report: Report, ahead: TermsAhead) -> Iterator[Outcome]:
    # Saved in batches, since each transaction waits for the disk. Losing some only means reading those files again.
    stamps: list[imports.Imported] = []
    for file in files:
        key = sha256(os.fsencode(file.path.absolute())).hexdigest()
        if not file.named and (session := imports.unchanged_session(store, key, file.stamp)):
            yield Outcome(file, "unchanged", session)
            continue
        outcome = _import_file(store, file, report, imports.last_stamp(store, key), ahead)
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
        stamp = f"{_REVISION} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        with suppress(OSError):  # A database's newest rows are in its log.
            log = Path(f"{path}-wal").stat()
            stamp += f" {log.st_size} {log.st_mtime_ns}"
        return Found(path, status.st_size, stamp, named)
    return Found(path, named=named)


def _import_file(store: Store, file: Found, report: Report, last_stamp: str | None, ahead: TermsAhead) -> Outcome:
    bad_lines = 0

    def bad_line(problem: str) -> None:
        nonlocal bad_lines
        bad_lines += 1
        if bad_lines <= MAX_NAMED_LINES:
            report(problem)

    last, added, forgotten = None, 0, None
    try:
        for source in read_sources(file.path, bad_line):
            try:
                done = (
                    reread(store, source)
                    if _may_be_misread(store, source, last_stamp)
                    else ingest(store, source, ahead=ahead)
                )
            except SessionForgotten as error:
                forgotten = f"{file.path}: {error}"
                continue
            last, added = done.session.id if done.session.head else last, added + done.added
    except NotASession as error:
        harmless = isinstance(error, NoConversation) and not file.named
        return Outcome(file, "skipped" if harmless else "failed", None, added, bad_lines, str(error))
    if bad_lines > MAX_NAMED_LINES:
        report(f"{file.path}: and {bad_lines - MAX_NAMED_LINES:,} more")
    if last:
        return Outcome(file, "imported" if added else "unchanged", last, added, bad_lines)
    if forgotten:
        return Outcome(file, "forgotten", problem=forgotten)
    return Outcome(file, "skipped", bad_lines=bad_lines, problem=f"{file.path} has no entries.")


def _may_be_misread(store: Store, source: Source, last_stamp: str | None) -> bool:
    if source.origin not in MENDED or not (known := sessions.get(store, source.header["id"])):
        return False
    stamps = [last_stamp] if last_stamp else imports.stamps_of(store, known.id)  # The file may have been moved.
    return known.origin not in (source.origin, sessions.OURS) or not all(
        stamp.startswith(_REVISION) for stamp in stamps
    )
