"""Real releases of Pi, with a child that dies, is missing or hangs, and with a store that fails."""

import json
import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from playfilo.config import load_config
from playfilo.formats.read import read_source
from playfilo.history.context import context
from playfilo.store import graph, sessions
from playfilo.store.opening import open_store
from playfilo.transfer.ingest import ingest
from tests.hosts.pi.driving import all_nodes, calls, check_recorded, jump_to, node_saying, query, said, tobe, until
from tests.support.fake_server import Failure, call
from tests.support.needs import DATA
from tests.support.running import agent_on, configure
from tests.support.tags import tag_in


def use_interpreter(pi, file, script):
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o700)
    pi.set_up(json.dumps(sys.executable), json.dumps(str(file)))


def test_pi_goes_on_through_faults_and_is_never_given_the_abandoned_history(pi, server, project, home, tmp_path):
    configure(home, "[store]\nlock_wait = 0.05")
    use_interpreter(pi, python := tmp_path / "python", f'exec "{sys.executable}" "$@"')
    with pi.rpc() as rpc:
        server.script(calls(call("write", path="a.txt", content="the model's")), "Written.")
        rpc.prompt("Start.")
        until(lambda: query("SELECT 1 FROM pf_snapshots WHERE moment = 'after tools'"))

        # The user's edit is not the model's to revert, whether that shows before the batch's end or only there.
        (project / "a.txt").write_text("the user's")
        restore = {"files": "restore"}
        server.script(
            jump_to("Start.", "No.", **restore), jump_to("Start.", "No.", call("bash", command="true"), **restore)
        )
        server.script(jump_to("Start.", "Kept."), "Arrived.")
        rpc.prompt("Undo it.")
        early, late, arrived = server.requests[-3:]
        assert "Restoring would revert" in said(early)[-1] and said(late)[-2].startswith("No jump was made. Restoring")
        assert said(arrived) == ["Start.", "note: Kept."] and "added a.txt" in arrived.text
        assert (project / "a.txt").read_text() == "the user's" and len(rpc.warnings) == 1
        kept = node_saying("Arrived.").id

        rpc.events.clear()
        with closing(sqlite3.connect(home / "playfilo.db", timeout=30)) as rival:
            rival.execute("BEGIN IMMEDIATE")
            server.script(calls(tobe(kept, "Not now.")), "Locked out.")
            rpc.prompt("Locked?")
            assert "lock" in said(server.requests[-1])[-1] and "Written." not in server.requests[-1].text
        server.script(calls(tobe(kept, "Now.")), "Unlocked.")
        rpc.prompt("And now?")
        assert len(rpc.warnings) == 1 and "catch up" in rpc.warnings[0]
        jumped = ["Start.", "note: Kept.", "Arrived.", "note: Now."]
        assert said(server.requests[-1]) == jumped and node_saying("Locked out.")

        rpc.events.clear()
        node_saying("Unlocked.")
        python.rename(tmp_path / "gone")
        os.kill(rpc.child(), signal.SIGKILL)
        server.script(calls(call("life")), "Missed.")
        rpc.prompt("Anyone there?")
        assert said(server.requests[-1])[:4] == jumped and "Its process" in said(server.requests[-1])[-1]
        assert len(rpc.warnings) == 1 and "will catch up" in rpc.warnings[0]

    # A new Pi has no copy of the history that the jump arrived at.
    asked = len(server.requests)
    with pi.rpc() as rpc:
        rpc.prompt("Still nobody?")
        assert "Nothing was sent" in rpc.warnings[-1] and len(server.requests) == asked
        assert all_nodes()[-1].message.text == "Unlocked."
        (tmp_path / "gone").rename(python)
        rpc.prompt("Mended.")
    assert said(server.requests[-1])[:4] == jumped and said(server.requests[-1])[-3:] == [
        "Missed.",
        "Still nobody?",
        "Mended.",
    ]
    check_recorded(pi.file)


@pytest.mark.parametrize("pi", ["1.10.0"], indirect=True)
def test_a_child_that_hangs_costs_one_warning(pi, server, project, tmp_path):
    use_interpreter(pi, tmp_path / "python", "exec cat > /dev/null")
    pi.set_up("const PATIENCE = 20", "const PATIENCE = 1")
    server.script(calls(call("write", path="a.txt", content="a")), calls(call("bash", command="cat a.txt")), "Done.")
    done = pi.print("Work.")
    assert done.stdout == "Done.\n" and said(server.requests[-1])[-1] == "a"
    assert len(done.stderr.splitlines()) == 1 and "Pi goes on" in done.stderr


@pytest.mark.parametrize("pi", ["1.10.0"], indirect=True)
async def test_an_overflow_after_a_jump_is_compacted_though_pis_own_branch_is_short(pi, server):
    async with agent_on(server) as agent:
        await agent.prompt("An old story.")
    server.script(calls(tobe(agent.head, "Take it up.")), Failure.overflow(100_000), "A SUMMARY.", "Recovered.")
    assert pi.print("Hello.").stdout == "Recovered.\n"
    assert "An old story." in server.requests[-2].text
    assert all(text in server.requests[-1].messages[0].text for text in ("A SUMMARY.", "Take it up."))
    check_recorded(pi.file, same_hashes=False)


@pytest.mark.parametrize("pi", ["1.10.0"], indirect=True)
def test_no_session_leaves_nothing_on_disk(pi, server, home):
    def back_to_the_prompt(request):
        [line] = [line for line in said(request)[-1].splitlines() if "user: Hello." in line]
        return calls(tobe(line[1:13], "In memory."))

    server.script(calls(call("bash", command="true"), call("life")), back_to_the_prompt)
    pi.print("--no-session", "Hello.")
    assert said(server.requests[-1]) == ["Hello.", "note: In memory."] and not home.exists()


@pytest.mark.parametrize("pi", ["0.61.1", "1.10.0"], indirect=True)
def test_a_model_that_keeps_failing_is_reminded_once_and_then_stopped(pi, server, home):
    configure(home, "[limits]\nrepeats = 5")
    server.default = calls(call("bash", command="exit 1"))
    with pi.rpc() as rpc:
        rpc.prompt("Go.")
    reminded = [bool(tag_in(request.messages[-1].sent)[2]) for request in server.requests]
    assert reminded == [False, False, False, True, False] and "limits.repeats" in rpc.warnings[0]


@pytest.mark.parametrize("pi", ["0.61.1"], indirect=True)
def test_a_session_of_the_patched_pi_goes_on_from_its_graph(pi, server, project, home):
    home.mkdir(mode=0o700)
    shutil.copy(DATA / "v4" / "playfilo-v4.db", home / "playfilo.db")
    old = min((DATA / "v4" / "sessions").iterdir()).read_text().replace("/tmp/demo-project", str(project))
    meanwhile = {"type": "message", "id": "0000aaaa", "parentId": "113c6393", "timestamp": "2026-12-26T00:00:00.000Z"}
    meanwhile["message"] = {"role": "user", "content": "Said without the patch.", "timestamp": 1}
    pi.file.write_text(f"{old}{json.dumps(meanwhile)}\n")

    server.script("Welcome back.", jump_to("Welcome back.", "Still travelling."), "Good.")
    pi.print("I moved over.", "Jump.")
    first, _, last = server.requests
    assert "use a trough" in first.text and "Jumping." not in first.text  # The file has it the other way round.
    assert said(first)[-3:] == ["Herb plan is complete. ✅", "Said without the patch.", "I moved over."]
    assert said(last) == [*said(first), "Welcome back.", "note: Still travelling."]
    with open_store(load_config()) as store:
        again = ingest(store, read_source(pi.file, pytest.fail))
        assert again.added == 0 and [session.head for session in sessions.recent(store, None)] == [again.session.head]
        path = [*graph.ancestors(store, again.session.head)][::-1]
        assert [shown.message.text for shown in context(path)][-1] == "Good."
        assert "461681dda6f8415c9aa35b0fc38a3a650aa5a1a1c8680df70beaef7cc8ee0d44" in {node.id for node in path}
