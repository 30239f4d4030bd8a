import asyncio
import os
import signal
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from playfilo.agent.tool import ToolError, environment_of, within
from playfilo.errors import PlayfiloError
from playfilo.history.jsontext import dumps
from playfilo.sandbox import jobs as jobs_module
from playfilo.text import MASK
from playfilo.tools import bash
from playfilo.tools.bash import BASH
from playfilo.tools.edit import EDIT
from playfilo.tools.job import JOB
from playfilo.tools.read import READ
from playfilo.tools.write import WRITE
from tests.support.toolbox import SECRET, context_in
from tests.tools.test_bash import is_running, until

WAIT = "until [ -e go ]; do sleep 0.01; done"


@pytest.fixture
async def context(project):
    context = context_in(project)
    yield within(environment := environment_of(context), context)
    await environment.jobs.close()


@pytest.fixture
def jobs(context):
    return environment_of(context).jobs


@pytest.fixture
def use(context):
    async def use(tool, **arguments):
        return (await tool.run(arguments, context)).content[0].text

    return use


async def test_a_job_is_started_read_and_awaited(use, jobs, project):
    assert "Started job 1." in await use(BASH, command=f"echo one; {WAIT}; echo {SECRET}; exit 3", background=True)
    log = jobs.get(1).info.output_path
    await until(log.read_text)
    assert (await use(JOB, id=1, action="output")).startswith("one\n\n[Job 1 (")
    assert (await use(JOB, id=1, action="wait", timeout=0.01)).startswith("[No new output]\n\n[Job 1 (")
    (project / "go").touch()
    assert (await use(JOB, id=1, action="wait")).startswith(f"{MASK}\n\n[Job 1 (")
    assert jobs.get(1).info.exit_code == 3 and not jobs.take_news()
    assert log.read_text() == f"one\n{MASK}\n" and not log.is_relative_to(project)


async def test_a_job_that_ends_at_once_says_how(use, jobs, monkeypatch):
    monkeypatch.setattr(bash, "_FIRST_MOMENT", 60)
    said = await use(BASH, command="echo no; exit 2", background=True)
    assert said.startswith("no\n\n[Job 1 (echo no; exit 2) ended with exit code 2.") and not jobs.take_news()


async def test_a_job_that_ends_in_an_ampersand_lasts_as_long_as_its_processes(use, jobs, project):
    command = f"({WAIT}; echo late) & (exit 3) &\n"
    assert "Started job 1." in await use(BASH, command=command, background=True)
    assert [job.command for job in jobs.running()] == [command]
    (project / "go").touch()
    said = await use(JOB, id=1, action="wait")
    assert said.startswith("late\n") and "exit code 3" in said


async def test_a_command_outside_the_sandbox_hears_that_its_tmp_is_another(use, project):
    command = "echo 'open /tmp/body.md: no such file or directory'; exit 1"
    assert "/tmp is the machine's own" in await use(BASH, command=command, outside_sandbox=True)
    assert "machine's own" not in await use(BASH, command=command)


async def test_stopping_and_closing_end_every_process(use, jobs):
    for _ in range(2):
        await use(BASH, command="sleep 300 & echo $!; wait", background=True)
    logs = [job.info.output_path for job in jobs.all.values()]
    await until(lambda: all(log.read_text() for log in logs))
    assert "wait) was stopped" in await use(JOB, id=1, action="stop")
    assert [is_running(int(log.read_text())) for log in logs] == [False, True]
    await jobs.close()
    assert not is_running(int(logs[1].read_text()))


async def test_a_running_command_is_sent_to_the_background_and_loses_its_timeout(use, jobs, project):
    assert not jobs.send_to_background()
    call = asyncio.create_task(use(BASH, command=f"{WAIT}; seq 100000", timeout=0.2))
    await asyncio.sleep(0)
    assert jobs.send_to_background() and "to the background, as job 1" in await call
    await asyncio.sleep(0.3)
    (project / "go").touch()
    await until(lambda: not jobs.running())
    news = jobs.take_news()
    assert not jobs.take_news()
    assert "ended with exit code 0" in news[0] and news[0].endswith("\n100000") and len(news[0]) < 3000
    assert len(jobs.get(1).info.output_path.read_text().split()) == 100_000


async def test_an_aborted_wait_leaves_the_job_running(use, jobs):
    await use(BASH, command="sleep 300", background=True)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(use(JOB, id=1, action="wait"), 0.05)
    assert jobs.get(1).info.running


async def test_refusals(use, monkeypatch):
    monkeypatch.setattr(jobs_module, "MAX_RUNNING", 1)
    with pytest.raises(ToolError, match="could not start"):
        await use(BASH, command="a\0", background=True)
    await use(BASH, command="sleep 300", background=True)
    with pytest.raises(PlayfiloError, match="Stop one first"):
        await use(BASH, command="true", background=True)
    with pytest.raises(PlayfiloError, match=r"no job 2. The jobs are 1 \(sleep 300\)"):
        await use(JOB, id=2, action="stop")


async def test_what_a_command_leaves_behind_is_found(use, jobs):
    pid = int(await use(BASH, command="sleep 304 > /dev/null 2>&1 & echo $!"))
    try:
        await until(lambda: jobs.left_running() == [(pid, "sleep 304")])
    finally:
        os.kill(pid, signal.SIGKILL)


async def test_a_job_ends_when_playfilo_is_killed(project):
    script = (
        "import asyncio, os, pathlib\n"
        "from playfilo.agent.tool import ToolContext\n"
        "from playfilo.tools.bash import BASH\n"
        "async def main(here=pathlib.Path.cwd()):\n"
        "    job = {'command': 'echo $$ > p; mv p pid; sleep 300', 'background': True}\n"
        "    await BASH.run(job, ToolContext(here, here, os.environ))\n"
        "    print(flush=True)\n"
        "    await asyncio.sleep(300)\n"
        "asyncio.run(main())"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        await until(Path("pid").exists)
        program.kill()
    await until(lambda: not is_running(int(Path("pid").read_text())))


def test_the_descriptions_that_every_request_pays_for_are_short():
    assert len(dumps([asdict(tool.spec) for tool in (READ, WRITE, EDIT, BASH, JOB)])) <= 3000
