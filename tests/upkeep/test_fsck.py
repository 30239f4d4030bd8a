import asyncio
import shutil

import pytest

from playfilo.config import load_config
from playfilo.errors import PlayfiloError
from playfilo.formats.read import read_source
from playfilo.memory.search import search
from playfilo.memory.view import shell_view
from playfilo.store import graph, sessions
from playfilo.store.opening import open_store
from playfilo.transfer.ingest import ingest
from tests.support.fake_server import Reply, call
from tests.support.graphs import linked, original_home, pi_file, reply, result, sql, user
from tests.support.running import agent_on, playfilo
from tests.support.whole import problems

ENTRIES = [
    user("plant the beans"),
    reply("which kind?", "call"),
    result("call", "runner beans"),
    reply("planted"),
    user("no, peas") | {"parentId": "e0"},
    {"type": "label", "targetId": "e3", "label": "beans"},
    reply("peas it is"),
]

DAMAGE = {
    "changed blob": (
        "UPDATE blobs SET content = '\"stolen\"' WHERE content = '\"planted\"'",
        "does not match its hash",
    ),
    "blob that is no JSON": ("UPDATE blobs SET content = '{{' WHERE type = 'tool_result'", "(tool_result) does not"),
    "lost blob": ("DELETE FROM blobs WHERE content = '\"planted\"'", "is missing: it is part of node {e3:.12}"),
    "changed node": ("UPDATE nodes SET timestamp = 1 WHERE id = '{e2}'", "node {e2:.12} does not match"),
    "unreadable parts": ("UPDATE nodes SET parts_list = 'x' WHERE id = '{e2}'", "node {e2:.12} does not match"),
    "lost parents": ("DELETE FROM nodes WHERE id IN ('{e1}', '{e2}')", "node {e2:.12} is missing: it is the parent"),
    "lost head": ("DELETE FROM nodes WHERE id = '{e6}'", "has its head at node {e6:.12}, which is missing"),
    "wrong head": ("UPDATE pf_sessions SET head = 'nowhere'", "has its head at node nowhere"),
    "wrong ref": ("INSERT INTO refs VALUES ('PI_HEAD', 'nowhere')", "PI_HEAD points to node nowhere"),
    "lost place": ("DELETE FROM pf_nodes WHERE id = '{e1}'", "node {e1:.12} is not in the index"),
    "wrong depth": ("UPDATE pf_nodes SET depth = 9 WHERE id = '{e2}'", "node {e2:.12} has the wrong place"),
    "lost branch": ("DELETE FROM pf_lines", "node {e4:.12} has the wrong place"),
    "lost entry": ("DELETE FROM pf_entries WHERE entry_id = 'e1'", "has no entry for node {e1:.12}"),
    "swapped entry": ("UPDATE pf_entries SET node = 1 WHERE entry_id = 'e3'", "an entry without its node: e3"),
}


@pytest.fixture
def garden(store, tmp_path):
    ingest(store, read_source(pi_file(tmp_path / "garden.jsonl", ENTRIES), print))
    return sessions.node_ids(store, "from-pi")


def everything(store):
    paths = {
        record.entry_id: [node.id for node in graph.ancestors(store, record.node.id)]
        for record in sessions.records(store, "from-pi")
    }
    lines = [record.line for record in sessions.records(store, "from-pi")]
    hits = [hit.node.id for hit in search(shell_view(store, "/"), "planted", scope="all")]
    return paths, lines, hits, sessions.labels(store, "from-pi"), sessions.get(store, "from-pi").head


def test_each_kind_of_damage_is_named_and_mended_from_the_file(store, garden, run):
    assert run("fsck") == "The store is whole: 7 nodes, 15 blobs, 1 session.\n"
    before = everything(store)
    assert before[1] == list(linked(ENTRIES))
    for name, (statement, sentence) in DAMAGE.items():
        store.query(statement.format(**garden))
        assert sentence.format(**garden) in run("fsck", code=1), name
        assert "Backed up" in run("fsck", "--repair"), name
        assert everything(store) == before, name


def test_a_stale_search_index_is_found_and_rebuilt(store, garden, run):
    before = everything(store)
    sqlite = store.dialect == "sqlite"
    store.query("INSERT INTO pf_terms (pf_terms) VALUES ('delete-all')" if sqlite else "TRUNCATE pf_terms")
    assert "search index" in run("fsck", code=1)
    run("fsck", "--repair")
    assert everything(store) == before


def test_what_no_file_holds_stays_reported_and_the_rest_readable(store, garden, run, tmp_path):
    (tmp_path / "garden.jsonl").unlink()
    store.query("DELETE FROM nodes WHERE id = ?", garden["e2"])
    assert "1 problem cannot be mended" in run("fsck", "--repair", code=1)
    assert [node.entry_id for node in graph.ancestors(store, garden["e3"])] == ["e3", "e1", "e0"]
    with pytest.raises(PlayfiloError, match="fsck --repair"):
        run("gc")


def test_a_byte_that_is_no_utf8_is_named(home, tmp_path, run):
    playfilo("import", pi_file(tmp_path / "garden.jsonl", ENTRIES))
    sql(home, "UPDATE blobs SET content = CAST(x'22ff22' AS TEXT) WHERE content = '\"planted\"'")
    assert "(text) does not match its hash" in playfilo("fsck", code=1).stdout
    run("fsck", "--repair")


def test_the_first_playfilos_store_is_whole_and_can_be_mended(home, run):
    files = original_home(home)
    assert "The store is whole" in run("fsck")
    with open_store(load_config()) as store:
        ingest(store, read_source(files[0], print))
    rows = sql(home, "SELECT * FROM nodes"), sql(home, "SELECT * FROM blobs ORDER BY hash")
    sql(home, "UPDATE blobs SET content = '\"x\"' WHERE content = '\"The first plan was fine.\"'")
    sql(home, "DELETE FROM pf_nodes WHERE seq % 3 = 1")
    run("fsck", code=1)
    run("fsck", "--repair")
    run("gc")
    assert (sql(home, "SELECT * FROM nodes"), sql(home, "SELECT * FROM blobs ORDER BY hash")) == rows


@pytest.mark.parametrize("start", [0, 100, 4096 * 6])
@pytest.mark.parametrize("arguments", [(), ("--repair",)])
def test_a_corrupt_file_is_explained_and_left_as_it_is(home, run, start, arguments):
    original_home(home)
    run("fsck")
    file = home / "playfilo.db"
    data = bytearray(file.read_bytes())
    data[start : start + 9000] = b"\x5a" * 9000
    file.write_bytes(data)
    try:
        said = run("fsck", *arguments, code=1)
    except PlayfiloError as error:
        said = str(error)
        assert "Move it aside" in said and "2 session files" in said and "before-format-2.db" in said
    assert "damaged" in said or "cannot be repaired" in said
    assert file.read_bytes() == data


def test_a_lost_store_comes_back_from_our_files_with_the_same_ids(home, project, server, run):
    async def talk():
        server.script(Reply(calls=[call("write", path="plan.txt", content="beans")]), "Written.", "Peas.")
        async with agent_on(server) as agent:
            await agent.prompt("plan")
        async with agent_on(server, from_node=agent.head) as fork:
            await fork.prompt("and then?")

    asyncio.run(talk())
    ids = sql(home, "SELECT id FROM nodes ORDER BY id")
    shutil.rmtree(home / "snapshots")
    assert "is missing" in run("fsck", code=1)
    assert "Gave up" in run("fsck", "--repair")
    (home / "playfilo.db").unlink()
    assert "lacks 2 sessions" in run("fsck")
    assert not (home / "playfilo.db").exists()
    run("fsck", "--repair")
    assert sql(home, "SELECT id FROM nodes ORDER BY id") == ids
    assert problems() == []


def test_a_mistyped_store_is_not_created(tmp_path, run):
    for command in (["fsck"], ["gc"], ["forget", "--text", "--yes"]):
        with pytest.raises(PlayfiloError, match="no store at"):
            run(*command, "--store", tmp_path / "typo.db", stdin="long enough")
    assert not list(tmp_path.iterdir())
