import shutil
from pathlib import Path

import pytest

from playfilo.history.messages import text_of
from playfilo.tools.bash import BASH
from tests.support.needs import need
from tests.support.toolbox import call

NO_EDITOR, NO_TERMINAL = "No editor can be opened here", "Commands have no terminal"
WAITS = "sleep 300; :"


@pytest.fixture(params=["outside", "sandbox"])
def says(request, repository, monkeypatch):
    for name in ("EDITOR", "VISUAL", "GIT_EDITOR", "PAGER"):
        monkeypatch.setenv(name, WAITS)
    for name, value in {"COUNT": "1", "KEY_0": "user.name", "VALUE_0": "Kept"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    with (Path.home() / ".gitconfig").open("a") as settings:
        settings.write(f'[core]\neditor = "{WAITS}"\n[sequence]\neditor = "{WAITS}"\n')

    async def outside(command):
        return text_of((await call(BASH, repository, command=command)).content)

    return outside if request.param == "outside" else request.getfixturevalue("box_in")(repository).says


async def test_what_would_wait_for_a_person_fails_and_the_advice_works(says):
    for command, expected in (
        ("git commit --amend", NO_EDITOR),
        ("git rebase -i --root", NO_EDITOR),
        ("${VISUAL:-$EDITOR} a", NO_EDITOR),
        ("read -s password </dev/tty", NO_TERMINAL),
        ("git -p log | $PAGER", "    one\n"),
        ("EDITOR=true git rebase -i --root", "Successfully rebased"),
        ("git -c core.editor=true commit --amend && git log --format=%cn", "\nKept\n"),
        ("EDITOR='sed -i.old s/one/two/' git commit --amend", "] two\n"),
    ):
        assert expected in await says(command), command


async def test_vim_runs_a_script_and_waits_for_no_keys(says):
    need(shutil.which("vim"), "Vim")
    assert "vim: there is no terminal here" in await says("true && vim +3 a")
    assert await says("vim -es -c s/one/two/ -c wq a; cat a") == "two\n"
