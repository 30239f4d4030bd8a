"""The same scenarios on each real release. Pi is slow to start, so each run checks many things."""

import json

import pytest

from playfilo.text import MASK
from tests.hosts.pi.driving import KEY, all_nodes, calls, check_recorded, jump_to, node_saying, query, said, tobe, until
from tests.support import needs
from tests.support.fake_server import Failure, Hold, Reply, Tokens, call
from tests.support.running import agent_on
from tests.support.tags import briefing_in, tag_in


async def test_print_mode_jumps_with_files_and_our_agent_goes_on(pi, server, project, home):
    (project / "json.py").write_text("raise SystemExit('the project was imported')")
    (project / "plan.txt").write_text("one")
    home.mkdir(mode=0o700)
    (home / "INCUBATION_SEED.md").write_text("You keep bees.")
    reading = call("life", ancestors=30), call("search", query="quince"), call("trace"), call("recall", hash="ffff")
    slow = call("bash", command="sleep 0.3; echo late > late.txt; echo slow sibling")
    jumps, restored = "SELECT from_node, to_node FROM action_log WHERE action_type = 'INCARNATE' ORDER BY id", {}

    def files():
        return {file.name: file.read_text() for file in project.glob("*.txt")}

    server.script(
        calls(call("bash", command=f"echo key {KEY}")),
        "Planted a quince.",
        calls(call("write", path="plan.txt", content="two")),
        calls(*reading),
        lambda request: calls(
            call("trace"),
            tobe(node_saying("Planted a quince.").id, "Mint fails.", files="restore"),
            slow,
            tobe(node_saying("Try mint.").id, "A second jump."),
        ),
        calls(call("trace"), call("write", path="key.txt", content=MASK)),
        lambda request: restored.update(files()) or "Mint is out.",
        lambda request: calls(tobe(query(jumps)[0][0], "Mint after all.", files="restore")),
        "Mint is back.",
    )
    done = pi.print("Plant a tree.", "Try mint.", "Return to the mint.")
    assert (done.stdout, done.stderr) == ("Mint is back.\n", "")

    first, _, _, _, read, arrived, last, _, returned = server.requests
    assert {"life", "recall", "trace", "search", "tobe"} <= set(first.tools)
    assert (
        first.system.startswith("You keep bees.") and "A dead end:" in first.system and arrived.system == first.system
    )
    life, search, trace, recall = said(read)[-4:]
    assert "user: Try mint." in life and "quince" in search and "No resume or jump" in trace and "not found" in recall
    assert said(arrived) == ["Plant a tree.", "", f"key {MASK}\n", "Planted a quince.", "note: Mint fails."]
    assert "Try mint." in arrived.text and "Restored 2 files" in arrived.text
    assert restored == {"plan.txt": "one"} and files() == {"plan.txt": "two", "late.txt": "late\n"}
    assert "slow sibling" in returned.text and "Mint is out." not in returned.text
    assert "> Mint fails." in last.text and "Nothing was written" in last.text

    # No waiting: Pi's exit leaves the graph complete.
    nodes = {node.id: node for node in all_nodes()}
    (left, note), _ = query(jumps)
    assert nodes[nodes[note].parent_id].message.text == "Planted a quince."
    abandoned = [nodes[node_id].message.text for node_id in (left, nodes[left].parent_id)]
    assert "Only one jump" in abandoned[0] and "slow sibling" in abandoned[1]
    assert [nodes[head].message.text for (head,) in query("SELECT node_id FROM refs")] == ["Mint is back."]
    assert not query("SELECT 1 FROM blobs WHERE content LIKE ?", f"%{KEY}%")
    pi.file.write_text(pi.file.read_text().replace(KEY, MASK))
    check_recorded(pi.file)

    async with agent_on(server, continue_latest=True) as agent:
        await agent.prompt("And now?")
    assert said(server.requests[-1]) == [*said(returned), "Mint is back.", "And now?"]

    # Tags and the briefing, which no later request changes.
    assert "Today is" in briefing_in(first.messages[0].sent) and read.messages[: len(first.messages)] == first.messages
    for request in (first, read, arrived, last, returned):
        node_id, share, _ = tag_in(request.messages[-1].sent)
        [node] = [node for node in nodes.values() if node.id.startswith(node_id)]
        assert node.message.text.strip() == request.messages[-1].text.strip() and 0 < share < 10
    assert last.messages[: len(arrived.messages)] == arrived.messages


async def test_rpc_jumps_into_our_session_and_the_jump_survives_a_kill_and_compaction(pi, server, project):
    async with agent_on(server) as agent:
        server.script(Reply("Bees like thyme.", thinking="Which herb is it, then?", usage=Tokens(99_000, 10)))
        await agent.prompt("What do bees like?")
    server.requests.clear()
    pi.configure(window=200_000, keepRecentTokens=5)
    # Another extension makes Pi slow to write its file.
    slow = 'module.exports = (pi) => { pi.on("message_end", () => new Promise((done) => setTimeout(done, 5))); };'
    (pi.extension.parent / "a-slow.js").write_text(slow)

    with pi.rpc() as rpc:
        until(lambda: query("SELECT 1 FROM pf_sessions WHERE details LIKE '%session.jsonl%'"))
        assert all_nodes()[-1].kind == "thinking_level_change" and not pi.file.exists()
        bees = node_saying("Bees like thyme.").id
        jumping = Hold(
            Reply(
                "ABANDONED reply",
                calls=[tobe(bees, "Wasps were a detour.", keep_user_messages=False)],
                usage=Tokens(195_000, 10),
            )
        )
        server.script(jumping, killed := Hold())
        rpc.send("prompt", message="ABANDONED prompt")
        jumping.wait()
        rpc.send("steer", message="Steered.")
        jumping.release()
        killed.wait()
        until(lambda: pi.file.exists() and "Steered." in pi.file.read_text())  # Older Pis write through a queue.
        rpc.process.kill()
    arrived = ["What do bees like?", "Bees like thyme.", "note: Wasps were a detour.", "Steered."]
    assert [said(request) for request in server.requests[1:]] == [arrived]  # No compaction on the old count.
    assert not any(message.thinking for message in server.requests[-1].messages)

    pi.configure(window=100_000, keepRecentTokens=5, enabled=False)
    with pi.rpc() as rpc:
        server.script(Failure.overloaded(), "Resumed.")
        rpc.send("prompt", message="Go on.")
        node_saying("Resumed.")
        until(lambda: not rpc.send("get_state")["isStreaming"])
        assert said(request := server.requests[-1]) == [*arrived, "Go on."]
        assert (
            request.body.get("max_completion_tokens", request.body.get("max_tokens")) == 4000
        )  # Not cut by old usage.

        server.script("A SUMMARY of bees.", "Compacted.")
        rpc.send("compact", customInstructions="Mind the hive.")
        assert all(text in server.requests[-1].text for text in ("Bees like thyme.", "Wasps were a", "Mind the hive."))
        rpc.prompt("After that.")
        summary = said(server.requests[-1])[0]
        assert "A SUMMARY of bees." in summary and "Wasps" not in summary  # A stale note is summarised too.
        assert not any("ABANDONED" in request.text for request in server.requests[1:])

        rpc.send("bash", command="echo no event tells of this")
        shell = until(lambda: [node for node in all_nodes() if node.kind == "bashExecution"])[0]
        rpc.send("new_session")
        rpc.prompt("A new session.")
        answer = node_saying("OK.")
        rpc.send("switch_session", sessionPath=str(pi.file))
        switches = "SELECT from_node, to_node, metadata FROM action_log WHERE action_type = 'SESSION_SWITCH'"
        until(lambda: len(query(switches)) == 2)
        assert query(switches)[0][0] == shell.id
        assert query(switches)[1][:2] == (answer.id, shell.id)
        assert json.loads(query(switches)[1][2]) == {"trigger": "human", "session": str(pi.file)}

        before = len(all_nodes())
        rpc.send("fork", entryId=node_saying("Go on.").entry_id)
        rpc.prompt("Forked.")
        assert said(server.requests[-1]) == [*arrived, "Forked."]
        assert not rpc.warnings
    assert len(query(switches)) == 3
    assert [node.kind for node in all_nodes()[before:] if node.message] == ["user", "assistant"]
    assert [kind for (kind,) in query("SELECT action_type FROM action_log")][:2] == ["INCARNATE", "BOOT"]
    assert len(query("SELECT 1 FROM action_log WHERE action_type = 'INCARNATE'")) == 1
    check_recorded(pi.file, same_hashes=False)  # An import knows no system prompts, which our own nodes' hashes cover.


async def test_an_sdk_host_that_disposes_at_once_gets_the_answer_after_three_jumps(pi, server, project, home):
    async with agent_on(server) as agent:
        for number in range(6):
            await agent.prompt(f"Part {number}. " + "A long story. " * 1200)
        story = agent.head
    (home / "config.toml").write_text("[limits]\njumps = 3")
    server.requests.clear()
    pi.configure(window=20_000, reserveTokens=4000)
    server.window = 20_000
    steps = iter(
        [
            jump_to("Hello.", "One."),
            jump_to("Hello.", "Two."),
            calls(tobe(story, "Three.")),
            calls(tobe(story, "Four.")),
            "The end.",
        ]
    )
    server.default = lambda request: next(steps) if request.tools else "A SUMMARY of the story."

    done = pi.run([needs.node(), needs.ROOT / "tests/hosts/pi/host.mjs", pi.package, pi.file, "Hello."])
    assert (done.stdout, done.stderr) == ("The end.\n", "")
    asked = [request for request in server.requests if request.tools]
    assert [said(request)[-1] for request in asked[1:4]] == ["note: One.", "note: Two.", "note: Three."]
    assert "A SUMMARY of the story." in said(asked[3])[0] and "limits.jumps" in said(asked[4])[-1]
    assert all_nodes()[-1].message.text == "The end."
    check_recorded(pi.file, same_hashes=False)


@pytest.mark.parametrize("pi", ["0.61.1"], indirect=True)
async def test_an_sdk_host_fires_no_start_and_its_resume_is_logged_all_the_same(pi, server):
    async with agent_on(server, session=pi.file) as agent:
        await agent.prompt("Earlier.")
    pi.run([needs.node(), needs.ROOT / "tests/hosts/pi/host.mjs", pi.package, pi.file, "Again."])
    assert query("SELECT action_type FROM action_log") == [("BOOT",)]
