"""An extension that fails to load may have been a gate."""

import pytest

from playfilo import events
from tests.support.director import directed
from tests.support.fake_server import CHAT, Reply, call
from tests.support.running import playfilo


@pytest.fixture(autouse=True)
def gate(project):
    (project / "gate.py").write_text("import no_such_module")


async def test_with_nobody_to_ask_only_readers_run(project):
    async with directed(extensions=["gate.py"]) as run:
        start = await run.prompt()
        await run.prompt([run.call("bash", command="touch a"), run.call("read", path="gate.py")])
        shell, read = (end.result for end in run.seen(events.ToolEnd))
        assert shell.is_error and "gate.py failed to load" in shell.text and not read.is_error
        assert "failed to load" in await run.jump(start, "restore")
        assert "A note." in await run.jump(start, "keep")
    assert not (project / "a").exists() and "--skip-broken-extensions" in run.seen(events.Notice)[0].text


async def test_the_user_is_asked_until_they_agree(project):
    answers = ["Not now", None, "Go on"]

    async def ask(question, choices):
        assert "gate.py" in question and "Go on" in choices
        return answers.pop(0)

    async with directed(extensions=["gate.py"], ask=ask) as run:
        await run.prompt([run.call("write", path=name, content="") for name in "abcd"])
    assert [(project / name).exists() for name in "abcd"] == [False, False, True, True]


@pytest.mark.parametrize("flags", [[], ["--skip-broken-extensions"]])
def test_the_flag_goes_on_unasked(project, server, flags):
    server.script(Reply(calls=[call("bash", command="touch a")]))
    done = playfilo(*server.args(CHAT), "-e", "gate.py", *flags, "-p", "go", env=server.environ)
    assert "no_such_module" in done.stderr and (project / "a").exists() == bool(flags)
