"""What a hit comes with, and which hits the model is spared."""

import pytest

from playfilo.history.clearing import clearable
from playfilo.history.context import Shown
from playfilo.memory.recall import recall
from playfilo.memory.search import search, search_beyond_context
from playfilo.memory.search.wording import describe_hits
from playfilo.store import graph
from tests.support.graphs import reply, result, stored, user


def calling(*calls, said=""):
    """Each call is a name and its arguments. Their ids are 0, 1, …"""
    entry = reply(said)
    entry["message"]["content"] += [
        {"type": "toolCall", "id": str(number), "name": name, "arguments": arguments}
        for number, (name, arguments) in enumerate(calls)
    ]
    return entry


def shell(command):
    return "bash", {"command": command}


def read_result(text):
    entry = result("0", text)
    entry["message"]["toolName"] = "read"
    return entry


def found(hits):
    return [hit.node.entry_id for hit in hits]


def test_a_call_comes_with_its_result_and_a_result_with_its_call(store):
    batch = calling(shell("make lint"), shell("pytest -k wombat"))
    entries = [user("go"), batch, result("0", "clean"), result("1", f"start {'.' * 900} 2 failed: quokka")]
    view, ids = stored(store, entries)
    text = describe_hits(view, "", search(view, "wombat"))
    assert f"← [{ids['e3'][:12]}] bash result: start" in text and "2 failed" in text and "clean" not in text
    assert "→ bash pytest -k wombat" in describe_hits(view, "", search(view, "quokka"))
    assert describe_hits(view, "", search(view, "wombat quokka")).count("2 failed") == 1
    whole = recall(view, ids["e1"])
    assert whole.index("pytest -k") < whole.index("clean") < whole.index("2 failed: quokka")


@pytest.mark.parametrize("query", ["wombat", "wombat burrow"])
def test_files_rank_below_what_was_said(store, query):
    text = "wombat burrow\n" * 5
    entries = [
        user("Mind that the wombat burrow floods. " + " ".join(f"filler{n}" for n in range(200))),
        *(calling(shell("make")), result("0", "error in wombat burrow")),
        *(calling(("read", {"path": "a"})), read_result(text)),
        *(calling(shell("ls"), shell("sed -n 1,9p a")), result("0", "a"), result("1", text)),
        calling(("write", {"path": "b", "content": text}), said="I will copy it."),
    ]
    order = found(search(stored(store, entries)[0], query))
    assert set(order[:2]) == {"e0", "e2"} and set(order[2:]) == {"e4", "e7", "e8"}


def test_the_model_is_spared_only_what_it_sees_whole(store):
    entries = [
        user("wombat, summarised"),
        user("wombat, kept"),
        *(reply("", "a"), result("a", "wombat, cleared"), reply("", "b"), result("b", "wombat, in view")),
        reply("wombat, on another branch"),
        {"type": "compaction", "summary": "Earlier.", "firstKeptEntryId": "e1", "parentId": "e5"},
        {"type": "context_edit", "targetId": "e3", "replacement": {"content": "[Cleared]"}},
    ]
    view, _ = stored(store, entries)
    hits, left_out = search_beyond_context(view, "wombat", limit=3, scope="project")
    assert (sorted(found(hits)), left_out) == (["e0", "e3", "e6"], 2)
    assert [hit.node.entry_id for hit in hits if hit.left] == ["e6"]
    assert len(search(view, "wombat")) == 5

    text = describe_hits(view, "", *search_beyond_context(view, '"wombat kept"', limit=3, scope="project"))
    assert "1 hit that you have in your context" in text and "Nothing was found" not in text
    assert search_beyond_context(view, '"kept wombat"', limit=3, scope="project") == ([], 0)


def test_a_cleared_result_comes_back_in_one_call_by_any_form_of_its_id(store):
    whole = "".join(f"{number:049d}\n" for number in range(1000)) + "[Lines 1 to 1000 of 5000.]"
    view, ids = stored(store, [user("go"), reply("", "a"), result("a", whole), reply("seen")])
    path = list(graph.ancestors(store, view.head))[::-1]
    (cleared,) = clearable([Shown(node, node.message) for node in path], keep_replies=0, keep_tokens=0)
    short_id = ids["e2"][:12]
    for name in (cleared.line, f"[node {short_id}, context 12%]", f"node {short_id}"):
        assert whole in recall(view, name)
