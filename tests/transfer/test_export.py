import json
from dataclasses import replace

import pytest

from playfilo.formats.read import read_source
from playfilo.history.context import live_path, pi_context
from playfilo.store import graph, sessions
from playfilo.store.opening import memory_store
from playfilo.transfer import export
from playfilo.transfer.ingest import ingest
from tests.support.needs import DATA
from tests.support.pi_oracle import pi_contexts
from tests.support.transcripts import (
    claude,
    claude_call,
    claude_session,
    claude_user,
    codex_session,
    outline,
    pi_session,
    read,
    write,
)


@pytest.fixture
def store():
    with memory_store() as opened:
        yield opened


def imported(store, path):
    return ingest(store, read_source(path, pytest.fail)).session


def markdown(store, path):
    return "".join(export.markdown(store, imported(store, path)))


@pytest.mark.parametrize("version", ["0.58.4", "0.61.1", "1.10.0"])
def test_a_pi_file_comes_back_byte_for_byte(store, version):
    path = DATA / "pi" / f"session-{version}.jsonl"
    assert "".join(export.jsonl(store, imported(store, path))).encode() == path.read_bytes()


def test_another_tools_session_imports_from_its_export_to_the_same_nodes(store, tmp_path):
    session = imported(store, write(tmp_path / "claude.jsonl", claude_session()))
    (tmp_path / "out.jsonl").write_text("".join(export.jsonl(store, session)))
    with memory_store() as other:
        assert imported(other, tmp_path / "out.jsonl").head == session.head


def test_pi_builds_the_same_context_from_an_export_of_another_tools_session(store, tmp_path):
    metadata = {"preservedSegment": {"headUuid": "a5"}}
    boundary = claude("system", "b", None, subtype="compact_boundary", logicalParentUuid="s1", compactMetadata=metadata)
    compacted = [*claude_session(), boundary, claude_user("c", "b", "so far", isCompactSummary=True)]
    ours, files = [], []
    for index, records in enumerate([claude_session(), compacted, codex_session()]):
        session = imported(store, write(tmp_path / "source.jsonl", records))
        ours.append(pi_context(live_path(graph.ancestors(store, session.head))))
        files.append(write(tmp_path / f"{index}.jsonl", map(json.loads, export.jsonl(store, session))))
    assert [built["messages"] for built in pi_contexts(files, tmp_path)] == ours
    assert [message["role"] for message in ours[1]] == ["compactionSummary", "assistant"]


def test_the_last_line_is_at_the_head(store, tmp_path):
    session = imported(store, write(tmp_path / "s.jsonl", pi_session(turns=("one", "two"))))
    rewound = replace(session, head=sessions.node_id_of(store, session.id, "e2"))
    entries = read(write(tmp_path / "out.jsonl", map(json.loads, export.jsonl(store, rewound))))[1]
    assert outline(entries) == ["user one", "reply Done: one"]


def test_markdown_tells_the_conversation_without_the_bookkeeping(store, tmp_path):
    page = markdown(store, write(tmp_path / "s.jsonl", claude_session()))
    expected = ["# Seed count", "## User", "> count the seeds", "## Assistant (claude-test)", "> three trays"]
    expected += ["**→ Bash**", "```\ncommand: run t1\n```", "**Bash result**", "```\nran t1\n```", "36 seeds"]
    positions = [page.index(piece) for piece in expected]
    assert positions == sorted(positions)
    assert "hook" not in page


def test_markdown_keeps_fences_and_escapes_from_breaking_out(store, tmp_path):
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "```\n\x1b[2J\ud800"}
    cut_off = claude_call("a1", "u1", "m1", "t1")
    cut_off["message"]["content"].insert(0, {"type": "text", "text": "````py\n```\nhalf"})
    records = [claude_user("u1", None, "<b>hi</b>"), cut_off, claude_user("r1", "a1", [result])]
    page = markdown(store, write(tmp_path / "s.jsonl", records))
    assert page.startswith("# \\<b\\>hi\\</b\\>\n")
    assert "half\n````\n" in page
    assert page.endswith("````\n```\n\\x1b[2J\ufffd\n````\n")
