import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playfilo.agent.tool import ToolError
from playfilo.sandbox.environment import Environment
from playfilo.text import MASK
from playfilo.tools import output, processes
from playfilo.tools.bash import BASH, run_shell
from playfilo.tools.job import JOB
from tests.support.toolbox import SECRET, call, context_in, said


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("command", "text", "is_error"),
    [
        ("echo a; echo b >&2; echo c > /dev/stdout", "a\nb\nc\n", False),
        ("echo no; exit 3", "no\n\n[Exit code 3]", True),
        ("kill -9 $$", "[No output]\n\n[Exit code 137]", True),
        ("cat; read line || echo closed", "closed\n", False),
        ("yes | head -1", "y\n", False),
        (r"printf 'caf\xe9 \xe2\x82'", "caf\ufffd \ufffd", False),
        ("exec >&- 2>&-; sleep 0.05; exit 4", "[No output]\n\n[Exit code 4]", True),
    ],
)
async def test_output_and_status(project, command, text, is_error):
    result = await call(BASH, project, command=command)
    assert (result.content[0].text, result.is_error) == (text, is_error)


async def test_the_folder_and_environment_are_the_contexts(project, monkeypatch):
    monkeypatch.chdir(project.parent)
    outcome = await run_shell("echo $PWD $ONLY ${LANG-unset}", context_in(project, environ={"ONLY": "this"}))
    assert outcome.output == f"{project} this unset\n"


async def test_output_streams_while_the_command_runs(project):
    pieces = []
    context = context_in(project, progress=lambda text: (pieces.append(text), (project / "seen").touch()))
    await run_shell("echo one; until [ -e seen ]; do sleep 0.01; done; echo two", context, 60)
    assert pieces == ["one\n", "two\n"]


@pytest.mark.parametrize("last", [2001, 200_000])
async def test_long_output_gives_its_end_and_keeps_the_whole(project, last):
    result = await call(BASH, project, command=f"seq {last}")
    tail, notice = result.content[0].text.split("\n\n")
    kept = Path(result.details["fullOutputPath"])
    assert tail.split("\n") == [str(number) for number in range(last - 1999, last + 1)]
    assert f"{last:,} lines" in notice and str(kept) in notice
    assert kept.read_text().split() == [str(number) for number in range(1, last + 1)]
    assert (kept.stat().st_mode & 0o777, kept.parent.stat().st_mode & 0o777) == (0o600, 0o700)


async def test_output_that_fits_leaves_no_file_or_descriptor(project):
    context, descriptors = context_in(project), len(list(Path("/dev/fd").iterdir()))
    outcome = await run_shell("seq 2000", context)
    assert (outcome.truncated, outcome.full_output_path, context.output_folder.exists()) == (False, None, False)
    assert len(list(Path("/dev/fd").iterdir())) <= descriptors


async def test_the_kept_file_is_bounded(project, monkeypatch):
    monkeypatch.setattr(output, "MAX_KEPT_BYTES", 2**21)
    outcome = await run_shell(r"head -c 5000000 /dev/zero | tr '\0' x; echo; echo end", context_in(project))
    assert outcome.output == "x" * 49_995 + "\nend\n"
    assert outcome.full_output_path.stat().st_size == 2**21
    assert "The first 2 MB" in outcome.notice


async def test_the_tail_survives_a_folder_that_cannot_be_written(project):
    (project / "file").touch()
    outcome = await run_shell("seq 3000", context_in(project, output_folder=project / "file" / "folder"))
    assert outcome.output.endswith("3000\n") and outcome.full_output_path is None
    assert "could not be kept" in outcome.notice


@given(st.lists(st.sampled_from([SECRET, "sk-", "é€", "\n", "s"])), st.integers(1, 40))
def test_secrets_are_masked_wherever_the_chunks_break(tmp_path, parts, size):
    async def feed():
        collected = output.Output(context_in(tmp_path, progress=pieces.append))
        for start in range(0, len(data), size):
            collected.add(data[start : start + size])
        collected.add(b"", final=True)
        return collected.tail()

    data, pieces = "".join(parts).encode(), []
    assert asyncio.run(feed()) == "".join(pieces) == data.decode().replace(SECRET, MASK)


async def test_no_cut_leaves_part_of_a_secret(project):
    pieces = []
    outcome = await run_shell(f"yes {SECRET} | head -c 700030", context_in(project, progress=pieces.append))
    assert outcome.full_output_path.read_text() == f"{MASK}\n" * 20_000 + MASK
    assert "0123456" not in outcome.output + "".join(pieces)


@pytest.mark.parametrize(
    "child",
    [
        "sh -c 'echo $$; exec sleep 300'",
        "sh -c 'trap \"\" TERM; echo $$; exec sleep 300'",
        pytest.param(
            "timeout 300 sh -c 'echo $$; exec sleep 300'",
            marks=pytest.mark.skipif(sys.platform != "linux" or not shutil.which("timeout"), reason="Linux only"),
        ),
    ],
)
async def test_an_abort_ends_every_process_before_it_returns(project, monkeypatch, child):
    monkeypatch.setattr(processes, "KILL_AFTER_SECONDS", 0.5)
    pieces = []
    task = asyncio.create_task(run_shell(f"{child} & wait", context_in(project, progress=pieces.append)))
    await until(lambda: pieces)
    assert is_running(int(pieces[0]))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not is_running(int(pieces[0]))


async def test_a_command_may_clean_up_and_its_last_words_are_shown(project, monkeypatch):
    monkeypatch.setattr(processes, "KILL_AFTER_SECONDS", 60)
    pieces = []
    command = "trap 'echo bye; exit' TERM; echo ready; while :; do sleep 0.01; done"
    task = asyncio.create_task(run_shell(command, context_in(project, progress=pieces.append)))
    await until(lambda: pieces)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert "".join(pieces).endswith("bye\n")


@pytest.mark.parametrize("command", ["sleep 300", "yes"])
async def test_timeout(project, command):
    result = await call(BASH, project, command=command, timeout=0.1)
    assert result.is_error and "[Stopped after 0.1 s." in result.content[0].text


async def test_a_background_child_can_still_print_after_playfilo_has_exited(project):
    server = "for i in $(seq 6000); do [ -e go ] && break; sleep 0.01; done; seq 100000 && touch survived"
    script = (
        "import asyncio, os, pathlib, sys\n"
        "from playfilo.agent.tool import ToolContext\n"
        "from playfilo.tools.bash import run_shell\n"
        "here = pathlib.Path.cwd()\n"
        "print(asyncio.run(run_shell(sys.argv[1], ToolContext(here, here, os.environ))).output)"
    )
    command = [sys.executable, "-c", script, f"({server}) & echo started"]
    ended = subprocess.run(command, capture_output=True, text=True, env=dict(os.environ), timeout=50)
    assert (ended.stdout, ended.stderr) == ("started\n\n", "")
    (project / "go").touch()
    await until((project / "survived").exists)


@pytest.mark.parametrize(
    ("command", "message"), [("a\0b", "null byte"), ("#" * 3_000_000, "too long")], ids=["nul", "long"]
)
async def test_a_command_that_cannot_start(project, command, message):
    with pytest.raises(ToolError, match=message):
        await said(BASH, project, command=command)


async def test_a_working_folder_that_is_gone(project):
    with pytest.raises(ToolError, match=r"No such file.*gone"):
        await said(BASH, project / "gone", command="true")


async def test_a_missing_program_is_answered_with_its_numbered_name(project, monkeypatch):
    for name in ("snake3.11", "snake3", "snake2-config"):
        (project / name).touch(0o700)
    monkeypatch.setenv("PATH", f"{project}:/nowhere:{os.environ['PATH']}")
    assert (await said(BASH, project, command="snake a.py")).endswith("[There is no `snake` here. Try `snake3`.]")
    assert (await said(BASH, project, command="snak a.py")).endswith("[Exit code 127]")
    context = context_in(project, _environment=Environment(project, os.environ))
    results = [await BASH.run({"command": "snake a.py", "background": True}, context)]
    results.append(await JOB.run({"id": 1, "action": "wait"}, context))
    assert any("Try `snake3`" in result.content[0].text for result in results)
