import pytest

from playfilo.history.entries import read_message
from playfilo.history.messages import Image, Text, Thinking, Usage
from tests.support.transcripts import (
    PIXEL,
    branch,
    claude,
    claude_call,
    claude_reply,
    claude_result,
    claude_session,
    claude_user,
    outline,
    read,
    text,
    write,
)

OPENING = [claude_user("u1", None, "one"), claude_reply("a1", "u1", "m1", text("first"))]
SECOND_TURN = [claude_user("u2", "a1", "two"), claude_reply("a2", "u2", "m2", text("second"))]


@pytest.fixture
def convert(tmp_path):
    return lambda records: read(write(tmp_path / "transcript.jsonl", records))[1]


def test_a_split_reply_is_one_message_followed_by_all_its_results(convert):
    entries = convert(claude_session())
    assert outline(entries) == [
        "user count the seeds",
        "reply <t1> <t2> <t3>",
        "result <t1> ran t1",
        "result <t3> ran t3",
        "result <t2> ran t2",
        "user skip the basil",
        "reply 36 seeds",
    ]
    assert branch(entries) == entries
    reply = read_message(entries[2]["message"])
    assert reply.content[0] == Thinking("three trays", "sig")
    assert reply.calls[0].arguments == {"command": "run t1"}
    assert (reply.provider, reply.model, reply.stop_reason) == ("anthropic", "claude-test", "toolUse")
    assert reply.usage == Usage(input=5, output=40, cache_read=70)
    assert entries[4]["message"]["toolName"] == "Bash"


def test_an_edited_prompt_is_a_branch_and_bookkeeping_does_not_move_the_leaf(convert):
    late = claude("progress", "p1", "a2")
    unknown = {"type": "from-the-future", "value": [1]}
    entries = convert([*OPENING, *SECOND_TURN, claude_user("u3", "a1", "two, reworded"), late, unknown])
    assert outline(entries) == ["user one", "reply first", "user two, reworded"]
    assert outline(entries, "a2") == ["user one", "reply first", "user two", "reply second"]
    assert [entry["data"] for entry in entries[-2:]] == [late, unknown]


def test_a_branch_may_begin_with_bookkeeping(convert):
    entries = convert([*OPENING, *SECOND_TURN, claude("attachment", "h", "a1"), claude_user("u3", "h", "again")])
    assert outline(entries) == ["user one", "reply first", "user again"]


@pytest.mark.parametrize(
    ("kept", "first_kept", "next_parent"),
    [
        ({}, "summary", "summary"),
        ({"preservedSegment": {"headUuid": "u2", "tailUuid": "a2"}}, "u2", "summary"),
        ({"preservedMessages": {"uuids": ["u2", "a2"]}}, "u2", "a2"),
    ],
)
def test_a_compaction_stays_attached_to_what_it_summarised(convert, kept, first_kept, next_parent):
    metadata = {"preTokens": 900, **kept}
    boundary = claude("system", "b", None, subtype="compact_boundary", logicalParentUuid="a2", compactMetadata=metadata)
    summary = claude_user("summary", "b", "so far", isCompactSummary=True)
    entries = convert([*OPENING, *SECOND_TURN, *OPENING, boundary, summary, claude_user("u3", next_parent, "three")])
    assert outline(entries) == [
        "user one",
        "reply first",
        "user two",
        "reply second",
        "compaction so far",
        "user three",
    ]
    assert (entries[-2]["firstKeptEntryId"], entries[-2]["tokensBefore"]) == (first_kept, 900)


def test_what_follows_a_damaged_line_stays_attached(tmp_path):
    path = write(tmp_path / "t.jsonl", [*OPENING, '{"type": "user", "uuid": "u2', SECOND_TURN[1]])
    _, entries, problems = read(path)
    assert outline(entries) == ["user one", "reply first", "reply second"]
    assert problems == [f"{path}:3: the line is not valid JSON"]


def test_a_subagent_file_is_a_session_that_names_its_parent(tmp_path):
    records = [record | {"isSidechain": True, "agentId": "a7"} for record in OPENING]
    source, entries, _ = read(write(tmp_path / "agent-a7.jsonl", records))
    assert (source.header["id"], source.header["parentSessionId"]) == ("agent-a7-claude-1", "claude-1")
    assert outline(entries) == ["user one", "reply first"]


def test_subagents_inside_the_file_are_trees_of_their_own_and_never_the_leaf(convert):
    side = {"isSidechain": True}
    records = [
        OPENING[0],
        claude_call("a1", "u1", "m1", "task"),
        claude_user("x1", None, "left", **side),
        claude_user("y1", None, "right", **side),
        claude_reply("x2", "x1", "mx", text("left done"), **side),
        claude_reply("y2", "y1", "my", text("right done"), **side),
        claude_result("r1", "a1", "task"),
        claude_user("u2", "r1", "thanks"),
    ]
    entries = convert(records)
    assert outline(entries) == ["user one", "reply <task>", "result <task> ran task", "user thanks"]
    assert outline(entries, "x2") == ["user left", "reply left done"]
    assert outline(entries, "y2") == ["user right", "reply right done"]


def test_a_fork_is_named_by_its_file(tmp_path):
    fork = "0a0a0a0a-1111-4222-8333-444444444444"
    assert read(write(tmp_path / f"{fork}.jsonl", OPENING))[0].header["id"] == fork
    assert read(write(tmp_path / "copy.jsonl", OPENING))[0].header["id"] == "claude-1"


def test_images_are_converted_and_other_blocks_kept(convert):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    document = {"type": "document", "title": "plan.pdf", "source": {"data": "JVBERi0="}}
    [entry] = convert([claude_user("u1", None, [text("see"), image, document])])
    assert read_message(entry["message"]).content == (
        Text("see"),
        Image(PIXEL, "image/png"),
        Text("[document plan.pdf]"),
    )
    assert entry["imported"][0]["message"]["content"][2] == document
    assert PIXEL not in str(entry["imported"])


def test_a_record_with_several_results_and_text_is_taken_apart(convert):
    blocks = [claude_result("", "", call)["message"]["content"][0] for call in ("t1", "t2")]
    calls = [claude_call("a1", "u1", "m1", "t1"), claude_call("a2", "a1", "m1", "t2")]
    entries = convert([OPENING[0], *calls, claude_user("r", "a2", [blocks[0], text("stop"), blocks[1]])])
    assert outline(entries)[2:] == ["result <t1> ran t1", "result <t2> ran t2", "user stop"]


def test_what_claude_code_wrote_itself_is_not_the_users_or_a_models(convert):
    error = claude_reply("a1", "u1", "m1", text("Overloaded"), isApiErrorMessage=True)
    error["message"]["model"] = "<synthetic>"
    entries = convert([claude_user("u1", None, "a skill's text", isMeta=True), error])
    reply = read_message(entries[1]["message"])
    assert outline(entries)[0] == "custom_message a skill's text"
    assert (reply.stop_reason, reply.error, reply.model) == ("error", "Overloaded", None)


def test_a_slash_command_reads_as_it_was_typed(convert):
    typed = "<command-name>/model</command-name>\n <command-message>model</command-message>\n"
    typed += " <command-args>a<b</command-args>"
    output = "<local-command-stdout>Set</local-command-stdout>"
    entries = convert([claude_user("u1", None, typed), claude_user("u2", "u1", output)])
    assert outline(entries) == ["user /model a<b", f"custom_message {output}"]
    assert entries[0]["imported"][0]["message"]["content"] == typed


def test_the_users_title_wins_and_other_sessions_summaries_are_no_title(convert):
    titles = [
        {"type": "summary", "summary": "Another session", "leafUuid": "elsewhere"},
        {"type": "summary", "summary": "Summed up", "leafUuid": "a1"},
        {"type": "custom-title", "customTitle": "Mine"},
        {"type": "custom-title", "customTitle": "Mine"},
        {"type": "ai-title", "aiTitle": "Guessed"},
    ]
    entries = convert([*OPENING, *titles])
    assert [entry["name"] for entry in entries if entry["type"] == "session_info"] == ["Summed up", "Mine"]
