"""OpenClaw's transcripts: Pi's entries with a few of its own, in files or, since 2026, in a database."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from playfilo.formats.parsing import database, lines
from playfilo.formats.parsing.records import Record, made_id, parse_records, read_records
from playfilo.formats.parsing.unlinked import objects
from playfilo.formats.readers import pi
from playfilo.formats.source import Report, Source
from playfilo.history.entries import HEAD_MARKER, as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject

ORIGIN = "openclaw"

_OWN_VERSIONS = range(5, 8)
_LINES_SEARCHED = 50


def recognises(path: Path, record: Record) -> bool:
    """The header is Pi's. What tells them apart is the folder, or a version that Pi has not reached."""
    if not pi.recognises(path, record):
        return "transcript_events" in as_list(record.data.get("tables"))
    version = record.data.get("version")
    if version in _OWN_VERSIONS or path.absolute().match("agents/*/sessions/*"):
        return True
    start = islice(lines.read_lines(path), _LINES_SEARCHED)
    return version == pi.VERSION + 1 and any(b"openclaw" in (line or b"").lower() for line in start)


def read(path: Path, first: Record, report: Report) -> Iterator[Source]:
    if pi.is_header(first.data):
        yield _source(path, first, read_records(path, report))
        return
    sql = "SELECT session_id FROM transcript_events GROUP BY session_id ORDER BY MAX(created_at)"
    for session_id in [row["session_id"] for row in database.rows(path, sql)]:
        header = next(_stored(path, session_id, lambda _: None), None)
        if header and pi.is_header(header.data):
            yield _source(path, header, _stored(path, session_id, report))
        else:
            report(f"{path}: session {session_id} has no header")


def _stored(path: Path, session_id: str, report: Report) -> Iterator[Record]:
    rows = database.rows(path, "SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", session_id)
    texts = (
        lines.unpack(path, row["event_zstd"]) if row.get("event_zstd") else str(row.get("event_json")).encode()
        for row in rows
    )
    return parse_records(texts, f"{path}, session {session_id}", report)


def _source(path: Path, first: Record, records: Iterator[Record]) -> Source:
    version = first.data.get("version") or 1
    return Source(
        path, ORIGIN, pi.own_header(first), _entries(pi.entries(records, version if version in (1, 2) else 3))
    )


def _entries(entries: Iterator[JsonObject]) -> Iterator[JsonObject]:
    """Here the last entry need not be the leaf: a `leaf` entry moves it, and a side entry leaves it where it is."""
    entry, leaf, cursor = None, None, None
    for entry in entries:
        aside = entry.get("appendMode") == "side" and entry["type"] != "leaf"
        if "parentId" not in entry or (cursor != leaf and entry["parentId"] == cursor and not aside):
            entry["parentId"] = leaf
        yield _convert(entry)
        cursor = as_text(entry.get("appendParentId")) or entry["id"]
        leaf = leaf if aside else entry["id"]
    if entry and leaf != entry["id"]:
        marker = {"type": "custom", "id": made_id(entry["id"]), "parentId": leaf, "timestamp": entry["timestamp"]}
        yield marker | {"customType": HEAD_MARKER}


def _convert(entry: JsonObject) -> JsonObject:
    if entry["type"] == "leaf":
        return entry | {"type": "custom", "parentId": as_text(entry.get("targetId")), "customType": HEAD_MARKER}
    if entry["type"] == "reset":
        first_kept = as_text(entry.get("firstKeptEntryId")) or entry["id"]
        summary = "The conversation was reset here."
        return entry | {"type": "compaction", "summary": summary, "firstKeptEntryId": first_kept, "tokensBefore": 0}
    for part in objects(as_object(entry.get("message")).get("content")):
        if part.get("type") == "toolResult" and as_text(part.get("text")):  # Mirrored from Codex.
            part["type"] = "text"
    return entry
