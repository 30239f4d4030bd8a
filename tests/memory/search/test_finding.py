from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playfilo.history.notes import JUMP_FIELD, OPENING, WARNING
from playfilo.memory.search import ranking, search
from playfilo.memory.search.snippets import LENGTH
from playfilo.memory.view import is_target
from tests.support.graphs import START, reply, result, stored, user


def found(view, query, **options):
    return [hit.node.entry_id for hit in search(view, query, **options)]


def calling(name, **arguments):
    call = {"type": "toolCall", "id": "c", "name": name, "arguments": arguments}
    return {"type": "message", "message": {"role": "assistant", "content": [call]}}


def answering(name, text):
    entry = result("c", text)
    entry["message"]["toolName"] = name
    return entry


def apart(texts):
    """Each is a root, so that none is another's neighbour."""
    return [user(text) | {"parentId": None} for text in texts]


FOUND_BY = {
    "call parseHttpHeader here": ["http header", "parse_http_header", "PARSEHTTPHEADER", '"http header"'],
    "def load_user_profile():": ["loadUserProfile", "user profile", "load_user_profile()", "profiles"],
    "new XMLSerializer(utf8Text)": ["xml serializer", "utf8", "xmlserializer"],
    "pushed to GitHub Actions": ["github", '"github actions"'],
    "mirrored on gitlab": ["GitLab", '"on GitLab"'],
    "see src/net/dial.go:42": ["src/net/dial.go", "dial.go", "dial.go:42", "./net/dial"],
    "ENOENT: no such file or directory": ['"no such file or directory"', "enoent:", "“such file”"],
    "the workers were retrying": ["worker retries", "the worker's retry"],
    "我们把数据库迁移到了新的服务器": ["数据库", "迁移", "库", '"新的服务器"', "什么时候迁移了数据库"],
    "ログインのエラーを修正しましたOAuth2で": ["エラー", "修正", "ｴﾗｰ", "oauth2", "「修正しました」"],
    "데이터베이스를 백업했습니다": ["백업", "데이터베이스"],
    "un cafe\u0301 à Zürich, Straße": ["café", "CAFE", "zurich", "STRASSE", '"café a zurich"'],
    "Ошибка подключения": ["ошибка"],
    "before\0nul and \ud83dlone": ["nul", "lone", "before\0nul", "\ud83dlone"],
    "\x1b[31mcrimson\x1b[0m \x1b[1;32mpassed": ["crimson", "passed"],
    "to be or not to be": ['"to be or not"', "to be or not to be"],
    "commit 5a22438f0c1d4e6b8a9c0d1e2f3a4b5c6d7e8f90": ["5a22438f0c1d4e6b8a9c0d1e2f3a4b5c6d7e8f90", "5a22438"],
}


def test_words_are_found_however_they_are_written(store):
    view, _ = stored(store, apart(FOUND_BY))
    firsts = {query: found(view, query)[:1] for queries in FOUND_BY.values() for query in queries}
    assert firsts == {query: [f"e{n}"] for n, queries in enumerate(FOUND_BY.values()) for query in queries}


def test_a_phrase_is_demanded_and_other_words_only_rank(store):
    view, _ = stored(store, apart(["the red fox", "fox red", "red\n  fox, quick", "quick"]))
    assert found(view, '"red fox" quick') == ["e2", "e0"]
    assert found(view, '"red fox" "the red"') == ["e0"]


def test_a_phrase_is_not_found_inside_other_words(store):
    view, _ = stored(store, apart(["bored foxglove; fox is red"]))
    assert found(view, '"red fox"') == []


def test_a_name_needs_all_its_parts(store):
    view, _ = stored(store, apart(["marker_alpha", "marker_beta", "alpha"]))
    assert found(view, "marker_alpha") == ["e0"]


def test_no_query_is_a_syntax_error(store):
    view, _ = stored(store, [user('a AND b NEAR(c) "d" e* f:g ^h (i) \\ j\'k')])
    operators = st.sampled_from(
        [*"\"'\\()*:^&|!<->_{}+ \0\ud800\u0301、ー\u0e31", "AND", "OR", "NOT", "NEAR", "a", "中"]
    )

    @given(st.text() | st.lists(operators).map("".join))
    def any_text(query):
        assert len(search(view, query)) <= 1

    any_text()
    assert found(view, "NEAR(c") == found(view, '"d') == ["e0"]
    assert found(view, "") == found(view, '"" ?') == []
    for long in (" ".join(f"w{n}" for n in range(9999)), "/".join(f"w{n}" for n in range(9999)), "aB" * 9999):
        assert found(view, long) == found(view, f'"{long[:1900]}"') == []


def test_every_kind_of_text_is_found_but_no_bookkeeping(store):
    thinking = {"type": "thinking", "thinking": "wombat", "thinkingSignature": "hidden"}
    shell = {"role": "bashExecution", "command": "ls", "output": "wombat"}
    view, _ = stored(
        store,
        [
            {"type": "message", "message": {"role": "assistant", "content": [thinking]}},
            calling("edit", edits=[{"newText": "one\nwombat"}]),
            result("c", "wombat"),
            {"type": "message", "message": shell},
            {"type": "compaction", "summary": "wombat", "firstKeptEntryId": "e3"},
            {"type": "message", "message": {"role": "assistant", "stopReason": "error", "errorMessage": "wombat"}},
            {"type": "session_info", "name": "wombat"},
            {"type": "message", "message": shell | {"excludeFromContext": True}},
            {"type": "message", "message": {"role": "user", "content": [{"type": "image", "data": "hidden"}]}},
            {"type": "custom", "customType": "hidden", "data": "wombat"},
        ],
    )
    assert sorted(found(view, "wombat")) == [f"e{n}" for n in range(7)]
    assert found(view, "hidden newText folded summary") == []


def test_memory_does_not_find_its_own_echo(store):
    note = user(f"{OPENING}use a quokka{WARNING}the user said: wombat") | {JUMP_FIELD: {}}
    echoes = [
        *(calling(name, query="wombat") for name in ("search", "mcp__playfilo__search", "tobe")),
        *(answering(name, "wombat") for name in ("search", "life", "recall", "trace")),
        calling("bash", command="playfilo search wombat | head"),
        answering("bash", "--- archive: hits for 'wombat'"),
    ]
    view, _ = stored(store, [user("wombat"), calling("web_search", query="wombat"), note, *echoes])
    assert sorted(found(view, "wombat")) == ["e0", "e1"]
    assert found(view, "quokka") == ["e2"]


def test_a_word_deep_in_a_huge_result_is_found_and_shown(store):
    lines = [f"line {n} of the log" for n in range(20_000)]
    lines[15_000] = "fatal: the flux\x1bcapacitor melted " + "A" * 100_000
    view, _ = stored(store, [result("c", "\n".join(lines))])
    for query in ("melting flux", '"capacitor melted"'):
        (hit,) = search(view, query)
        assert "fatal: the flux capacitor melted" in hit.snippet
        assert len(hit.snippet) <= LENGTH + 2


def test_a_result_with_more_terms_than_are_kept_is_found_by_its_first(store):
    view, _ = stored(store, [result("c", " ".join(f"{n:060}" for n in range(20_000)))])
    assert found(view, f"{15_000:060}") == ["e0"]


def test_a_hit_names_where_a_conversation_can_go_on(store):
    view, ids = stored(store, [user("go"), reply("wombat", "a", "b"), result("a", "one"), result("b", "two")])
    (hit,) = search(view, "wombat")
    assert (hit.node.id, hit.target, hit.session) == (ids["e1"], ids["e3"], "s")
    assert is_target(store, hit.target)


def test_filters(store):
    view, _ = stored(store, [user("wombat"), reply("wombat", "c"), result("c", "wombat")])
    stored(store, [user("a wombat") | {"id": "sibling"}], "t")
    stored(store, [user("the wombat") | {"id": "far"}], "u", "/elsewhere")

    def among(**options):
        return sorted(found(view, "wombat", **options))

    assert among(scope="session") == ["e0", "e1", "e2"]
    assert among() == ["e0", "e1", "e2", "sibling"]
    assert among(scope="all") == ["e0", "e1", "e2", "far", "sibling"]
    assert among(role="toolResult") == ["e2"]
    assert among(session="u") == ["far"]
    assert among(since=START + 1, until=START + 2) == ["e1"]
    assert len(among(limit=2)) == 2
    assert found(replace(view, session_id=None), "wombat", scope="session") == []
    assert found(replace(view, confined=True), "wombat", session="u") == []


def test_the_exact_words_beat_the_same_words_scattered(store):
    padding = " ".join(f"filler{n}" for n in range(300))
    view, _ = stored(store, apart([f"{padding} connection reset by peer", "peer: reset the connection", "reset"]))
    assert found(view, "connection reset by peer") == ["e0", "e1", "e2"]


def test_a_question_also_finds_the_answer_beside_it_but_behind_it(store):
    view, _ = stored(store, [user("Which port does staging use?"), reply("8443."), *apart(["lunch", "dinner"])])
    hits = search(view, "what is the port of staging?")
    assert [(hit.snippet, hit.direct) for hit in hits] == [("Which port does staging use?", True), ("8443.", False)]
    assert found(view, "staging port") == found(view, "what is the port of staging?", role="user") == ["e0"]


def test_a_match_nearby_lifts_a_hit(store):
    view, _ = stored(store, [user("about kafka"), reply("timeout raised"), *apart(["timeout lowered"])])
    assert found(view, "kafka timeout")[-1] == "e2"  # Among equals, the newest would be first.


class TestCommonWords:
    @pytest.fixture(autouse=True)
    def few_are_common(self, monkeypatch):
        monkeypatch.setattr(ranking, "COMMON", 20)
        monkeypatch.setattr(ranking, "RECENT", 10)

    def test_an_old_hit_with_a_selective_word_keeps_the_credit_for_its_common_ones(self, store):
        view, _ = stored(store, apart(["error in the wombat", "a wombat", *["an error"] * 60]))
        assert found(view, "wombat error")[:2] == ["e0", "e1"]
        assert found(view, '"error in the wombat"') == ["e0"]

    def test_an_old_hit_is_found_where_only_the_words_together_are_selective(self, store):
        view, _ = stored(store, apart(["file error", *["an error", "a file"] * 60]))
        assert found(view, "file error")[0] == "e0"

    def test_an_old_exact_hit_is_found_behind_any_number_of_shorter_ones(self, store, monkeypatch):
        monkeypatch.setattr(ranking, "COMMON", 500)
        exact = "wombat quokka " + " ".join(f"filler{n}" for n in range(300))
        view, _ = stored(store, apart([exact, *["quokka wombat"] * 200]))
        assert found(view, '"wombat quokka"') == ["e0"]
        assert found(view, "wombat quokka")[0] == "e0"

    def test_other_projects_do_not_crowd_out_this_one(self, store):
        view, _ = stored(store, [user("one error")])
        stored(store, apart(["an error"] * 60), "t", "/elsewhere")
        assert [hit.snippet for hit in search(view, "error")] == ["one error"]

    def test_with_no_selective_word_the_newest_are_ranked(self, store):
        view, _ = stored(store, apart(["error", *["yet another long error"] * 60]))
        assert found(view, "error", limit=3) == ["e60", "e59", "e58"]
