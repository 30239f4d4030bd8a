import pytest

from playfilo.config import load_config
from playfilo.memory.search import search
from playfilo.memory.view import shell_view
from playfilo.store import graph
from playfilo.store.fulltext import index
from playfilo.store.opening import open_store
from tests.support.graphs import original_home, reply, sql, stored, user

TEXTS = ["the key is zqxjkvbwp", "数据库 parseHttpHeader \0 \ud800 Ǆ ẞ İ ½ ﷺ", "", "the end"]


@pytest.fixture
def filled(store):
    view, ids = stored(store, [user(text) for text in TEXTS])
    return view, graph.nodes(store, [ids[f"e{n}"] for n in range(len(TEXTS))])


def test_a_node_that_the_index_lacks_is_noticed_and_a_rebuild_brings_it_back(store, filled):
    view, nodes = filled
    assert index.is_sound(store)
    with store.transaction():
        index.remove(store, nodes[:1])
    assert not index.is_sound(store)
    assert search(view, "zqxjkvbwp") == []
    with store.transaction():
        index.rebuild(store)
    assert index.is_sound(store)
    assert [hit.node for hit in search(view, "zqxjkvbwp")] == nodes[:1]


def test_terms_under_the_wrong_node_are_noticed(store, filled):
    _, (first, *_, last) = filled
    with store.transaction():
        index.remove(store, [first, last])
        index.add(store, [first, last], {first.id: graph.place(store, last.id), last.id: graph.place(store, first.id)})
    assert not index.is_sound(store)


def test_terms_that_no_node_has_any_more_are_noticed(store, filled):
    store.query("UPDATE blobs SET content = '\"the key is\"' WHERE hash = ?", filled[1][0].blobs[0].id)
    assert not index.is_sound(store)


def test_a_node_can_be_indexed_again(store, filled):
    view, (node, *_) = filled
    with store.transaction():
        index.remove(store, [node])
        store.query("UPDATE blobs SET content = '\"the key is gone\"' WHERE hash = ?", node.blobs[0].id)
        index.add(store, graph.nodes(store, [node.id]), graph.places(store, [node.id]))
        index.compact(store)
    assert index.is_sound(store)
    assert (len(search(view, "zqxjkvbwp")), len(search(view, "gone"))) == (0, 1)


@pytest.mark.parametrize("rebuild", [False, True])
def test_no_byte_of_a_removed_term_stays_in_the_file(home, rebuild):
    with open_store(load_config(), create=True) as store:
        _, ids = stored(store, [user("ZQXJKVBWP")])
        for number in range(20):
            stored(store, [reply(f"segment {number}")], f"s{number}")
        store.query("PRAGMA wal_checkpoint(TRUNCATE)")
        assert b"qxjkvbwp" in (home / "playfilo.db").read_bytes()
        with store.transaction():
            node = graph.node(store, ids["e0"])
            store.query("UPDATE blobs SET content = '\"\"' WHERE hash = ?", node.blobs[0].id)
            if rebuild:
                index.rebuild(store)
            else:
                index.remove(store, [node])
                index.compact(store)
        store.query("VACUUM")
    assert b"qxjkvbwp" not in (home / "playfilo.db").read_bytes()


def test_what_the_first_playfilo_wrote_is_found_also_what_it_writes_later(home):
    original_home(home)
    with open_store(load_config()) as store:
        assert index.is_sound(store)
    ((parent,),) = sql(home, "SELECT node_id FROM refs")
    sql(home, "INSERT INTO blobs VALUES ('b', 'text', '\"a late wombat\"', NULL)")
    sql(
        home,
        "INSERT INTO nodes (id, parent_id, role, parts_list, timestamp) VALUES ('n', ?, 'user', '[\"b\"]', 1)",
        parent,
    )
    with open_store(load_config()) as store:
        (hit,) = search(shell_view(store, "/any", confined=True), "wombat")
        assert (hit.node.id, hit.session, hit.snippet) == ("n", None, "a late wombat")
        assert index.is_sound(store)
