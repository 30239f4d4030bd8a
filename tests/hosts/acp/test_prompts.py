import base64
import io
import json
import subprocess
import sys

import PIL.Image
import pytest

from playfilo import open_history
from playfilo.hosts.acp.steps import diffs
from playfilo.tools.diffs import unified_diff
from tests.support.acp import check, connected, text
from tests.support.fake_server import ANTHROPIC, Failure, Hold, Reply, Tokens, call
from tests.support.graphs import tobe
from tests.support.needs import ROOT
from tests.support.running import configure

BUFFERS = {"fs": {"readTextFile": True, "writeTextFile": True}}
ASKED = "session/request_permission"


def edit(path, old, new):
    return Reply(calls=[call("edit", path=path, edits=[{"oldText": old, "newText": new}])])


def shown(step):
    return [each["content"]["text"] for each in step["content"] if each["type"] == "content"]


def picture(width):
    PIL.Image.new("RGB", (width, 10)).save(data := io.BytesIO(), "PNG")
    return base64.b64encode(data.getvalue()).decode()


async def test_a_prompt_streams_its_text_thinking_steps_plan_and_usage(server, project):
    (project / "a.py").write_text("".join(f"line {number}\n" for number in range(1, 21)))
    plan = call("plan", steps=[{"text": "Mend", "state": "in_progress"}])
    server.script(
        Reply("I will look.", "Let me think.", [plan, call("read", path="a.py", offset=5)], usage=Tokens(100, 10)),
        edit("a.py", "line 10\n", "ten\n"),
        Reply(calls=[call("bash", command="echo '```early'; sleep 0.4; exit 3")]),
        "All done now.",
    )
    async with connected(server, protocol=ANTHROPIC) as client:
        await client.new_session(project)
        assert not client.updates("available_commands_update")  # Not before the editor knows the session.
        answer = await client.prompt("Mend it.")
    assert answer["stopReason"] == "end_turn"
    assert client.said() == ["I will look.", "All done now."] and len(client.updates("agent_message_chunk")) > 2
    assert client.said("agent_thought_chunk") == ["Let me think."]
    assert client.updates("plan")[0]["entries"] == [{"content": "Mend", "priority": "medium", "status": "in_progress"}]
    _, read, edited, ran = client.steps()
    assert (read["kind"], read["locations"]) == ("read", [{"path": str(project / "a.py"), "line": 5}])
    (diff,) = edited["content"]
    assert (edited["kind"], edited["status"], diff["path"]) == ("edit", "completed", str(project / "a.py"))
    assert "line 10\n" in diff["oldText"] and diff["newText"] == diff["oldText"].replace("line 10", "ten")
    assert (ran["kind"], ran["status"]) == ("execute", "failed")
    assert ["````\n```early\n````"] in [
        shown(each) for each in client.updates("tool_call_update") if "status" not in each
    ]
    usage = client.updates("usage_update")[-1]
    assert 0 < usage["used"] < usage["size"] and usage["cost"]["amount"] > 0
    assert usage["cumulativeUsage"]["totalTokens"] > 110
    assert client.updates("session_info_update")[-1]["title"] == "Mend it."


@pytest.mark.parametrize(
    ("before", "after"), [("", "new\n"), ("a\nb", "a\nc"), ("-- x\n+y\n", "@@ z\n\\ q\n"), ("a\n", "")]
)
def test_a_diff_gives_back_both_texts(before, after):
    (diff,) = diffs("/f", unified_diff("f", before, after))
    assert (diff.old_text, diff.new_text) == (before or None, after)


def test_the_schema_check_can_fail():
    update = {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "x", "kind": "travel"}
    with pytest.raises(Exception, match="travel"):
        check({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": update}})


async def test_images_and_files_reach_the_model(server, project):
    embedded = {"type": "resource", "resource": {"uri": "file:///my%20app/a.py#L1:2", "text": "x = 1\r\n"}}
    link = {"type": "resource_link", "name": "b.py", "uri": "file:///app/b.py"}
    image = {"type": "image", "data": picture(9000), "mimeType": "image/png"}
    blob = {"type": "resource", "resource": {"uri": "file:///c.png", "blob": picture(10)}}
    async with connected(server, protocol=ANTHROPIC) as client:
        await client.new_session(project)
        await client.prompt("Compare ", embedded, " with ", link, ".", image, blob)
        sent = server.requests[-1].messages[-1]
        assert sent.text.startswith("Compare @/my app/a.py#L1:2 with @/app/b.py.\n@/c.png\n\n")
        assert '<file name="/my app/a.py#L1:2">\nx = 1\n</file>' in sent.text and '<file name="/c.png">' in sent.text
        assert [PIL.Image.open(io.BytesIO(base64.b64decode(each))).width < 9000 for each in sent.images] == [True] * 2
        for bad, cause in [(image | {"data": "bm8="}, "damaged"), (image | {"type": "audio"}, "no audio")]:
            code, message = await client.error("session/prompt", prompt=[bad])
            assert code == -32602 and cause in message


async def test_modes_are_permissions_and_questions_go_to_the_editor(server, project):
    (project / "a").write_text("one\n")
    async with connected(server) as client:
        assert (await client.new_session(project))["modes"]["currentModeId"] == "full"
        await client.result("session/set_mode", modeId="ask")
        assert client.updates("current_mode_update")[-1]["currentModeId"] == "ask"

        server.script(edit("a", "one", "two"))
        client.choose("reject_once")
        await client.prompt("Edit.")
        (asked,) = client.requests(ASKED)
        assert asked["toolCall"]["toolCallId"] == client.steps()[0]["toolCallId"]
        assert asked["toolCall"]["content"][0]["newText"] == "two\n" and (project / "a").read_text() == "one\n"

        server.script(Reply(calls=[call("bash", command="touch b")]))
        client.answers[ASKED] = lambda _: {"outcome": {"outcome": "selected", "optionId": "no such option"}}
        await client.prompt("Run.")
        assert not (project / "b").exists()

        server.script(*[Reply(calls=[call("bash", command="touch b")]) for _ in range(2)])
        client.choose("allow_always")
        await client.prompt("Run twice.")
        assert len(client.requests(ASKED)) == 1 and [step["status"] for step in client.steps()] == ["completed"] * 2


async def test_model_and_thinking_are_chosen_from_menus(server, project):
    async with connected(server, protocol=ANTHROPIC) as client:
        menus = {menu["category"]: menu for menu in (await client.new_session(project))["configOptions"]}
        names = [row["value"] for row in menus["model"]["options"]]
        other = next(name for name in names[1:] if name.startswith("anthropic/"))
        await client.result("session/set_config_option", configId="model", value=other)
        changed = await client.result("session/set_config_option", configId="thinking", value="off")
        assert [menu["currentValue"] for menu in changed["configOptions"]] == ["full", other, "off"]
        await client.prompt("Hi.")
        assert server.requests[-1].body["model"] == other.partition("/")[2]
        for option, value in [("thinking", "hard"), ("colour", "red"), ("mode", "any")]:
            assert (await client.error("session/set_config_option", configId=option, value=value))[0] == -32602


async def test_a_jump_is_a_step_with_its_note_also_after_loading(server, project):
    async with connected(server) as client:
        await client.new_session(project)
        await client.prompt("Start.")
        with open_history() as history:
            server.script(Reply(calls=[tobe(history.node().id, "Go left.")]), "Arrived.")
        await client.prompt("Explore.")
        (step,) = client.steps()
        assert step["title"].startswith("Jumped to") and shown(step) == ["Go left."] and client.said() == ["Arrived."]
        client.messages.clear()
        await client.result("session/load", cwd=str(project), mcpServers=[])
        assert [shown(step) for step in client.steps()] == [["Go left."]] and client.said() == ["OK.", "Arrived."]


async def test_undo_takes_back_a_prompt_and_asks_before_it_reverts_the_users_edits(server, project):
    subprocess.run(["git", "init", "-q"], check=True)
    (file := project / "a").write_text("one\n")
    server.script(edit("a", "one", "two"))
    async with connected(server) as client:
        await client.new_session(project)
        await client.prompt("Edit.")
        await client.prompt("/undo")
        assert file.read_text() == "one\n" and "Edit." in client.said()[0]
        await client.prompt("/REDO")
        assert file.read_text() == "two\n"
        file.write_text("mine\n")
        client.choose("reject_once")
        await client.prompt("/undo")
        assert file.read_text() == "mine\n" and client.said() == ["Nothing has changed.\n\n"]
        client.choose("allow_once")
        await client.prompt("/undo")
        await client.prompt("Anew.")
        assert file.read_text() == "one\n" and [each.text for each in server.requests[-1].messages] == ["Anew."]


async def test_compact_can_be_cancelled_and_is_a_step_also_after_loading(server, project):
    async with connected(server) as client:
        await client.new_session(project)
        assert "nothing to compact" in (await client.error("session/prompt", prompt=[text("/compact")]))[1]
        server.script("A long story. " * 500, "Yes.", hold := Hold(), "The gist.")
        await client.prompt("Tell it.")
        await client.prompt("Is that all?")
        compacting = client.begin("/compact")
        await hold.reached()
        client.cancel()
        assert (await client.response(compacting))["result"]["stopReason"] == "cancelled" and not client.steps()

        await client.prompt("/compact the names")
        (step,) = client.steps()
        assert "the names" in server.requests[-1].text and shown(step)[0].startswith("The gist.")
        client.messages.clear()
        await client.result("session/load", cwd=str(project), mcpServers=[])
        assert client.steps() == [step]
        await client.prompt("Go on.")
    assert "The gist." in server.requests[-1].text and "A long story." not in server.requests[-1].text


async def test_the_users_commands_win_and_their_questions_reach_the_editor(server, project, home):
    (home / "prompts").mkdir(parents=True)
    (home / "prompts" / "undo.md").write_text("Revert $1.")

    async def setup(agent):
        assert await agent.ask("Too early?", ["Yes"]) is None
        agent.add_command("who", lambda _: agent.ask("Your name?"), "Asks")

    async with connected(server, {"elicitation": {"form": {}}}, [setup]) as client:
        await client.new_session(project)
        await client.prompt("/undo this")
        names = [each["name"] for each in client.updates("available_commands_update")[0]["availableCommands"]]
        assert names == ["redo", "compact", "name", "who", "mcp", "undo", "init"]
        assert server.requests[-1].messages[-1].text == "Revert this."
        client.answers["elicitation/create"] = lambda _: {"action": "accept", "content": {"answer": "Ada"}}
        await client.prompt("/who")
        assert client.said() == ["Ada\n\n"]
        await client.prompt("/name Mine")
        assert client.updates("session_info_update")[-1]["title"] == "Mine"
        await client.prompt("/init")
        assert "AGENTS.md" in server.requests[-1].messages[-1].text


async def test_unsaved_changes_are_read_and_never_lost(server, project):
    (file := project / "a").write_bytes(b"one\r\n")
    buffer = ["one\n"]
    async with connected(server, BUFFERS) as client:
        client.answers["fs/read_text_file"] = lambda _: {"content": buffer[0]}
        client.answers["fs/write_text_file"] = lambda request: file.write_text(request["content"]) and {}
        await client.new_session(project)

        async def told(reply):
            server.script(reply)
            await client.prompt("Go.")
            return server.requests[-1].messages[-1].text

        assert (await told(Reply(calls=[call("read", path="a")]))).strip() == "one"
        buffer[0] = "one\ntyped\n"
        page = await told(Reply(calls=[call("read", path="a", offset=2)]))
        assert page.startswith("typed\n") and "unsaved" in page
        page = await told(Reply(calls=[call("read", path="@a", offset=9)]))
        assert f"{file} has 2 lines" in page and "unsaved" in page and client.steps()[0]["status"] == "failed"
        client.choose("reject_once")
        for name in ("a", "@a"):
            assert "unsaved changes" in await told(edit(name, "one", "1")) and file.read_bytes() == b"one\r\n"
        client.choose("allow_once")
        await told(edit("a", "one", "1"))
        assert file.read_text() == "1\ntyped\n"
        # The editor has not reloaded yet, which is no change of the user's.
        await told(edit("a", "1", "2"))
        assert file.read_text() == "2\ntyped\n" and not client.requests(ASKED)


async def test_a_file_that_the_editor_cannot_save_is_left_alone(server, project):
    (file := project / "a").write_text("one\n")
    server.script(edit("a", "one", "1"))
    async with connected(server, BUFFERS) as client:
        client.answers["fs/read_text_file"] = lambda _: {"content": "typed"}
        client.choose("allow_once")
        await client.new_session(project)
        prompt = client.begin("Edit.")
        saving = await client.until(lambda message: message.get("method") == "fs/write_text_file")
        client.write(id=saving["id"], error={"code": -32603, "message": "Disk full"})
        await client.response(prompt)
    assert f"could not save its changes to {file}: Disk full" in server.requests[-1].messages[-1].text
    assert file.read_text() == "one\n" and client.said() == ["OK."]


async def test_a_buffer_is_no_way_around_a_rule(server, project, home):
    configure(home, "[permissions]\ndeny = ['read(private)']")
    (project / "private").write_text("saved")
    server.script(Reply(calls=[call("read", path="private")]))
    async with connected(server, BUFFERS) as client:
        client.answers["fs/read_text_file"] = lambda _: {"content": "typed"}
        await client.new_session(project)
        await client.prompt("Read.")
    assert "Not allowed" in server.requests[-1].messages[-1].text and not client.requests("fs/read_text_file")


async def test_the_editors_mcp_servers_are_started(server, project):
    script = str(ROOT / "tests/extensions/mcp/changing_server.py")
    given = {"name": "wiki", "command": sys.executable, "args": ["-S", script], "env": [{"name": "A", "value": "b"}]}
    old = {"type": "sse", "name": "old", "url": server.url, "headers": []}
    server.script(Reply(calls=[call("mcp__wiki__first")]))
    async with connected(server) as client:
        await client.new_session(project, [given, old])
        await client.until(lambda message: "mcp__wiki__review" in str(message))
        assert "old.type must be stdio or http" in client.said()[0]
        await client.prompt("Use it.")
    assert server.requests[-1].messages[-1].text == "first was called"


async def test_a_projects_mcp_servers_are_asked_about_once_the_editor_knows_the_session(server, project):
    command = {"command": sys.executable, "args": ["-S", str(ROOT / "tests/extensions/mcp/changing_server.py")]}
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"wiki": command}}))
    async with connected(server) as client:
        client.choose("allow_once")
        await client.new_session(project)
        assert not client.requests(ASKED)
        await client.until(lambda message: "mcp__wiki__review" in str(message))
    (asked,) = client.requests(ASKED)
    assert "changing_server.py" in shown(asked["toolCall"])[0]
    assert [option["kind"] for option in asked["options"]] == ["reject_once", "allow_once", "reject_once"]


async def test_limits_and_failures_end_a_prompt_in_the_protocols_ways(server, project, home):
    configure(home, "[retry]\nfirst_wait = 0\nattempts = 1")
    async with connected(server, {"session": {"notices": {}}}, max_steps=1) as client:
        await client.new_session(project)
        server.script(Reply(calls=[call("life")]))
        assert (await client.prompt("Go."))["stopReason"] == "max_turn_requests"
        assert "limit of 1 step" in client.updates("notice")[0]["title"]
        server.script(Reply("Cut", stop="length"))
        assert (await client.prompt("Go."))["stopReason"] == "max_tokens"
        server.script(Failure.overloaded(), Failure.overloaded())
        assert (await client.error("session/prompt", prompt=[text("Go.")]))[0] == -32603
        server.steps.clear()
        assert (await client.prompt("Go."))["stopReason"] == "end_turn"


async def test_a_task_is_a_step_and_its_tokens_count(server, project):
    server.script(
        Reply(calls=[call("delegate", tasks=["Look around."])], usage=Tokens(100, 1)),
        Reply("Found it.", usage=Tokens(1000, 1)),
        Reply("Done.", usage=Tokens(10, 1)),
    )
    async with connected(server) as client:
        await client.new_session(project)
        await client.prompt("Go.")
        assert [each["title"] for each in (await client.result("session/list"))["sessions"]] == ["Go."]
    tokens = client.updates("usage_update")[-1]["cumulativeUsage"]
    assert (tokens["inputTokens"], tokens["outputTokens"], tokens["totalTokens"]) == (1110, 3, 1113)
    task = client.steps()[1]
    assert (task["title"], task["status"], shown(task)) == ("Task 1: Look around.", "completed", ["Found it."])
    assert client.said() == ["Done."]
