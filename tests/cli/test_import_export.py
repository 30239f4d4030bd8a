import json
import signal
import subprocess
from pathlib import Path

import pytest

from playfilo.config import load_config
from playfilo.history.context import live_path
from playfilo.history.repair import INTERRUPTED
from playfilo.store import graph, sessions
from playfilo.store.opening import open_store
from playfilo.transfer.importing import find_files, import_files
from tests.support.fake_server import PROTOCOLS
from tests.support.needs import public_data
from tests.support.processes import start
from tests.support.running import COMMAND, agent_on, playfilo
from tests.support.transcripts import claude_session, codex_session, pi_session, write


def test_with_no_path_the_usual_folders_are_listed_and_imported(project):
    user = Path.home()
    assert str(user / ".claude" / "projects") in playfilo("import").stderr
    files = [
        write(user / ".pi/agent/sessions/--garden--/a.jsonl", pi_session()),
        write(user / ".claude/projects/-garden/b.jsonl", claude_session()),
        write(user / ".claude/projects/-garden/only-a-title.jsonl", [{"type": "summary"}]),
        write(user / ".codex/archived_sessions/c.jsonl", codex_session()),
    ]
    before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]
    first = playfilo("import")
    assert first.stdout == "Imported 31 entries from 3 files. 1 file held no conversation.\n"
    assert "Claude Code: 2 files" in first.stderr and "only-a-title" not in first.stderr
    assert playfilo("import").stdout.startswith("Imported 0 entries from 0 files. 3 files had nothing new.")
    listed = json.loads(playfilo("sessions", "--all", "--json").stdout)
    assert {session["id"] for session in listed} == {"pi-1", "claude-1", "codex-1"}
    assert before == [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]


def test_failures_are_named_and_the_rest_is_imported(project):
    write(project / "in" / "\x1b[2Jjunk.jsonl", ["junk"])
    write(project / "in" / "torn.jsonl", [*pi_session(), '{"type": "mess'])
    done = playfilo("import", "missing.jsonl", "in", code=1)
    assert done.stdout == "Imported 2 entries from 1 file. 2 files failed. 1 line could not be read.\n"
    for named in ("Cannot read missing.jsonl", "\\x1b[2Jjunk.jsonl holds no session", "in/torn.jsonl:4: "):
        assert named in done.stderr


def test_a_forgotten_session_stays_out_and_does_not_stop_the_rest(project):
    playfilo("import", write(project / "a.jsonl", pi_session("gone")))
    playfilo("forget", "--session", "gone", "--yes")
    write(project / "b.jsonl", pi_session("kept", turns=["prune the roses"]))
    assert playfilo("import", ".").stdout == "Imported 2 entries from 1 file. 1 file held a forgotten session.\n"


def test_ctrl_c_keeps_what_is_done_and_the_next_run_does_the_rest(project):
    # The import cannot end before the signal: its warnings are more than the pipe holds.
    for number in range(60):
        write(project / f"{number:02}{'x' * 200}.jsonl", [*pi_session(f"s{number}"), *["damaged"] * 20])
    with start([*COMMAND, "import", "."], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        next(line for line in running.stderr if b"02xxx" in line)
        running.send_signal(signal.SIGINT)
        assert b"Run the same command again" in running.communicate()[1]
    assert running.returncode == 130
    assert "had nothing new" in playfilo("import", ".").stdout
    assert len(json.loads(playfilo("sessions", "--all", "--json").stdout)) == 60


def test_export_prints_each_format(project):
    records = pi_session(turns=["arrosé \ud83c"])
    playfilo("import", write(project / "s.jsonl", records))
    lines = playfilo("export", "pi-", env={"PYTHONIOENCODING": "ascii"}).stdout.splitlines()
    assert list(map(json.loads, lines)) == records
    assert "\n> arrosé \ufffd\n" in playfilo("export", "s.jsonl", "--format", "MD").stdout
    assert "<html" in playfilo("export", "pi-1", "--format", "html").stdout
    assert "There is no session 'nope'" in playfilo("export", "nope", code=1).stderr


@pytest.fixture
def public_sessions(home, project):
    """By session id: how many tool results there are since its last compaction."""
    with open_store(load_config(), create=True) as store:
        outcomes = list(import_files(store, find_files(public_data()), pytest.fail))
        assert len(outcomes) >= 7 and {outcome.state for outcome in outcomes} == {"imported"}
        heads = {outcome.session: sessions.get(store, outcome.session).head for outcome in outcomes}
        paths = {session_id: live_path(graph.ancestors(store, head)) for session_id, head in heads.items()}
    return {session_id: sum(node.kind == "toolResult" for node in path) for session_id, path in paths.items()}


def test_real_files_pass_fsck(public_sessions):
    playfilo("fsck")


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_real_files_are_continued_with_their_results(public_sessions, protocol, server):
    for session_id, results in public_sessions.items():
        async with agent_on(server, protocol, session=session_id, context_window=10**6) as agent:
            await agent.prompt("Where were we?")
        sent = server.requests[-1].messages
        assert sent[-1].text.endswith("Where were we?")
        assert sum(seen.role == "tool" and INTERRUPTED not in seen.text for seen in sent) == results > 0
