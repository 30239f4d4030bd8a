"""Pi's session files, formats 1 to 3. Ours are format 3."""

from collections.abc import Iterator
from pathlib import Path

from playfilo.formats.records import Record, object_at, read_records, text_at
from playfilo.formats.source import NotASession, Report, Source
from playfilo.history.jsontext import JsonObject

VERSION = 3


def is_header(data: JsonObject) -> bool:
    return data.get("type") == "session"


def read(path: Path, first: Record, report: Report) -> Source:
    version = first.data.get("version") or 1
    if version not in range(1, VERSION + 1):
        raise NotASession(f"{path} is in Pi's format {version!r:.20}; we read 1 to {VERSION}. Try a newer Playfilo.")
    identity = {"version": VERSION, "id": text_at(first.data, "id") or first.made_id, "timestamp": first.time}
    origin = "playfilo" if "playfilo" in first.data else "pi"
    return Source(path, origin, first.data | identity, _entries(read_records(path, report), version))


def _entries(records: Iterator[Record], version: int) -> Iterator[JsonObject]:
    next(records, None)
    previous = None
    ids_by_index: dict[int, str] = {}
    for index, record in enumerate(records, 1):
        entry = _entry(record, previous)
        previous = entry["id"]
        if version == 1:
            ids_by_index[index] = entry["id"]
            if entry["type"] == "compaction" and isinstance(entry.get("firstKeptEntryIndex"), int):
                entry["firstKeptEntryId"] = ids_by_index.get(entry.pop("firstKeptEntryIndex"), entry["id"])
        if version < 3 and object_at(entry, "message").get("role") == "hookMessage":
            entry["message"] = entry["message"] | {"role": "custom"}
        yield entry


def _entry(record: Record, previous: str | None) -> JsonObject:
    data = record.data
    if not text_at(data, "type") or is_header(data):
        links = {key: data[key] for key in ("id", "parentId") if key in data}
        data = {"type": "custom", **links, "customType": "pi.record", "data": data}
    if not text_at(data, "id"):
        data = data | {"id": record.made_id, "parentId": data.get("parentId", previous)}
    if not isinstance(data.get("parentId"), str | None):
        data = data | {"parentId": previous}
    return data | {"timestamp": record.time}
