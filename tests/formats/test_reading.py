"""What holds for every reader of JSON lines."""

import json
import os
import random
import sys
import tracemalloc
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from playfilo.formats.parsing import lines as lines_module
from playfilo.formats.programs import usual_places
from playfilo.formats.source import NotASession
from playfilo.history.context import context, live_path
from playfilo.history.entries import epoch_ms
from playfilo.history.repair import Audience, repair
from playfilo.store import graph
from playfilo.store.opening import memory_store
from playfilo.transfer import export
from playfilo.transfer.ingest import ingest
from tests.formats import samples
from tests.support import fuzzing
from tests.support.fuzzing import FORMAT_1, mutated, slots
from tests.support.needs import public_data
from tests.support.transcripts import branch, codex_header, codex_session, codex_turn, outline, pi_session, read, write

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SAMPLES = fuzzing.SAMPLES | {"qwen": samples.QWEN, "copilot": samples.COPILOT, "gemini": samples.GEMINI}
SAMPLES |= {"openclaw": samples.OPENCLAW}
each_sample = pytest.mark.parametrize("records", SAMPLES.values(), ids=SAMPLES)


def strings(value):
    return {holder[key] for holder, key in slots(value) if isinstance(holder[key], str)}


def settled(entries):
    """What came before the last reply, which alone may still grow."""
    replies = [at for at, entry in enumerate(entries) if entry.get("message", {}).get("role") == "assistant"]
    return entries[: replies[-1]] if replies else entries


def assert_growth_changes_no_entry(path, lines):
    """An id keeps its meaning, and a settled entry keeps its id, or each import would store it anew."""
    meanings, before = {}, None
    for length in range(1, len(lines) + 1):
        try:
            entries = read(write(path, lines[:length]))[1]
        except NotASession:
            assert before is None, f"Line {length} made it no session."
            continue
        assert [meanings.setdefault(entry["id"], entry) for entry in entries] == entries, length
        kept = settled(before or [])
        assert entries[: len(kept)] == kept, length
        before = entries
    assert before


@each_sample
def test_a_bom_crlf_and_blank_lines_change_nothing(tmp_path, records):
    clean, entries, _ = read(write(tmp_path / "s.jsonl", records))
    clean.path.write_bytes(b"\xef\xbb\xbf\r\n" + clean.path.read_bytes().replace(b"\n", b"\r\n \r\n").rstrip())
    saved, *rest = read(clean.path)
    assert (saved.header, rest) == (clean.header, [entries, []])


@each_sample
def test_an_id_means_the_same_entry_as_the_file_grows(tmp_path, records):
    assert_growth_changes_no_entry(tmp_path / "s.jsonl", records)


@each_sample
def test_a_cut_off_line_is_named(tmp_path, records):
    path = write(tmp_path / "s.jsonl", records)
    entries = read(path)[1]
    path.write_bytes(path.read_bytes() + b'\n{"type": "mess')
    assert read(path)[1:] == (entries, [f"{path}:{len(records) + 2}: the line is not valid JSON, and may be cut off"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"[1]", "not a JSON object"),
        (b'{"a": "\xff"}', "not UTF-8"),
        (b"\0" * 100, "not valid JSON"),
        (b'{"a":' * 201 + b"1" + b"}" * 201, "limit of 200 levels"),
        (b"[" * 1_000_000, "limit of 200 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_passed_over(tmp_path, line, cause):
    lines = [json.dumps(record).encode() for record in FORMAT_1]
    path = tmp_path / "s.jsonl"
    path.write_bytes(b"\n".join([*lines[:2], line, *lines[2:]]))
    _, entries, [problem] = read(path)
    assert entries == read(write(tmp_path / "clean.jsonl", FORMAT_1))[1]
    assert problem.startswith(f"{path}:3: ") and cause in problem


def test_a_line_past_the_limit_is_not_read_into_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(lines_module, "MAX_LINE_BYTES", 2**20)
    path = write(tmp_path / "s.jsonl", [*FORMAT_1[:2], "x" * 30 * 2**20, *FORMAT_1[2:]])
    tracemalloc.start()
    _, entries, problems = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(entries), problems) == (4, [f"{path}:3: the line is longer than the limit of 1 MiB"])
    assert peak < 8 * 2**20


def test_a_compressed_rollout_reads_like_the_plain_one(tmp_path):
    plain, packed = write(tmp_path / "r.jsonl", codex_session()), tmp_path / "r.jsonl.zst"
    packed.write_bytes(zstd.compress(plain.read_bytes()))
    assert read(packed)[1:] == read(plain)[1:]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_bytes(zstd.compress(b"{}\n" * 1000)[:-4]), "Cannot unpack"),
        (lambda path: path.write_bytes(zstd.compress(b"x" * 2**24) * 40), "more than 1,000 times its size"),
        (lambda path: None, "No such file"),
        (Path.mkdir, "Is a directory"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_text("\n \n"), "is empty"),
        (lambda path: write(path, [{"type": "order", "id": 1}]), "holds no session of a program that"),
        (lambda path: path.write_text(json.dumps(pi_session()[0]), "utf-16"), ":1: the line is not UTF-8"),
    ],
)
def test_what_is_no_session_is_refused_with_the_cause(tmp_path, make, cause):
    make(tmp_path / "s.jsonl")
    with pytest.raises(NotASession, match=cause):
        read(tmp_path / "s.jsonl")


def fuzzed_files(records, path):
    """The lines and the reading of each mutation that still counts as a session."""
    chance, sessions = random.Random(5), 0
    rounds = int(os.environ.get("PLAYFILO_TEST_FUZZ_ROUNDS", "60"))
    for _ in range(rounds):
        lines = mutated(records, chance)
        with suppress(NotASession):
            yield lines, *read(write(path, lines))[:2]
            sessions += 1
    assert sessions > rounds / 2


@pytest.mark.parametrize("tool", ["claude-code", "codex", "qwen", "copilot"])
def test_fuzzed_files_give_a_sound_tree(tmp_path, tool):
    for number, (lines, _, entries) in enumerate(fuzzed_files(SAMPLES[tool], tmp_path / "s.jsonl")):
        known = {None}
        for entry in entries:
            assert entry["parentId"] in known and entry["id"] not in known
            known.add(entry["id"])
        if number % 4 == 0:
            assert_growth_changes_no_entry(tmp_path / "s.jsonl", lines)


@each_sample
def test_fuzzed_files_can_be_stored_exported_and_sent(tmp_path, records):
    for _, source, entries in fuzzed_files(records, tmp_path / "s.jsonl"):
        for entry in (source.header, *entries):
            assert isinstance(entry["type"], str) and isinstance(entry["id"], str)
            assert epoch_ms(entry["timestamp"]) is not None
        with memory_store() as store:
            session = ingest(store, replace(source, entries=iter(entries))).session
            assert ingest(store, replace(source, entries=iter(entries))).added == 0
            assert "".join([*export.jsonl(store, session), *export.markdown(store, session)]).encode()
            shown = context(live_path(graph.ancestors(store, session.head)))
            assert repair([message for _, message in shown], Audience("p", "api", "m", "", ""))[0]


@pytest.mark.parametrize("tool", ["claude-code", "codex"])
def test_real_files_lose_no_text_and_no_result(tool):
    paths = list((public_data() / tool).rglob("*.jsonl"))
    assert paths
    for path in paths:
        records = [json.loads(line) for line in path.read_bytes().splitlines()]
        _, entries, problems = read(path)
        kept = strings(entries)
        lost = [text for text in strings(records) - kept if not text.startswith("{")]  # Arguments are parsed.
        assert (lost, problems) == ([], [])
        kinds = [holder[key] for holder, key in slots(records) if key == "type" and isinstance(holder[key], str)]
        results = [kind for kind in kinds if kind in ("tool_result", "tool_search_output") or "_call_output" in kind]
        roles = [entry["message"]["role"] for entry in branch(entries) if entry["type"] == "message"]
        hosted = [kind for kind in kinds if kind in ("web_search_call", "image_generation_call")]
        assert roles.count("toolResult") == len(results) + len(hosted)


@each_sample
def test_two_records_on_one_line_are_both_read(tmp_path, records):
    lines = [json.dumps(record) for record in records]
    expected = outline(read(write(tmp_path / "s.jsonl", lines))[1])
    for at in range(len(lines) - 1):
        _, entries, problems = read(
            write(tmp_path / "s.jsonl", [*lines[:at], "".join(lines[at : at + 2]), *lines[at + 2 :]])
        )
        assert (outline(entries), problems) == (expected, []), at


def test_a_whole_record_after_a_torn_one_is_read_and_moves_no_other_id(tmp_path):
    *start, torn, whole, last = map(json.dumps, [codex_header(), *codex_turn("one")[1:], *codex_turn("two")[1:]])
    _, entries, [problem] = read(write(tmp_path / "s.jsonl", [*start, torn[:70] + whole, last]))
    assert outline(entries) == ["user one", "user two", "reply did two"] and ":3: " in problem
    assert entries[-1]["id"] == read(write(tmp_path / "s.jsonl", [*start, last]))[1][-1]["id"]


def test_an_object_inside_a_torn_record_is_no_record(tmp_path):
    *lines, last = map(json.dumps, pi_session())
    assert len(read(write(tmp_path / "s.jsonl", [*lines, last[:-3]]))[1]) == 1


@pytest.mark.parametrize(
    ("title", "usual", "variable", "moved"),
    [
        ("Pi", ".pi/agent/sessions", "PI_CODING_AGENT_DIR", "sessions"),
        ("Claude Code", ".claude/projects", "CLAUDE_CONFIG_DIR", "projects"),
        ("Codex", ".codex/sessions", "CODEX_HOME", "archived_sessions"),
        ("Gemini CLI", ".gemini/tmp/shop/chats", "GEMINI_CLI_HOME", ".gemini/tmp/shop/chats"),
        ("opencode", ".local/share/opencode/opencode.db", "XDG_DATA_HOME", "opencode/storage/session"),
        ("OpenClaw", ".openclaw/agents/a/sessions", "OPENCLAW_STATE_DIR", "agents/a/agent/openclaw-agent.sqlite"),
        ("GitHub Copilot CLI", ".copilot/session-state", "COPILOT_HOME", "session-state"),
        ("Qwen Code", ".qwen/projects", "QWEN_RUNTIME_DIR", "projects"),
    ],
)
def test_usual_places_follow_each_programs_variable(tmp_path, title, usual, variable, moved):
    for place, environ in ((tmp_path / usual, {}), (tmp_path / "moved" / moved, {variable: "~/moved"})):
        place.mkdir(parents=True)
        found = usual_places({"HOME": str(tmp_path), **environ}, tmp_path)
        assert {program.title: places for program, _, places in found if places} == {title: [place]}
