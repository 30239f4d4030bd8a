"""What leads a model to travel: tags, the short jump and its note, reminders and the plan."""

import json
import re
from itertools import pairwise
from types import SimpleNamespace

import pytest

from playfilo import LimitReached, open_history
from playfilo.history.messages import AssistantMessage, Image, Text, ToolCall, ToolResultMessage
from playfilo.history.reminders import times_repeated
from tests.support.fake_server import ANTHROPIC, PROTOCOLS, Reply, Tokens, call
from tests.support.running import agent_on, configure
from tests.support.tags import tag_in


def does(name, /, **arguments):
    return Reply(calls=[call(name, **arguments)])


def fold(note="Found it.", **arguments):
    return does("tobe", carryover_message=note, **arguments)


def sent(request):
    return [(message.role, message.sent, [each.raw for each in message.calls]) for message in request.messages]


def reminders(request):
    return [tag[2] for message in request.messages if (tag := tag_in(message.sent)) and tag[2]]


def note_in(request):
    return request.text.rpartition("INCARNATION NOTE")[2]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_each_request_starts_the_next_through_a_resume_with_another_window(server, project, protocol):
    (project / "a").write_text("one\n")
    steps = [Reply(calls=[call("read", path="a"), call("read", path="b")]), does("plan", steps=[{"text": "Go"}])]
    server.script(*steps, *[does("read", path="b")] * 3, "Done.", does("read", path="a"))
    async with agent_on(server, protocol, context_window=50_000) as agent:
        await agent.prompt("one")
    async with agent_on(server, protocol, context_window=9000, continue_latest=True) as agent:
        await agent.prompt("two")
    assert len(server.requests) == 8 and reminders(server.requests[-1])
    for earlier, later in pairwise(server.requests):
        assert (earlier.system, earlier.body["tools"]) == (later.system, later.body["tools"])
        assert sent(later)[: len(earlier.messages)] == sent(earlier)


async def test_a_tag_names_a_place_to_jump_to_and_the_share_of_the_window(server, project):
    batch = Reply(calls=[call("bash", command="echo 1"), call("bash", command="echo 2")], usage=Tokens(41_000))
    back = lambda request: fold(target_node_hash=tag_in(request.messages[3].sent)[0])  # noqa: E731
    server.script(batch, does("bash", command="echo 3"), back)
    async with agent_on(server, context_window=100_000) as agent:
        await agent.prompt("go")
    found = [tag_in(message.sent) for message in server.requests[1].messages]
    assert [bool(tag) for tag in found] == [True, False, False, True] and (found[0][1] < 4, found[3][1]) == (True, 41)
    with open_history() as history:
        assert [history.node(tag[0]).message.text for tag in found if tag] == ["go", "2\n"]
    *kept, note = server.requests[-1].messages
    assert kept == server.requests[1].messages and tag_in(note.sent)[1] == 41


async def test_without_tobe_there_is_no_tag_or_reminder_even_in_a_session_that_had_them(server, project):
    server.script(*[does("read", path="none")] * 3)
    async with agent_on(server) as agent:
        await agent.prompt("one")
    async with agent_on(server, continue_latest=True, tools=["read", "recall"]) as agent:
        await agent.prompt("two")
    with_tobe, without = (json.dumps(request.body) for request in server.requests[-2:])
    assert all(text in with_tobe and text not in without for text in ("[node ", "Reminder", "`tobe`"))


async def test_hooks_and_the_session_file_have_messages_as_they_were_written(server, project):
    seen = []
    async with agent_on(server) as agent:
        agent.on("before_request", lambda event: seen.extend(message.text for message in event.messages))
        await agent.prompt("one")
    assert seen == ["one"] and tag_in(server.requests[0].messages[0].sent)
    assert "[node " not in agent.session_file.read_text()


async def test_a_jump_needs_only_its_note_and_goes_to_the_latest_message_or_note(server, project):
    server.script("Hello.", does("bash", command="echo noise"), fold("First."), does("life"), fold("Second."))
    async with agent_on(server, ANTHROPIC) as agent:
        await agent.prompt("one")
        await agent.prompt("two")
        texts = [message.text.removeprefix("[SYSTEM / INCARNATION NOTE]: ") for message in agent.messages]
    assert [text.partition("\n")[0] for text in texts] == ["one", "Hello.", "two", "First.", "Second.", "OK."]


async def test_the_note_has_our_facts_the_kept_lines_and_a_label_for_what_was_left(server, project):
    (project / "a.py").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\nfour")
    commands = ["test -e b.py", "touch b.py", "test -e b.py", "exit 3"]
    edit = call("edit", path="a.py", edits=[{"oldText": "two", "newText": "2"}])
    jump = call("tobe", carryover_message="Found.", keep=["a.py:1-2", "a.py:4-99"], label="first try")
    server.script(
        does("read", path="a.py"), *(does("bash", command=each) for each in commands), Reply(calls=[jump, edit])
    )
    async with agent_on(server) as agent:
        await agent.prompt("go")
    note = note_in(server.requests[-1])
    assert "You wrote this note" in note and "Files that you read there: a.py." in note
    assert "`exit 3` (1 time;" in note and "`test -e b.py` (1 time, then passed;" in note and "`touch" not in note
    assert '<file path="a.py" lines="1-2">\none\n2\n</file>\n<file path="a.py" lines="4-4">\nfour\n</file>' in note
    assert "By you: modified a.py; added b.py" in note
    with open_history() as history:
        assert history.node("first try").message.text.startswith("Jumped to")


@pytest.mark.parametrize(
    ("keep", "cause"),
    [
        ("none:1", "not a file"),
        (".", "not a file"),
        ("a:9-12", "does not have"),
        ("a:def none", "does not have: def none"),
        ("big", "limited"),
        ("bin", "not text"),
    ],
)
async def test_lines_that_cannot_be_kept_stop_the_jump(server, project, keep, cause):
    for name, content in {"a": "one\n", "big": "line\n" * 9000, "bin": "\0"}.items():
        (project / name).write_text(content)
    server.script(fold(keep=[keep]))
    async with agent_on(server) as agent:
        await agent.prompt("go")
    assert "No jump was made" in server.requests[-1].messages[-1].text and cause in server.requests[-1].text


async def test_keep_is_no_way_around_a_missing_read_tool(server, project):
    (project / "a").write_text("private\n")
    server.script(fold(keep=["a"]))
    async with agent_on(server, tools=["tobe"]) as agent:
        await agent.prompt("go")
    assert "No jump was made" in server.requests[-1].text and "private" not in server.requests[-1].text


async def test_a_full_context_is_pointed_out_once(server, project):
    sizes = [55_000, 61_000, 65_000, 70_000]
    server.script(*(Reply(calls=[call("bash", command=f"echo {size}")], usage=Tokens(size)) for size in sizes))
    async with agent_on(server, context_window=100_000) as agent:
        await agent.prompt("go")
    assert [len(reminders(request)) for request in server.requests] == [0, 0, 1, 1, 1]
    [reminder] = reminders(server.requests[-1])
    assert "60%" in reminder and tag_in(server.requests[0].messages[0].sent)[0] in reminder


async def test_the_third_like_failure_names_the_place_before_the_first(server, project):
    failing = does("bash", command="echo 1 failed in 0.$RANDOM s; exit 1")
    work = [does("bash", command=f"echo {number}") for number in range(4)]
    differing = [does("bash", command="echo x >> n; cat n; exit 1")] * 3
    server.script(work[0], failing, work[1], failing, *differing, failing, work[3], failing)
    async with agent_on(server) as agent:
        await agent.prompt("go")
    assert [len(reminders(request)) for request in server.requests] == [0] * 8 + [1] * 3
    [reminder] = reminders(server.requests[-1])
    assert f"`tobe` to {tag_in(server.requests[1].messages[-1].sent)[0]}" in reminder and "restore" in reminder


@pytest.mark.parametrize(("setting", "requests"), [("", 10), ("repeats = 3", 3)])
async def test_going_round_in_circles_ends_the_prompt(server, project, home, setting, requests):
    configure(home, f"[limits]\n{setting}")
    server.default = does("read", path="none")
    async with agent_on(server) as agent:
        for prompts in (1, 2):
            with pytest.raises(LimitReached, match=r"limits\.repeats"):
                await agent.prompt("go")
            assert len(server.requests) == requests * prompts


async def test_waiting_for_a_job_or_a_changing_result_is_no_circle(server, project, home):
    configure(home, "[limits]\nrepeats = 2")
    server.script(*[does("job", id=1, action="wait")] * 3, *[does("bash", command="echo x >> n; cat n")] * 3)
    async with agent_on(server) as agent:
        assert (await agent.prompt("go")).text == "OK."


async def test_the_plan_outlasts_a_jump_two_summaries_and_a_resume(server, project):
    steps = [{"text": "Find the leak", "state": "completed"}, {"text": "Mend it"}]
    server.script(does("plan", steps=[{"text": "An older plan"}]), does("plan", steps=steps), fold())
    async with agent_on(server) as agent:
        await agent.prompt("go")
        assert "- Find the leak (completed)\n- Mend it (pending)" in note_in(server.requests[-1])
        for _ in range(2):
            await agent.prompt("padding " * 500)
            await agent.prompt("latest")
            await agent.compact()
    async with agent_on(server, continue_latest=True) as agent:
        await agent.prompt("and?")
    assert server.requests[-1].text.count("- Mend it (pending)") == 1 and "older" not in server.requests[-1].text


async def test_a_first_request_is_small(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("go")
    assert server.requests[0].tokens <= 2800


def test_a_long_number_is_no_burden_and_another_picture_is_another_result():
    def repeats(*contents):
        steps = [
            (AssistantMessage((ToolCall("c", "look", {}),)), ToolResultMessage("c", "look", content))
            for content in contents
        ]
        return times_repeated([SimpleNamespace(kind="", message=message) for step in steps for message in step])

    assert repeats(*[(Text("1" * 1_000_000),)] * 2) == 2  # It would take hours in quadratic time.
    assert repeats(*[(Image(data=data, mime_type="image/png"),) for data in ("AAAA", "BBBB", "BBBB")]) == 2


async def test_the_jump_that_a_reminder_names_undoes_the_edit_that_first_failed(server, project):
    def as_reminded(request):
        return fold(target_node_hash=re.search(r"`tobe` to (\w+)", reminders(request)[0])[1], files="restore")

    check = does("bash", command="test ! -e bad")
    good, bad = (does("write", path=name, content="") for name in ("good", "bad"))
    server.script(good, check, bad, does("read", path="bad"), *[check] * 3, as_reminded)
    async with agent_on(server) as agent:
        await agent.prompt("go")
    assert (project / "good").exists() and not (project / "bad").exists()


async def test_the_reminder_of_a_full_context_passes_over_a_message_that_would_free_little(server, project):
    server.script(Reply("Read it all.", usage=Tokens(55_000)), Reply(calls=[call("life")], usage=Tokens(61_000)))
    async with agent_on(server, context_window=100_000) as agent:
        await agent.prompt("one")
        await agent.prompt("two")
    [reminder] = reminders(server.requests[-1])
    assert tag_in(server.requests[0].messages[0].sent)[0] in reminder and "that target" in reminder


@pytest.mark.parametrize(
    ("before", "files", "stays"), [(5e4, "keep", True), (5e4, "restore", False), (9, "keep", False)]
)
async def test_a_fold_does_not_undo_a_summary_that_made_room(server, project, before, files, stays):
    full = Reply("w" * 4000, calls=[call("life")], usage=Tokens(90_000))
    server.script(Reply("Hello.", usage=Tokens(int(before))), full, "The gist.", does("life"), fold(files=files))
    async with agent_on(server, context_window=100_000) as agent:
        await agent.prompt("one")
        await agent.prompt("two")
    assert "Found it." in note_in(server.requests[-1]) and ("The gist." in server.requests[-1].text) == stays


@pytest.mark.parametrize(
    ("keep", "lines"),
    [
        ("a:b.py:def read", "3-8"),
        ("a:b.py:def read_all():", "1-2"),
        ("a:b.py:if x: {", "11-15"),
        ("a:b.py:2", "2-2"),
        ("a:b.py", "1-16"),
    ],
)
async def test_keep_takes_a_block_by_its_first_line(server, project, keep, lines):
    python = "def read_all():\n    pass\ndef read(\n    a,\n) -> None:\n    one\n\n    two\n\nclass B:\n"
    (project / "a:b.py").write_text(python + "  if x: {\n    y\n  } else {\n    z\n  }\n  endless\n")
    server.script(fold(keep=[keep]))
    async with agent_on(server) as agent:
        await agent.prompt("go")
    assert f'<file path="a:b.py" lines="{lines}">' in note_in(server.requests[-1])


async def test_the_note_repeats_what_the_model_is_told_only_once(server, project):
    start = does("bash", command="until [ -e go ]; do sleep 0.02; done; exit 7", background=True)
    server.script(start, does("bash", command="touch go; sleep 0.5"), "Ended.")
    async with agent_on(server) as agent:
        await agent.prompt("one")
        await agent.shell("echo mine")
        server.script(fold(target_node_hash=tag_in(server.requests[1].messages[-1].sent)[0]))
        await agent.prompt("two")
    assert all(text in note_in(server.requests[-1]) for text in ("ended with exit code 7", "echo mine"))


@pytest.mark.parametrize("steps", [[], [{"text": "Mend it", "state": "completed"}]])
async def test_a_jump_neither_revives_a_dropped_plan_nor_spells_out_a_finished_one(server, project, steps):
    server.script(does("plan", steps=[{"text": "Mend it"}]), "Planned.", does("plan", steps=steps), fold())
    async with agent_on(server) as agent:
        await agent.prompt("one")
        await agent.prompt("two")
        assert [step.state for step in agent.plan] == ["completed"] * len(steps)
    assert "Mend it" not in note_in(server.requests[-1])


async def test_the_note_has_the_nodes_of_delegated_tasks(server, project):
    server.script(does("delegate", tasks=["Count the bees"]), "Twelve.", fold())
    async with agent_on(server) as agent:
        await agent.prompt("go")
    with open_history() as history:
        node = re.search(r"- \[(\w+)\] Count the bees", note_in(server.requests[-1]))[1]
        assert history.node(node).message.text == "Twelve."
