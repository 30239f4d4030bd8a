"""The child and the reader of carriers, with files and timings that a real Pi is hard to bring to."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from playfilo.config import load_config
from playfilo.formats.read import read_source
from playfilo.history.notes import JUMP_FIELD, OPENING
from playfilo.hosts.pi.capture import Capture
from playfilo.hosts.pi.keys import keys_in_reach
from playfilo.hosts.pi.messages import messages_for_pi
from playfilo.session.services import SessionServices
from playfilo.store import graph, sessions
from playfilo.store.opening import memory_store, open_store, store_for
from playfilo.transfer.export import jsonl
from playfilo.transfer.ingest import ingest
from playfilo.transfer.pi_jumps import CARRIER
from tests.hosts.pi.driving import all_nodes, lines_of
from tests.support.running import agent_on, playfilo

TIME = "2026-01-01T00:00:00.000Z"
HEADER = {"type": "session", "version": 3, "id": "s", "timestamp": TIME, "cwd": "/nowhere"}


def entry(entry_id, parent, role="user", **message):
    message = {"role": role, "content": entry_id} | message
    return {"type": "message", "id": entry_id, "parentId": parent, "timestamp": TIME, "message": message}


def note(parent):
    return entry("note", parent, content=f"{OPENING}Back.") | {JUMP_FIELD: {}}


def carrier(parent, entries, under=None):
    data = {"under": under, "entries": entries}
    return {"type": "custom", "customType": CARRIER, "data": data, "id": "jump", "parentId": parent, "timestamp": TIME}


def write(file, lines, **header):
    file.write_text("".join(json.dumps(line) + "\n" for line in [HEADER | header, *lines]))
    return file


def path_of(store, file):
    head = ingest(store, read_source(file, pytest.fail)).session.head
    return [node.message.text if node.message else node.kind for node in graph.ancestors(store, head)][::-1]


def capture_of(store, header, file):
    return Capture(
        SessionServices(load_config(), store, file.parent, str(file.parent), True, pytest.fail), header, str(file)
    )


def test_a_fork_that_lost_the_target_finds_it_in_the_graph_or_else_starts_anew(tmp_path):
    whole = write(tmp_path / "a.jsonl", [entry("root", None), entry("target", "root"), entry("left", "root")])
    with memory_store() as store, memory_store() as empty:
        path_of(store, whole)
        jump = carrier("left", [note("target")], sessions.node_id_of(store, "s", "target"))
        fork = write(
            tmp_path / "b.jsonl", [entry("root", None), entry("left", "root"), jump, entry("on", "jump")], id="f"
        )
        assert path_of(store, fork) == ["root", "target", f"{OPENING}Back.", "on"]
        assert [json.loads(line) for line in jsonl(store, sessions.get(store, "f"))] == lines_of(fork)
        assert path_of(empty, fork) == [f"{OPENING}Back.", "on"]


def test_pi_may_draw_an_id_that_a_carrier_holds(tmp_path):
    jump = carrier("left", [entry("twin", None, content="the copy"), note("twin")])
    lines = [entry("left", None), jump, entry("twin", "jump", content="Pi's"), entry("on", "twin")]
    with memory_store() as store:
        assert path_of(store, write(tmp_path / "a.jsonl", lines)) == ["the copy", f"{OPENING}Back.", "Pi's", "on"]
        assert ingest(store, read_source(tmp_path / "a.jsonl", pytest.fail)).added == 0


@pytest.mark.parametrize(
    "entries", [None, "text", [], [7], [{"id": "x"}], [note(None), note(None)], [entry("jump", None)]]
)
def test_a_damaged_carrier_is_an_ordinary_entry(tmp_path, entries):
    with memory_store() as store:
        file = write(tmp_path / "a.jsonl", [entry("left", None), carrier("left", entries)])
        assert path_of(store, file) == ["left", "custom"]


def test_an_import_that_overtakes_capture_makes_no_second_session(tmp_path):
    lines = [entry("a", None), entry("b", "a"), entry("c", "b"), entry("d", "c")]
    with memory_store() as store:
        capture = capture_of(store, HEADER, file := write(tmp_path / "a.jsonl", lines[:3]))
        for line, head in zip(lines, "accd", strict=True):
            capture.add(line)
            capture.commit()
            assert [session.head for session in sessions.recent(store, None)] == [capture.node_id(head)]
            path_of(store, file)


def test_a_failing_store_has_a_stand_in_that_knows_the_jump(tmp_path, home):
    home.mkdir()
    (file := home / "playfilo.db").write_text("not a database" * 100)
    warnings = []
    with store_for(load_config()) as store:
        capture = Capture(SessionServices(load_config(), store, tmp_path, "", True, warnings.append), HEADER, None)
        for line in [entry("a", None), entry("left", "a"), carrier("left", [note("a")])]:
            capture.add(line)
            capture.commit(insist=True)
        assert [node.entry_id for node in capture.loaded().path] == ["a", "note"] and len(warnings) == 1
        file.write_bytes(b"")
        capture.require_store()
    assert [node.entry_id for node in all_nodes()] == ["a", "left", "note"]


def test_a_forgotten_session_goes_on_unrecorded(tmp_path, project):
    playfilo("import", file := write(tmp_path / "a.jsonl", [entry("a", None)]))
    playfilo("forget", "--session", "s", "--yes")
    warnings = []
    with open_store(load_config()) as store:
        capture = Capture(SessionServices(load_config(), store, tmp_path, "", True, warnings.append), HEADER, str(file))
        for line in [entry("a", None), entry("b", "a")]:
            capture.add(line)
            capture.commit(insist=True)
        assert [node.entry_id for node in capture.loaded().path] == ["a", "b"]
        capture.close()
    assert len(warnings) == 1 and "is not recorded" in warnings[0] and not all_nodes()


async def test_importing_a_longer_copy_of_our_file_brings_that_file_up_to_date(server, project):
    async with agent_on(server, session=(file := project / "ours.jsonl")) as agent:
        await agent.prompt("Ours.")
    longer = file.read_text() + json.dumps(more := entry("more", lines_of(file)[-1]["id"])) + "\n"
    (copy := project / "copy.jsonl").write_text(longer)
    with open_store(load_config()) as store:
        path_of(store, copy)
    async with agent_on(server, session=file) as agent:
        await agent.prompt("Again.")
    assert more in lines_of(file)


def test_entries_that_lack_usage_content_provider_or_model_go_back_whole_and_uncounted(tmp_path):
    bare = entry("b", "a", "assistant", content=None)
    counted = entry("c", "b", "assistant", usage={"input": 90_000}, content=[{"type": "thinking", "thinking": "Hm"}])
    with memory_store() as store:
        capture = capture_of(store, HEADER, write(tmp_path / "a.jsonl", [entry("a", None), bare, counted]))
        capture.close()
        _, first, second = messages_for_pi(capture.loaded().path, capture.lines)
    assert first["content"] == [] and second["content"] == counted["message"]["content"]
    assert first["usage"]["input"] == second["usage"]["input"] == 0


async def test_a_jump_that_pi_made_in_a_file_of_ours_is_still_there_for_our_agent(server, project):
    async with agent_on(server, session=(file := project / "ours.jsonl")) as agent:
        await agent.prompt("Ours.")
    header, *lines = lines_of(file)
    with file.open("a") as stream:
        print(json.dumps(jump := carrier(lines[-1]["id"], [note(lines[-2]["id"])])), file=stream)
    with open_store(load_config()) as store:
        capture_of(store, header, file).close()
    async with agent_on(server, session=file) as agent:
        await agent.prompt("Again.")
    assert server.requests[-1].text == f"Ours.\n\n{OPENING}Back.\n\nAgain." and jump in lines_of(file)


def test_keys_are_found_where_pi_keeps_them():
    (folder := Path.home() / ".pi" / "agent").mkdir(parents=True)
    accounts = {"a": {"key": "stored-key"}, "b": {"access": "token", "refresh": "again"}, "c": {"key": "!pass show"}}
    (folder / "auth.json").write_text(json.dumps(accounts))
    (folder / "models.json").write_text(
        json.dumps({"providers": {"d": {"apiKey": "$NAMED"}, "e": {"apiKey": "UNSET"}}})
    )
    found = keys_in_reach(load_config(environ={"NAMED": "named-key", "ACME_API_KEY": "acme-key", "EDITOR": "vi"}))
    assert set(found) - {""} == {"stored-key", "token", "again", "named-key", "acme-key"}


def test_the_child_stays_light_and_outlives_what_it_cannot_take(project):
    opening = {"header": HEADER, "cwd": str(project), "edition": "older", "file": str(project / "none.jsonl")}
    deep = entry("deep", "a", content=json.loads("[" * 300 + "]" * 300))
    messages = [
        {"event": "open", "arguments": opening},
        *({"event": "entry", "entry": e} for e in (entry("a", None), deep)),
    ]
    messages += [{"id": 1, "event": "tool", "arguments": {"name": "search", "arguments": {"query": "a"}}}]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "playfilo.hosts.pi"],
        input="".join(json.dumps(message) + "\n" for message in messages) + '{"event": "cut sh',
        capture_output=True,
        text=True,
        check=True,
    )
    outdated, nested, answer = filter(None, map(json.loads, done.stdout.splitlines()))
    assert "playfilo install pi" in outdated["warning"] and "nested deeper" in nested["warning"]
    assert "end of archive" in answer["result"]["text"] and [node.entry_id for node in all_nodes()] == ["a"]
    assert not any(name in done.stderr for name in ("pydantic", "openai", "anthropic", "jsonschema", "rich"))
