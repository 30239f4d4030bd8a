import json
import os
import pty
import re
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from playfilo import __version__
from tests.support import processes
from tests.support.fake_server import Failure, Hold, Reply, call
from tests.support.graphs import jump, original_home, pi_file, said, sql, user
from tests.support.running import COMMAND, agent_on, configure, playfilo


def start(server, *arguments, **streams):
    command = [*COMMAND, "-p", *arguments, *server.args()]
    return processes.start(command, **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | streams)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state and not state.startswith("Z")


async def continued(server):
    async with agent_on(server, continue_latest=True) as agent:
        await agent.prompt("go on")
    return said(server.requests[-1])


def test_the_main_job(server, project):
    (project / "app.py").write_text("print(1 - 1)\n")

    def back_to_the_prompt(request):
        return jump(re.search(r"\[(\w+)\] +now user", request.messages[-1].text)[1], "it is fixed")

    edit = call("edit", path="app.py", edits=[{"oldText": "-", "newText": "+"}])
    work = Reply("Fixing.", calls=[edit, call("bash", command="cat app.py"), call("life", ancestors=9)])
    server.script(work, back_to_the_prompt, "All done.", "Still done.")
    done = playfilo("-p", "fix it", "@app.py", *server.args(), stdin="\ufeffpiped log\r\n")
    assert done.stdout == "All done.\n" and "jumped" in done.stderr and "Fixing." in done.stderr
    assert re.fullmatch(r"fix it\n\n.*print\(1 - 1\).*\n\npiped log", server.requests[0].text, re.DOTALL)
    assert (project / "app.py").read_text() == "print(1 + 1)\n"

    assert playfilo("-c", "and now?", "--base-url", server.options()["base_url"]).stdout == "Still done.\n"
    assert "app.py" in server.requests[-1].messages[0].text.partition("NOTE]: it is fixed")[2]
    (session,) = json.loads(playfilo("sessions", "--json").stdout)
    assert session["cwd"] == str(project) and f"[{session['head'][:12]}]" in playfilo("life").stdout
    assert [action["type"] for action in json.loads(playfilo("trace", "--json").stdout)] == ["BOOT", "INCARNATE"]
    assert json.loads(playfilo("recall", "HEAD", "--json").stdout)["text"] == "Still done."


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_ends_the_tools_process_group_and_the_session_continues(server, project, number):
    server.script(Reply(calls=[call("bash", command="sleep 300 & echo $! > pid.new; mv pid.new pid; wait")]))
    with start(server, "go") as process:
        wait_for((project / "pid").exists)
        process.send_signal(number)
        assert process.wait() == 130
    assert not is_alive(int((project / "pid").read_text()))
    assert "Aborted" in (await continued(server))[2][1]


async def test_killed_during_a_call_the_outcome_is_unknown_and_nothing_runs_again(server, project):
    server.script(Reply(calls=[call("bash", command="echo ran >> log; kill -9 $PPID")]))
    with start(server, "go") as process:
        assert process.wait() == -signal.SIGKILL
    assert "Interrupted, outcome unknown" in (await continued(server))[2][1]
    assert (project / "log").read_text() == "ran\n"


async def test_killed_after_a_jump_the_resume_ends_with_the_note(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("one")
    server.script(jump(agent.head), hold := Hold())
    with start(server, "-c", "two") as process:
        hold.wait()
        process.kill()
    *before, last = [text for _, text in await continued(server)]
    assert before == ["one", "OK."]
    assert last.startswith("[SYSTEM / INCARNATION NOTE]: m") and last.endswith("</user_message>\n\ngo on")


async def test_when_retries_run_out_it_exits_with_1_and_the_cause(server, project, home):
    configure(home, "[retry]\nfirst_wait = 0\nattempts = 1")
    server.script(Failure.overloaded(), Failure.overloaded())
    done = playfilo("-p", "first", *server.args(), code=1)
    assert not done.stdout and re.search(r"Retry 1 of 1.*\nplayfilo: .*gave up after 1 retry", done.stderr)
    assert await continued(server) == [("user", "first\n\ngo on")]


async def test_a_rewind_is_remembered_and_from_starts_a_new_session(server, project):
    async with agent_on(server) as agent:
        await agent.prompt("one")
        first = agent.head
        await agent.prompt("two")
    assert agent.head[:12] in playfilo("rewind", first[:10]).stdout
    assert [text for _, text in await continued(server)] == ["one", "OK.", "go on"]
    playfilo("-p", "three", "--from", agent.head, *server.args())
    assert server.requests[-1].text.split() == ["one", "OK.", "two", "OK.", "three"]


def test_on_a_terminal_progress_goes_to_stderr_and_escapes_stay_text(server, project):
    server.script(Reply("Hm \x1b]0;title\x07", calls=[call("bash", command="echo hi")]), "Answer.")
    master, slave = pty.openpty()
    with start(server, "go", stderr=slave) as process:
        os.close(slave)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(master, 4096):
                shown += chunk
        assert process.stdout.read() == b"Answer.\n"
    os.close(master)
    assert "● bash echo hi".encode() in shown and rb"\x1b]0;title" in shown and b"\x1b]" not in shown


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["-p", "hi"], 1, "No API key found"),
        (["-p"], 2, "no prompt"),
        (["-p", "hi", "--model", "antropic/x"], 2, "Did you mean anthropic/x"),
        (["-p", "hi", "--thinking", "hard"], 2, "--thinking"),
        (["-p", "hi", "--tools", "read,grep"], 2, "no tool grep"),
        (["-p", "hi", "@missing.txt"], 1, "missing.txt"),
        (["-p", "hi", "-c", "--session", "x"], 2, "only one of"),
        (["-p", "hi", "--session", "notes.txt"], 1, "holds no session"),
        (["-p", "hi", "--store", "notes.txt"], 1, "not a Playfilo store"),
        (["--store", "notes.txt", "life"], 1, "not a Playfilo store"),
        (["life", "--store", "missing.db"], 1, "no store at"),
        (["life", "--store", "~nobody-here/x.db"], 1, "no store at"),
        (["recall", "abc"], 1, "not found"),
    ],
)
def test_bad_input_gets_one_message_and_overwrites_nothing(project, arguments, code, message):
    (project / "notes.txt").write_text("my notes\n" * 100)
    done = playfilo(*arguments, code=code)
    assert message in done.stderr and not done.stdout
    assert {file.name: file.read_text() for file in project.iterdir()} == {"notes.txt": "my notes\n" * 100}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = ", "line 1|end of document"),
        ('modle = "x"', "did you mean model"),
        ('[limits]\nsteps = "many"', "limits.steps must be a whole number"),
        ("retry = 3", r"must be a table, written \[retry\]"),
    ],
)
def test_a_malformed_config_is_named(project, home, text, message):
    configure(home, text)
    assert re.search(f"config.toml: .*({message})", playfilo("-p", "hi", code=1).stderr)


def test_a_refused_connection_is_one_message(server, project):
    with type(server)() as closed:
        arguments = closed.args()
    (line,) = playfilo("-p", "hi", *arguments, code=1).stderr.splitlines()
    assert closed.url in line


def test_reading_commands_create_nothing_and_read_the_originals_store(project, home):
    assert "Nothing has been recorded" in playfilo("life").stdout and not home.exists()
    original_home(home)
    nodes = json.loads(playfilo("life", "--json", "--ancestors", 2).stdout)
    assert [(node["role"], node["target"]) for node in nodes] == [
        ("assistant", False),
        ("toolResult", True),
        ("assistant", True),
    ]
    assert sql(home, "SELECT COUNT(*) FROM nodes") == [(51,)]


def test_version_and_models():
    assert playfilo("--version").stdout == f"{__version__}\n"
    assert re.search(r"anthropic/claude\S+ +[\d,]+ +[\d.]+ +[\d.]+  no key", playfilo("--list-models", "Claude").stdout)


def test_the_demo_needs_no_key_and_leaves_nothing(project, home):
    done = playfilo("demo")
    assert "scripted" in done.stderr and "1 file restored" in done.stderr
    assert "task 2 at [" in done.stdout and "Changed 1 file: bill.py" in done.stdout
    assert "branch of" in done.stdout and "ANTHROPIC_API_KEY" in done.stdout
    assert not home.exists() and not list(project.iterdir())


async def test_a_key_in_another_programs_file_does_not_reach_the_store(server, project, home):
    key = server.environ["OPENAI_API_KEY"]
    files = [
        pi_file(project / f"{name}.jsonl", [user(f"{name} {key}")], name) for name in ("imported", "shown", "resumed")
    ]
    playfilo("import", files[0], env=server.environ)
    playfilo("export", files[1], env=server.environ)
    async with agent_on(server, session=files[2]) as agent:
        await agent.prompt("go")
    stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert b"imported [[" in stored and key.encode() not in stored
