import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playfilo.config import load_config
from playfilo.errors import PlayfiloError
from playfilo.history.canonical import digest
from playfilo.history.nodes import hash_node, make_node
from playfilo.memory.view import resolve, shell_view
from playfilo.store import graph, sessions
from playfilo.store.commit import Change, advanced, commit
from playfilo.store.opening import memory_store, open_store
from playfilo.store.sessions import Record, SessionInfo
from tests.support.graphs import linked, original_home, sql, stored, user
from tests.support.needs import DATA
from tests.support.running import configure

EXPECTED = json.loads((DATA / "v4" / "expected.json").read_text("utf-8"))
V4_TABLES = ("blobs", "nodes", "refs", "action_log")


def v4_contents(home):
    schema = sql(home, f"SELECT sql FROM sqlite_master WHERE tbl_name IN {V4_TABLES} ORDER BY name")
    return schema, [sql(home, f"SELECT rowid, * FROM {table}") for table in V4_TABLES]


def test_the_originals_store_opens_in_place_and_every_id_rehashes(home):
    original_home(home)
    before = v4_contents(home)
    with open_store(load_config()) as store:
        for leaf, path in EXPECTED["leaves"].items():
            nodes = list(graph.ancestors(store, leaf))[::-1]
            texts = [
                node.message.text[:40] if node.kind in ("user", "assistant", "toolResult") else "" for node in nodes
            ]
            assert [[node.id, node.role, text] for node, text in zip(nodes, texts, strict=True)] == path
        assert shell_view(store, "/anywhere", confined=True).head == EXPECTED["refs"]["PI_HEAD"]
    assert v4_contents(home) == before
    for blob_id, kind, content in sql(home, "SELECT hash, type, content FROM blobs"):
        assert digest({"type": kind, "content": json.loads(content)}) == blob_id
    rows = sql(home, "SELECT id, parent_id, role, parts_list, timestamp, external_id, system_prompt_hash FROM nodes")
    assert len(rows) == 51
    for node_id, parent_id, role, parts, *rest in rows:
        assert hash_node(parent_id, role, json.loads(parts), *rest) == node_id


def test_a_new_store_has_the_originals_tables_and_is_private(home, tmp_path):
    open_store(load_config(), create=True).close()
    original_home(tmp_path)
    assert v4_contents(home)[0] == v4_contents(tmp_path)[0]
    assert (home.stat().st_mode & 0o777, (home / "playfilo.db").stat().st_mode & 0o777) == (0o700, 0o600)


def test_a_v3_store_gains_its_column_after_a_backup(home):
    original_home(home)
    sql(home, "DROP INDEX idx_nodes_external_id")
    sql(home, "ALTER TABLE nodes DROP COLUMN external_id")
    with open_store(load_config()) as store:
        assert resolve(shell_view(store, "/p"), "HEAD").message.text == "Herb plan is complete. ✅"
    (backup,) = (home / "playfilo.db-backups").iterdir()
    with closing(sqlite3.connect(backup)) as copy:
        assert [len(row) for row in copy.execute("SELECT * FROM nodes")] == [8] * 51


def test_rows_that_the_original_writes_later_are_indexed(home):
    original_home(home)
    with open_store(load_config()) as store:
        head = EXPECTED["refs"]["PI_HEAD"]
        sql(
            home,
            "INSERT INTO nodes (id, parent_id, role, parts_list, timestamp) VALUES ('abc', ?, 'user', '[]', 1)",
            head,
        )
        commit(store, Change(SessionInfo("ours", "/p"), None))
        assert graph.place(store, "abc").depth == graph.place(store, head).depth + 1


def test_a_newer_format_and_a_foreign_database_are_refused_untouched(home, tmp_path):
    open_store(load_config(), create=True).close()
    sql(home, "UPDATE pf_meta SET value = '3' WHERE name = 'format'")
    with pytest.raises(PlayfiloError, match=r"format 3.*Upgrade"):
        open_store(load_config())
    sql(tmp_path, "CREATE TABLE customers (name)")
    before = (tmp_path / "playfilo.db").read_bytes()
    with pytest.raises(PlayfiloError, match="another program's database"):
        open_store(load_config(), str(tmp_path / "playfilo.db"))
    assert (tmp_path / "playfilo.db").read_bytes() == before


def test_a_home_on_a_network_file_system_can_do_without_wal(home):
    configure(home, '[store]\njournal_mode = "DELETE"\nhead_ref = "MINE"')
    with open_store(load_config(), create=True) as store:
        view, _ = stored(store, [user("hello")])
        commit(store, Change(sessions.get(store, "s"), view.head))
        assert not (home / "playfilo.db-wal").exists()
    assert sql(home, "SELECT * FROM refs") == [("MINE", view.head)]


def test_a_lost_race_diverges():
    store = memory_store()
    view, _ = stored(store, [user("root")])
    session, root = sessions.get(store, "s"), graph.node(store, view.head)
    records = [Record(make_node(next(linked([user(name)], name)), root)) for name in ("first", "second")]
    for record in records:
        commit(store, Change(advanced(session, [record], 1), root.id, (record,)))
    assert sessions.get(store, "s").head == records[1].node.id
    assert {found.head for found in sessions.recent(store, None)} == {record.node.id for record in records}
    commit(store, Change(replace(session, head=records[1].node.id), root.id, (records[1],)))
    assert len(sessions.recent(store, None)) == 2


@given(st.lists(st.integers(-1, 30), min_size=1, max_size=40), st.randoms())
def test_the_index_of_paths_agrees_with_the_parents(steps_back, random):
    parents = [
        f"e{max(index - 1 - back % 4, 0)}" if index and back >= 0 else None for index, back in enumerate(steps_back)
    ]
    store = memory_store()
    entries = [user(str(index)) | {"parentId": parent} for index, parent in enumerate(parents)]
    stored(store, entries[: len(entries) // 2])
    _, ids = stored(store, entries)

    def path(entry_id):
        return [ids[entry_id], *path(parents[int(entry_id[1:])])] if entry_id else []

    for one in ids:
        other, place = random.choice(list(ids)), graph.place(store, ids[one])
        assert [node.id for node in graph.ancestors(store, ids[one])] == path(one)
        assert (
            graph.shared_depth(store, place, graph.place(store, ids[other])) == len({*path(one)} & {*path(other)}) - 1
        )
        assert graph.subtree(store, place)[0] == sum(ids[one] in path(each) for each in ids)
