"""Importing again after an upgrade. The older reading is made by taking a mended part out of today's."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from playfilo.formats.readers import codex, qwen
from playfilo.formats.readers.codex import items, rollout
from playfilo.store import graph, sessions
from playfilo.store.commit import Change, commit
from playfilo.store.fulltext import index as fulltext
from playfilo.store.opening import memory_store
from playfilo.transfer import importing
from playfilo.transfer.path_copies import missing_records
from tests.formats.samples import QWEN
from tests.formats.test_codex import rollout as write_rollout
from tests.support import transcripts
from tests.support.transcripts import codex_call, codex_count, codex_header, codex_message, codex_turn, write

SEARCH = transcripts.codex("response_item", type="web_search_call", id="w", action={"query": "ferns"})
FAILURE = transcripts.codex(
    "response_item", type="function_call_output", call_id="t", output="Exit code: 1\nkey-0123456789abcdef"
)
FAILING = [codex_header(), *codex_turn("one"), codex_message("user", "two"), SEARCH, codex_call("t"), FAILURE]
FAILING += [codex_count(1, 7), *codex_turn("three")]


@pytest.fixture
def store():
    with memory_store() as opened:
        yield opened


def run(store, folder):
    return sum(each.added for each in importing.import_files(store, importing.find_files(folder), lambda _: None))


@contextmanager
def older_readers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(importing, "_REVISION", "")
        patch.setattr(qwen, "recognises", lambda *_: False)
        patch.setattr(items, "is_failure", lambda _: False)
        patch.setattr(rollout, "_HOSTED", ())
        patch.setattr(codex, "_find", lambda *_: None)
        yield


def contents(store):
    listed = {each.id: (each.head, each.origin, each.title) for each in sessions.recent(store, None)}
    return set(store.query("SELECT id FROM nodes")), listed


def write_failing(folder):
    write(folder / "r.jsonl", FAILING)


def write_fork_and_revert(folder):
    write_rollout(folder / "1-a.jsonl", "a", None, 0, *codex_turn("one"), *codex_turn("two"))
    later = [record | {"timestamp": "2026-03-02T10:00:00.000Z"} for record in codex_turn("three")]
    write_rollout(folder / "2-a_r.jsonl", "a", "a", 4, *later)
    write_rollout(folder / "3-b.jsonl", "b", "r", 8, *codex_turn("four"))


@pytest.mark.parametrize("make", [write_failing, write_fork_and_revert, lambda folder: write(folder / "q.jsonl", QWEN)])
def test_a_misread_session_ends_as_a_first_import_would(store, tmp_path, make):
    make(tmp_path)
    with older_readers():
        run(store, tmp_path)
    before = contents(store)
    assert run(store, tmp_path) and not run(store, tmp_path)
    with memory_store() as fresh:
        run(fresh, tmp_path)
        assert contents(store) == contents(fresh) != before
    assert fulltext.is_sound(store)


def test_a_file_that_was_moved_meanwhile_is_mended_too(store, tmp_path):
    write_failing(tmp_path)
    with older_readers():
        run(store, tmp_path)
    (tmp_path / "r.jsonl").rename(tmp_path / "archived.jsonl")
    run(store, tmp_path)
    with memory_store() as fresh:
        run(fresh, tmp_path)
        assert contents(store) == contents(fresh)


def test_a_session_that_was_read_rightly_does_not_change(store, tmp_path):
    write(tmp_path / "r.jsonl", transcripts.codex_session())
    with older_readers():
        run(store, tmp_path)
    before = contents(store)
    assert (run(store, tmp_path), contents(store)) == (0, before)


def test_a_session_that_went_on_from_it_keeps_its_path(store, tmp_path):
    write_failing(tmp_path)
    with older_readers():
        run(store, tmp_path)
    old = sessions.get(store, "codex-1")
    path = [node.id for node in graph.ancestors(store, old.head)]
    commit(store, Change(replace(old, id="ours"), None, tuple(missing_records(store, "ours", old.head))))
    run(store, tmp_path)
    assert [node.id for node in graph.ancestors(store, old.head)] == path
    assert sessions.get(store, "codex-1").head != old.head


def test_what_the_file_no_longer_has_is_kept(store, tmp_path):
    write_failing(tmp_path)
    with older_readers():
        run(store, tmp_path)
    write(tmp_path / "r.jsonl", FAILING[:-3])
    run(store, tmp_path)
    assert store.value(
        "SELECT 1 FROM nodes n JOIN blobs b ON instr(n.parts_list, b.hash) WHERE b.content = '\"did three\"'"
    )


def test_a_masked_key_does_not_come_back(store, tmp_path):
    write_failing(tmp_path)
    store.redactor.keys.add("key-0123456789abcdef")
    with older_readers():
        run(store, tmp_path)
    store.redactor.keys.clear()
    run(store, tmp_path)
    assert not store.value("SELECT 1 FROM blobs WHERE content LIKE '%key-0123%'")
