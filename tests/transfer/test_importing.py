import json
import os
import shutil
import sys
import tracemalloc

import pytest

from playfilo.history.context import context, live_path
from playfilo.store import graph, sessions
from playfilo.store.base import StoreSettings
from playfilo.store.fulltext import ahead
from playfilo.store.fulltext import index as fulltext
from playfilo.store.opening import memory_store
from playfilo.store.sqlite import SqliteStore
from playfilo.transfer import importing, ingest
from playfilo.transfer.importing import find_files, import_files
from tests.support.transcripts import claude_session, codex_session, pi_session, write


@pytest.fixture
def store():
    with memory_store() as opened:
        yield opened


def run(store, path, report=print):
    return list(import_files(store, find_files(path), report))


def states(outcomes):
    return {outcome.file.path.name: (outcome.state, outcome.added) for outcome in outcomes}


def shown(store, session_id):
    head = sessions.get(store, session_id).head
    return [message for _, message in context(live_path(graph.ancestors(store, head)))]


def test_one_bad_file_does_not_stop_the_others(store, tmp_path):
    write(tmp_path / "a.jsonl", ["not JSON"])
    write(tmp_path / "b.jsonl", [{"type": "summary"}])
    write(tmp_path / "c.jsonl", pi_session("empty", turns=()))
    write(tmp_path / "deep" / "D.JSONL", pi_session())
    write(tmp_path / "notes.txt", pi_session("other"))
    (tmp_path / "gone.jsonl").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert states(run(store, tmp_path)) == {
        "a.jsonl": ("failed", 0),
        "b.jsonl": ("skipped", 0),
        "c.jsonl": ("skipped", 0),
        "gone.jsonl": ("failed", 0),
        "D.JSONL": ("imported", 2),
    }
    assert states(run(store, tmp_path / "b.jsonl")) == {"b.jsonl": ("failed", 0)}


def test_an_unchanged_file_is_not_read_unless_it_is_named(store, tmp_path):
    path, problems = write(tmp_path / "s.jsonl", [*pi_session(), "damaged"]), []
    for target, times_read in ((tmp_path, 1), (tmp_path, 1), (path, 2)):
        run(store, target, problems.append)
        assert len(problems) == times_read
    write(path, pi_session(turns=("water the ferns", "and the moss")))
    assert states(run(store, tmp_path)) == {"s.jsonl": ("imported", 2)}


def test_only_the_first_bad_lines_of_a_file_are_named(store, tmp_path):
    path, problems = write(tmp_path / "s.jsonl", [*pi_session(), *["damaged"] * 25]), []
    assert run(store, path, problems.append)[0].bad_lines == 25
    assert problems[20:] == [f"{path}: and 5 more"]


@pytest.mark.parametrize("records", [claude_session(), codex_session()], ids=["claude-code", "codex"])
def test_importing_a_file_as_it_grows_ends_where_one_import_does(store, tmp_path, records):
    path, data = tmp_path / "s.jsonl", "".join(json.dumps(record) + "\n" for record in records)
    for length in [*range(0, len(data), 61), len(data)]:
        path.write_text(data[:length])
        [outcome] = run(store, tmp_path, lambda problem: None)
    with memory_store() as fresh:
        run(fresh, path)
        assert sessions.get(store, outcome.session).head == sessions.get(fresh, outcome.session).head
    assert len(shown(store, outcome.session)) >= 5


def test_an_interrupted_import_is_completed_by_the_next(store, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "_BATCH_ENTRIES", 4)
    records = pi_session(turns="abcde")
    write(tmp_path / "s.jsonl", [*records[:7], "damaged", *records[7:]])

    def interrupt(problem):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(store, tmp_path, interrupt)
    assert states(run(store, tmp_path)) == {"s.jsonl": ("imported", 6)}
    assert len(shown(store, "pi-1")) == 10


def test_what_follows_a_damaged_line_keeps_what_came_before(store, tmp_path):
    records = pi_session(turns=("one", "two"))
    run(store, write(tmp_path / "s.jsonl", [*records[:2], "damaged", *records[3:]]))
    assert [message.text for message in shown(store, "pi-1")] == ["one", "two", "Done: two"]


def test_memory_does_not_grow_with_the_number_of_files(tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_STAMPS_PER_WRITE", 10)

    def peak(files):
        folder = tmp_path / str(files)
        for number in range(files):
            write(folder / str(number % 10) / f"{number}.jsonl", pi_session(f"s{number}", turns=["x" * 20_000]))
        with SqliteStore(folder / "store.db", StoreSettings()) as store:
            store.query("PRAGMA synchronous = OFF")
            tracemalloc.start()
            assert sum(outcome.added for outcome in import_files(store, find_files(folder), print)) == 2 * files
            used = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return used

    assert peak(200) < 2 * peak(20)


@pytest.mark.parametrize("helper", ["works", "dies", "cannot start"])
def test_the_index_is_the_same_whatever_becomes_of_the_helper_process(store, tmp_path, monkeypatch, helper):
    monkeypatch.setattr(ahead, "WORTHWHILE", 5)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    if helper != "works":
        monkeypatch.setattr(sys, "executable", shutil.which("false") if helper == "dies" else str(tmp_path / "none"))
    done_here = []
    monkeypatch.setattr(ahead, "document_of", lambda node: done_here.append(node) or fulltext.document_of(node))
    for name in "ab":
        write(tmp_path / f"{name}.jsonl", pi_session(name, turns=[f"fern{name} número {n} \ud800" for n in range(50)]))
    run(store, tmp_path)
    assert fulltext.is_sound(store)
    assert len(done_here) == (4 if helper == "works" else 200)
