import json

import pytest

from playfilo.history.entries import read_message
from playfilo.history.messages import AssistantMessage, Image, Thinking, ToolResultMessage, Usage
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


def results(entries):
    messages = [read_message(entry.get("message")) for entry in entries]
    return [message for message in messages if isinstance(message, ToolResultMessage)]


@pytest.mark.parametrize(
    ("output", "event", "failed"),
    [
        ("Chunk ID: a\nWall time: 1 seconds\nProcess exited with code 3\nOutput:\n", {}, True),
        ("Exit code: 1\nWall time: 0 seconds\nOutput:\n", {}, True),
        ('{"output":"no","metadata":{"exit_code":2,"duration_seconds":0.1}}', {}, True),
        ("apply_patch verification failed: no such file", {}, True),
        ("no", {"type": "exec_command_end", "call_id": "t1", "exit_code": 1}, True),
        ("no", {"type": "item_completed", "item": {"id": "t1", "status": "failed"}}, True),
        ("no", {"type": "mcp_tool_call_end", "call_id": "t1", "result": {"Ok": {"isError": True}}}, True),
        ("Exit code: 0\nOutput:\nExit code: 1", {"type": "exec_command_end", "call_id": "t1", "exit_code": 0}, False),
    ],
)
def test_a_failed_call_is_an_error(convert, output, event, failed):
    answer = codex("response_item", type="function_call_output", call_id="t1", output=output)
    assert results(convert(codex_call("t1"), codex("event_msg", **event), answer))[0].is_error is failed


def test_an_error_is_shown_once_however_it_was_logged(convert):
    ended = codex("event_msg", type="task_complete", error={"message": "no credit"})
    asked = codex_message("user", "go")
    entries = convert(asked, codex("event_msg", type="error", message="no credit"), ended, asked, ended)
    assert [(reply.stop_reason, reply.error) for reply in replies(entries)] == [("error", "no credit")] * 2


def test_a_web_search_and_a_generated_image_are_calls_with_results(convert):
    search = codex("response_item", type="web_search_call", id="w", action={"query": "ferns"})
    drawn = codex("response_item", type="image_generation_call", id="i", revised_prompt="a fern", result=PIXEL)
    entries = convert(search, drawn, codex_message("assistant", "there"))
    calls = [(call.name, call.arguments) for reply in replies(entries) for call in reply.calls]
    assert calls == [("web_search", {"query": "ferns"}), ("image_generation", {"prompt": "a fern"})]
    assert results(entries)[1].content == (Image(PIXEL, "image/png"),)


def test_an_image_that_only_the_later_item_has_is_shown(convert):
    item, event, _ = codex_turn("see")
    item["payload"]["content"].append({"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}"})
    assert read_message(convert(event, item)[-1]["message"]).content == (Image(PIXEL, "image/png"),)


@pytest.mark.parametrize("summary", ["", "so far"])
def test_what_compactions_repeat_is_stored_once(convert, summary):
    picture = {"role": "user", "content": [{"type": "input_image", "image_url": PIXEL}]}
    entries = convert(
        *[codex("compacted", message=summary, replacement_history=[picture | {"id": n}]) for n in range(9)]
    )
    assert json.dumps(entries).count(PIXEL) == 1


def rollout(path, thread_id, base, end, *records):
    header = codex(
        "session_meta", id=thread_id, history_base=base and {"thread_id": base, "end_ordinal_exclusive": end}
    )
    return write(path, [record | {"ordinal": ordinal} for ordinal, record in enumerate([header, *records], end)])


def test_a_fork_of_a_revert_is_joined_to_both_earlier_files(tmp_path):
    first = rollout(
        tmp_path / "archived_sessions/rollout-1-a.jsonl", "a", None, 0, *codex_turn("one"), *codex_turn("two")
    )
    rollout(tmp_path / "sessions/1/rollout-2-a_r.jsonl", "a", "a", 4, *codex_turn("three"), *codex_turn("four"))
    _, entries, problems = read(rollout(tmp_path / "sessions/2/rollout-3-b.jsonl", "b", "r", 8, *codex_turn("five")))
    assert (outline(entries)[::2], problems) == (["user one", "user three", "user five"], [])
    assert entries[:4] == read(first)[1][:4]


@pytest.mark.parametrize("base", ["gone", "b", "../*"])
def test_a_missing_or_circular_base_is_named(tmp_path, base):
    _, entries, [problem] = read(rollout(tmp_path / "rollout-b.jsonl", "b", base, 4, *codex_turn("go")))
    assert outline(entries) == ["user go", "reply did go"] and f"rollout {base}, which was not found" in problem
