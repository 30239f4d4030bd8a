"""Codex's rollout files. One that is a fork or a revert holds only what is new, and points at another for the rest."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from playfilo.formats.parsing.records import Record, read_records
from playfilo.formats.readers import pi
from playfilo.formats.readers.codex.rollout import ORIGIN, Rollout
from playfilo.formats.source import Report, Source
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject

_FOLDERS = ("sessions", "archived_sessions")


def recognises(path: Path, record: Record) -> bool:
    """The first releases wrote the header and the items bare, with no `payload` around them."""
    data = record.data
    bare = "type" not in data and {"id", "timestamp", "instructions"} <= data.keys()
    return bare or (data.get("type") == "session_meta" and isinstance(data.get("payload"), dict))


def read(path: Path, first: Record, report: Report) -> Iterator[Source]:
    meta = _meta(first)
    spawn = as_object(as_object(as_object(meta.get("source")).get("subagent")).get("thread_spawn"))
    parent_id = as_text(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))
    header = pi.header(as_text(meta.get("id")) or first.made_id, first.time, as_text(meta.get("cwd")), parent_id)
    yield Source(path, ORIGIN, header, _entries(path, first, report))


def _meta(header: Record) -> JsonObject:
    return as_object(header.data.get("payload", header.data))


def _entries(path: Path, first: Record, report: Report) -> Iterator[JsonObject]:
    """Each file is read as it would be alone, so a fork shares its start's nodes with the session that it left."""
    files, seen = [(first, read_records(path, report, first.time))], {path.resolve()}
    while base := as_object(_meta(files[-1][0]).get("history_base")):
        file = _find(path, str(base.get("thread_id")))
        header = file and file.resolve() not in seen and next(read_records(file, lambda _: None), None)
        if not (file and header):
            report(f"{path}: its earlier history is in the rollout {base.get('thread_id')!s:.80}, which was not found")
            break
        seen.add(file.resolve())
        files.append((header, _before(base.get("end_ordinal_exclusive"), read_records(file, report, header.time))))
    rollout = Rollout()
    for header, records in reversed(files):
        yield from rollout.entries(records, as_text(_meta(header).get("model_provider")) or "openai")


def _find(beside: Path, rollout_id: str) -> Path | None:
    """A file's name ends with its rollout's id, which after a revert is not that of its thread."""
    beside = beside.absolute()
    home = next((folder.parent for folder in beside.parents if folder.name in _FOLDERS), None)
    if not rollout_id.replace("-", "").isalnum():
        return None
    name = f"*{rollout_id}.jsonl"
    for pattern in (name, f"{name}.zst"):
        found = [file for folder in _FOLDERS for file in (home / folder).rglob(pattern)] if home else []
        if found := found or list(beside.parent.glob(pattern)):
            return min(found)
    return None


def _before(end: object, records: Iterator[Record]) -> Iterator[Record]:
    def is_kept(record: Record) -> bool:
        ordinal = record.data.get("ordinal", record.position)
        return not (isinstance(end, int) and isinstance(ordinal, int)) or ordinal < end

    return takewhile(is_kept, records)
