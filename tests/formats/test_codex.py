import pytest

from playfilo.history.entries import read_message
from playfilo.history.messages import AssistantMessage, Image, Thinking, Usage
from tests.support.transcripts import (
    PIXEL,
    TIME,
    codex,
    codex_call,
    codex_count,
    codex_header,
    codex_message,
    codex_output,
    codex_session,
    codex_turn,
    outline,
    read,
    write,
)


@pytest.fixture
def convert(tmp_path):
    return lambda *records: read(write(tmp_path / "rollout.jsonl", [codex_header(), *records]))[1]


def replies(entries):
    messages = [read_message(entry.get("message")) for entry in entries]
    return [message for message in messages if isinstance(message, AssistantMessage)]


def test_items_become_replies_with_their_model_and_usage(convert):
    entries = convert(*codex_session()[1:])
    assert outline(entries) == [
        "user count the seeds",
        "reply <t1> <t2>",
        "result <t2> ran t2",
        "result <t1> ran t1",
        "reply 24 seeds",
    ]
    first, second = replies(entries)
    assert (first.provider, first.model, first.content[0]) == ("openai", "gpt-test", Thinking("two trays"))
    assert first.calls[0].arguments == {"cmd": "ls"}
    assert (first.usage, second.usage) == (Usage(40, 7, cache_read=60), Usage(40, 9, cache_read=60))
    assert (entries[-1]["type"], entries[-1]["name"]) == ("session_info", "Seed count")


def test_usage_that_is_logged_first_goes_to_the_reply_after_it(convert):
    steps = [
        codex_count(1, 7),
        codex_call("t1"),
        codex_output("t1"),
        codex_count(2, 9),
        codex_message("assistant", "x"),
    ]
    assert [reply.usage.output for reply in replies(convert(codex_message("user", "go"), *steps))] == [7, 9]


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0,), (1,)])
def test_the_users_words_appear_once_however_they_were_logged(convert, order):
    turn = codex_turn("go")
    records = [*(turn[index] for index in order), turn[2]]
    assert outline(convert(*records, *records)) == ["user go", "reply did go"] * 2


def test_a_rollback_leaves_a_branch(convert):
    notice = codex_message("user", "<turn_aborted>stopped</turn_aborted>")
    rollback = codex("event_msg", type="thread_rolled_back", num_turns=2)
    entries = convert(*codex_turn("one"), *codex_turn("two"), notice, *codex_turn("three"), rollback)
    assert outline(entries) == ["user one", "reply did one"]
    assert outline(entries, entries[-2]["id"])[-2:] == ["user three", "reply did three"]


@pytest.mark.parametrize("history", [None, [codex_message("user", words)["payload"] for words in ("one", "so far")]])
def test_a_compaction_keeps_the_users_messages_beside_the_summary(convert, history):
    entries = convert(*codex_turn("one"), codex("compacted", message="so far", replacement_history=history))
    assert entries[-1]["summary"] == "The user's latest messages:\n\none\n\n---\n\nso far"
    assert entries[-1]["firstKeptEntryId"] == entries[-1]["id"]


def test_an_encrypted_summary_hides_no_history(convert):
    sealed = codex("compacted", message="", replacement_history=[{"type": "compaction", "encrypted_content": "x"}])
    entries = convert(*codex_turn("one"), sealed)
    assert outline(entries) == ["user one", "reply did one"]
    assert entries[-1]["data"] == sealed


def test_a_lost_result_does_not_merge_later_replies(convert):
    batch = [codex_call("t1"), codex_call("t2"), codex_output("t2"), codex_call("t3"), codex_output("t3")]
    lines = outline(convert(*batch, codex_message("assistant", "done")))
    assert lines == ["reply <t1> <t2> <t3>", "result <t2> ran t2", "result <t3> ran t3", "reply done"]


def test_every_kind_of_call_has_object_arguments(convert):
    patch = codex("response_item", type="custom_tool_call", call_id="t2", name="apply_patch", input="*** Begin")
    shell = codex("response_item", type="local_shell_call", call_id="t3", action={"command": ["ls"]})
    [reply] = replies(convert(codex_call("t1", arguments="{cut"), patch, shell))
    assert [(call.name, call.arguments) for call in reply.calls] == [
        ("shell", {"input": "{cut"}),
        ("apply_patch", {"input": "*** Begin"}),
        ("local_shell", {"command": ["ls"]}),
    ]


def test_an_image_is_converted(convert):
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}"}
    entries = convert(codex("response_item", type="message", role="user", content=[image]))
    assert read_message(entries[-1]["message"]).content == (Image(PIXEL, "image/png"),)


def test_a_subagent_names_its_parent(tmp_path):
    header = codex_header(source={"subagent": {"thread_spawn": {"parent_thread_id": "codex-0"}}})
    assert read(write(tmp_path / "r.jsonl", [header]))[0].header["parentSessionId"] == "codex-0"


def test_the_first_releases_bare_items(tmp_path):
    header = {"id": "old", "timestamp": TIME, "instructions": None}
    items = [record["payload"] for record in (codex_message("user", "go"), codex_call("t1"), codex_output("t1"))]
    source, entries, _ = read(write(tmp_path / "r.jsonl", [header, {"record_type": "state"}, *items]))
    assert (source.origin, source.header["id"]) == ("codex", "old")
    assert outline(entries) == ["user go", "reply <t1>", "result <t1> ran t1"]
