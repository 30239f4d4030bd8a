import json

import pytest

from playfilo.formats.source import NotASession
from tests.support.transcripts import TIME, outline, pi_session, read, write

LATER = "2026-03-01T11:00:00.000Z"


def test_format_3_passes_through_with_its_key_order(tmp_path):
    records = [*pi_session(), {"z": 1, "timestamp": TIME, "id": "x", "type": "novel", "parentId": "e1"}]
    source, entries, problems = read(write(tmp_path / "s.jsonl", records))
    assert json.dumps([source.header, *entries]) == json.dumps(records)
    assert (source.origin, problems) == ("pi", [])


def test_our_header_is_recognised(tmp_path):
    assert read(write(tmp_path / "s.jsonl", [pi_session()[0] | {"playfilo": {}}]))[0].origin == "playfilo"


def test_format_1_gets_ids_parents_and_the_later_names(tmp_path):
    again = {"type": "message", "timestamp": LATER, "message": {"role": "user", "content": "again"}}
    hook = {"type": "message", "message": {"role": "hookMessage", "content": "psst"}}
    compaction = {"type": "compaction", "timestamp": "soon", "summary": "so far", "firstKeptEntryIndex": 2}
    header = {"type": "session", "id": "old", "timestamp": TIME}
    source, entries, _ = read(write(tmp_path / "s.jsonl", [header, again, again, hook, compaction]))
    assert source.header["version"] == 3
    assert outline(entries) == ["user again", "user again", "user psst", "compaction so far"]
    assert entries[2]["message"]["role"] == "custom"
    assert entries[3]["firstKeptEntryId"] == entries[1]["id"]
    assert {entry["timestamp"] for entry in entries} == {LATER}


def test_a_record_without_a_type_keeps_its_place(tmp_path):
    stray = {"id": "x", "parentId": "e2", "note": "hello"}
    entries = read(write(tmp_path / "s.jsonl", [*pi_session(), stray]))[1]
    assert (entries[-1]["type"], entries[-1]["parentId"], entries[-1]["data"]) == ("custom", "e2", stray)


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(NotASession, match="format 4; we read 1 to 3"):
        read(write(tmp_path / "s.jsonl", [pi_session()[0] | {"version": 4}]))
