"""Pi's session files, formats 1 to 3. Ours are format 3."""

from collections.abc import Iterator
from pathlib import Path

from playfilo.formats.parsing.records import Record, read_records
from playfilo.formats.source import NotASession, Report, Source
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject

VERSION = 3


def is_header(data: JsonObject) -> bool:
    return data.get("type") == "session"


def recognises(path: Path, record: Record) -> bool:
    return record.position == 0 and is_header(record.data)


def own_header(first: Record) -> JsonObject:
    return first.data | {
        "version": VERSION,
        "id": as_text(first.data.get("id")) or first.made_id,
        "timestamp": first.time,
    }


def header(session_id: str, time: str, cwd: str | None, parent_id: str | None) -> JsonObject:
    """The header for another tool's session. Only a subagent's has a parent."""
    fields = {"type": "session", "version": VERSION, "id": session_id, "timestamp": time, "cwd": cwd or ""}
    return fields | {"parentSessionId": parent_id} if parent_id else fields


def read(path: Path, first: Record, report: Report) -> list[Source]:
    version = first.data.get("version") or 1
    if version not in range(1, VERSION + 1):
        raise NotASession(f"{path} is in Pi's format {version!r:.20}; we read 1 to {VERSION}. Try a newer Playfilo.")
    origin = "playfilo" if "playfilo" in first.data else "pi"
    return [Source(path, origin, own_header(first), entries(read_records(path, report), version))]


def entries(records: Iterator[Record], version: int) -> Iterator[JsonObject]:
    next(records, None)
    previous = None
    ids_by_index: dict[int, str] = {}
    for record in records:
        entry = _entry(record, previous)
        previous = entry["id"]
        if version == 1:
            ids_by_index[record.position] = entry["id"]
            if entry["type"] == "compaction" and isinstance(entry.get("firstKeptEntryIndex"), int):
                entry["firstKeptEntryId"] = ids_by_index.get(entry.pop("firstKeptEntryIndex"), entry["id"])
        if version < 3 and as_object(entry.get("message")).get("role") == "hookMessage":
            entry["message"] = entry["message"] | {"role": "custom"}
        yield entry


def _entry(record: Record, previous: str | None) -> JsonObject:
    data = record.data
    if not as_text(data.get("type")) or is_header(data):
        links: JsonObject = {key: data[key] for key in ("id", "parentId") if key in data}
        data = {"type": "custom", **links, "customType": "pi.record", "data": data}
    if not as_text(data.get("id")):
        data = data | {"id": record.made_id, "parentId": data.get("parentId", previous)}
    if not isinstance(data.get("parentId"), str | None):
        data = data | {"parentId": previous}
    return data | {"timestamp": record.time}
