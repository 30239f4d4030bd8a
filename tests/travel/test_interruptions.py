"""`playfilo rewind --files` when a signal comes half way through the files."""

import signal

import pytest

from playfilo.agent.events import Notice
from tests.support.director import directed
from tests.support.interrupting import rewind_interrupted
from tests.support.trees import git, repository, texts, write

START = dict.fromkeys("abcd", "0\n")
EDITED = dict.fromkeys("abcd", "1\n")


@pytest.fixture
async def early(project):
    repository(project, START)
    async with directed() as run:
        node = await run.prompt()
        await run.shell("echo 1 | tee a b c d")
    return node


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
async def test_a_signal_leaves_whole_files_and_prints_the_way_back(project, early, number):
    code, output = rewind_interrupted(early, number, at_write=2)
    assert (code, texts(project)) == (128 + number, START)
    async with directed(continue_latest=True) as run:
        way_back = output.partition("To get the files back: playfilo rewind ")[2].split()[0]
        await run.agent.rewind(way_back, files=True)
        assert (texts(project), run.seen(Notice)) == (EDITED, [])


@pytest.mark.parametrize("how", ["git checkout", "git checkout after the last file", "by hand"])
async def test_recovery_from_a_kill_does_not_undo_the_users_own_clean_up(project, early, how):
    assert rewind_interrupted(early, signal.SIGKILL, at_write=4 if "last" in how else 2)[0] == -signal.SIGKILL
    write(project, START) if how == "by hand" else git(project, "checkout", ".")
    async with directed() as run:
        (notice,) = run.seen(Notice)
        assert ("nothing was touched" in notice.text, texts(project)) == (True, START)
        await run.agent.rewind(notice.text.split()[-2], files=True, conversation=False)
    assert texts(project) == EDITED
