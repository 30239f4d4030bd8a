import json
import sqlite3
from contextlib import closing

from playfilo.formats.read import read_sources
from tests.formats.samples import OPENCLAW
from tests.formats.test_reading import zstd
from tests.support.transcripts import TIME, outline, pi_session, read, write

TWO_TURNS = ["user one", "reply Done: one", "user two", "reply Done: two"]


def entry(kind, entry_id, parent, **fields):
    return {"type": kind, "id": entry_id, "parentId": parent, "timestamp": TIME, **fields}


def test_it_is_known_by_its_version_or_its_folder_and_keeps_pis_entries(tmp_path):
    for name, version in (("s.jsonl", 7), ("agents/main/sessions/s.jsonl", 3), ("agents/main/sessions/s.jsonl", 4)):
        source, entries, _ = read(write(tmp_path / name, [OPENCLAW[0] | {"version": version}, *OPENCLAW[1:]]))
        assert (source.origin, source.header["version"], entries) == ("openclaw", 3, OPENCLAW[1:])


def test_a_leaf_entry_moves_the_head_and_a_side_entry_does_not(tmp_path):
    aside = entry("message", "s", "e4", appendMode="side", message={"role": "user", "content": "psst"})
    assert outline(read(write(tmp_path / "s.jsonl", [*OPENCLAW, aside]))[1]) == TWO_TURNS
    assert (
        outline(read(write(tmp_path / "s.jsonl", [*OPENCLAW, entry("leaf", "l", "e4", targetId="e2")]))[1])
        == TWO_TURNS[:2]
    )


def test_a_reset_cuts_the_context(tmp_path):
    last = read(write(tmp_path / "s.jsonl", [*OPENCLAW, entry("reset", "r", "e4")]))[1][-1]
    assert (last["type"], last["firstKeptEntryId"]) == ("compaction", "r")


def test_a_database_with_compressed_rows(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "openclaw-agent.sqlite")) as database, database:
        database.execute("CREATE TABLE transcript_events (session_id, seq, created_at, event_json, event_zstd)")
        for time, name in enumerate(("older", "newer")):
            for seq, text in enumerate(map(json.dumps, pi_session(name, turns=("one", "two")))):
                body = (None, zstd.compress(text.encode())) if seq % 2 else (text, None)
                database.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?, ?)", (name, seq, time, *body))
    found = [(source.header["id"], outline(list(source.entries))) for source in read_sources(path, print)]
    assert found == [("older", TWO_TURNS), ("newer", TWO_TURNS)]
