import json
import random
import sqlite3
from contextlib import closing, suppress

import pytest

from playfilo.formats.source import NotASession
from playfilo.store import sessions
from playfilo.store.opening import memory_store
from playfilo.transfer.importing import find_files, import_files
from tests.formats.samples import STORY, assert_story
from tests.support.fuzzing import mutated
from tests.support.transcripts import outline, read, text, write

SESSION = {"id": "ses_1", "directory": "/garden", "title": "Peas", "time": {"created": 1000}}
TOKENS = {"input": 40, "output": 4, "reasoning": 3, "cache": {"read": 60}}
WRITE = {"status": "completed", "input": {"filePath": "/garden/bed", "content": "peas"}}
THINKING = {"type": "reasoning", "text": "which bed?"}


def message(number, role, *parts, **fields):
    return {"info": {"id": f"msg_{number}", "role": role, "time": {"created": 1000 + number}, **fields}, "parts": parts}


MESSAGES = [
    message(1, "user", text("sow")),
    message(
        2,
        "assistant",
        {"type": "step-start"},
        THINKING,
        text("Sowing."),
        {"type": "tool", "tool": "write", "callID": "t1", "state": WRITE | {"output": "sown"}},
        {"type": "tool", "tool": "bash", "callID": "t2", "state": {"status": "error", "error": "no water"}},
        modelID="test",
        tokens=TOKENS,
    ),
    message(3, "assistant", text("Done.")),
]


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as opened:
        opened.executescript(
            """PRAGMA journal_mode = WAL; CREATE TABLE session (id, parent_id, directory, title, time_created);
            CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data)"""
        )
        yield opened


def add(database, session_id, messages, parent=None):
    database.execute("INSERT INTO session VALUES (?, ?, '/garden', 'Peas', 1000)", (session_id, parent))
    for each in messages:
        key = session_id + each["info"]["id"]
        database.execute("INSERT INTO message VALUES (?, ?, 1, ?)", (key, session_id, json.dumps(each["info"])))
        for number, part in enumerate(each["parts"]):
            database.execute("INSERT INTO part VALUES (?, ?, ?)", (number, key, json.dumps(part)))


def exported(tmp_path, messages):
    return read(write(tmp_path / "s.json", [json.dumps({"info": SESSION, "messages": messages}, indent=2)]))[1]


def test_the_database_the_older_files_and_an_export_give_the_same_entries(tmp_path, database):
    add(database, "ses_1", MESSAGES)
    database.close()
    source, entries, _ = read(tmp_path / "opencode.db")
    assert [file.name for file in tmp_path.iterdir()] == ["opencode.db"]
    assert (source.origin, source.header["cwd"], entries[-1]["name"]) == ("opencode", "/garden", "Peas")
    assert_story(entries)
    for each in MESSAGES:
        write(tmp_path / "message" / "ses_1" / f"{each['info']['id']}.json", [each["info"]])
        for number, part in enumerate(each["parts"]):
            write(tmp_path / "part" / each["info"]["id"] / f"{number}.json", [part])
    assert (
        read(write(tmp_path / "session" / "p" / "ses_1.json", [SESSION]))[1] == exported(tmp_path, MESSAGES) == entries
    )


def test_version_2(tmp_path, database):
    database.executescript(
        """CREATE TABLE session_v2 (id, directory, time_created); INSERT INTO session_v2 VALUES ('ses_2', '/garden', 1);
        CREATE TABLE session_message (id, session_id, type, seq, data)"""
    )
    written = {"type": "tool", "name": "write", "id": "t1", "state": WRITE | {"content": [text("sown")]}}
    failed = {
        "type": "tool",
        "name": "bash",
        "id": "t2",
        "state": {"status": "error", "error": {"message": "no water"}},
    }
    reply = {"model": {"id": "test"}, "tokens": TOKENS, "content": [THINKING, text("Sowing."), written, failed]}
    rows = [("user", {"text": "sow"}), ("assistant", reply), ("assistant", {"content": [text("Done.")]}), ("idle", {})]
    for seq, (kind, data) in enumerate(rows):
        database.execute("INSERT INTO session_message VALUES (?, 'ses_2', ?, ?, ?)", (seq, kind, seq, json.dumps(data)))
    assert_story(read(tmp_path / "opencode.db")[1])


def test_a_database_in_use_gives_every_session_and_then_only_what_is_new(tmp_path, database):
    with memory_store() as store:

        def added():
            return [outcome.added for outcome in import_files(store, find_files(tmp_path), pytest.fail)]

        add(database, "ses_1", MESSAGES)
        assert (added(), added()) == ([6], [0])
        database.execute("UPDATE message SET data = json_set(data, '$.summary', json('{}'))")
        add(database, "ses_2", MESSAGES[:1], parent="ses_1")
        assert added() == [2]
        assert sessions.get(store, "ses_2").header["parentSessionId"] == "ses_1"


def test_a_compaction_keeps_its_tail(tmp_path):
    asked = message(4, "user", {"type": "compaction", "tail_start_id": "msg_3"})
    entries = exported(
        tmp_path, [*MESSAGES, asked, message(5, "assistant", text("so far"), summary=True, finish="stop")]
    )
    assert outline(entries) == [*STORY, "compaction so far"]
    assert entries[-2]["firstKeptEntryId"] == entries[4]["id"]


def test_a_damaged_row_is_named_and_a_damaged_database_refused(tmp_path, database):
    add(database, "ses_1", MESSAGES)
    database.execute("UPDATE part SET data = '{' WHERE data LIKE '%step-start%'")
    _, entries, [problem] = read(path := tmp_path / "opencode.db")
    assert outline(entries) == STORY and "msg_2: a row is not valid JSON" in problem
    database.close()
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(NotASession, match="Cannot read the database"):
        read(path)


def test_fuzzed_exports_give_a_sound_tree(tmp_path):
    chance, document, sound = random.Random(5), json.loads(json.dumps({"info": SESSION, "messages": MESSAGES})), 0
    for _ in range(200):
        with suppress(NotASession):
            entries = read(write(tmp_path / "s.json", mutated([document], chance)))[1]
            assert [entry["parentId"] for entry in entries[1:]] == [entry["id"] for entry in entries[:-1]]
            sound += 1
    assert sound > 100
