import json
import re
from contextlib import closing
from functools import partial

import pytest

from playfilo.history.nodes import short
from tests.support.fake_server import ANTHROPIC, PROTOCOLS, Hold, Reply, call
from tests.support.rpc import connected
from tests.support.running import COMMAND, agent_on, playfilo
from tests.support.terminal import ENTER, Terminal, ctrl
from tests.support.trees import state, texts, write
from tests.tui.conftest import launch  # noqa: F401


def writing(*contents):
    """Each attempt writes the next of these, and then answers."""
    left = list(contents)

    def step(request):
        if request.messages[-1].role == "tool":
            return "Written."
        return Reply(calls=[call("write", path="src/b.txt", content=left.pop(0))])

    return step


def test_try_picks_the_smallest_that_passes_and_the_others_can_be_adopted(server, repository):
    server.default = writing("good\nand long\n", "bad\n", "good\n")
    run = partial(playfilo, env=server.environ)
    done = run("try", "-n", "3", "--check", "grep good src/b.txt", "--pick", "--json", *server.args(), "Mend b.")
    attempts = sorted(json.loads(done.stdout), key=lambda each: (each["passed"], each["added"]))
    assert [(each["passed"], each["picked"]) for each in attempts] == [(False, False), (True, True), (True, False)]
    assert texts(repository)["src/b.txt"] == "good\n"
    assert "Written." in run("life").stdout and run("sessions").stdout.count("task)") == 3

    bad = short(attempts[0]["head"])
    assert "+bad" in run("adopt", "--diff", bad).stdout
    assert "conflicts in 1 file" in run("adopt", bad, code=1).stderr
    (repository / "src/b.txt").write_text("b\n")
    way_back = re.search(r"playfilo (rewind .*)", run("adopt", bad).stdout)[1]
    assert texts(repository)["src/b.txt"] == "bad\n"
    run(*way_back.split())
    assert texts(repository)["src/b.txt"] == "b\n"


def test_try_changes_nothing_if_none_passes_and_leaves_prompts_alone(server, repository):
    server.default, before = writing("x\n", "y\n"), state(repository)
    done = playfilo("try", "-n2", "--check", "false", "--pick", *server.args(), "Mend b.", env=server.environ, code=1)
    assert len(re.findall(r"(?m)^\d +failed +\+1 -1 .* [0-9a-f]{12}$", done.stdout)) == 2
    assert state(repository) == before
    assert "needs a check" in playfilo("try", "--pick", "Mend b.", code=2).stderr
    for words in (["try", "harder"], ["adopt", "pytest"], ["try", "to", "mend", "it"]):
        assert "No API key" in playfilo(*words, code=1).stderr


def test_the_chooser_outlasts_a_slip_and_a_conflict_and_names_what_it_cannot_bring(server, repository):
    server.script(Reply(calls=[call("bash", command="echo new > src/b.txt; echo l > run.log")]), "Mended.")
    with closing(Terminal([*COMMAND, "try", "-n1", *server.args(), "Mend b."], env=server.environ)) as terminal:
        terminal.sees("will not bring its changes to: run.log", "Enter takes none")
        terminal.submit("2", then="from 1 to 1")
        terminal.submit("1", then="+new")
        write(repository, {"src/b.txt": "mine\n"})
        terminal.submit("take 1", then="conflicts in 1 file")
        write(repository, {"src/b.txt": "b\n"})
        terminal.submit("take 1", then="Took attempt 1")
        terminal.ends()
    assert texts(repository)["src/b.txt"] == "new\n"


async def test_a_task_still_knows_its_part_after_an_overflow(server, repository):
    server.window = 16_000
    steps = [Reply(f"word{n} " * 2000, calls=[call("read", path="a.txt", limit=n)]) for n in range(1, 7)]
    server.default = lambda request: "A summary." if request.wants_summary else steps.pop() if steps else "Counted."
    server.script(Reply(calls=[call("delegate", tasks=["Count the lines."])]))
    async with agent_on(server, ANTHROPIC) as agent:
        await agent.prompt("Rewrite it all.")
    *of_task, answered = server.requests[1:]
    folded = [each.text for each in of_task if "They still hold" in each.text and not each.wants_summary]
    assert folded and all(text.count("That message was:\nCount the lines.") == 1 for text in folded)
    assert "Counted." in answered.text and "A summary." not in answered.text


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_every_provider_takes_a_tasks_requests(server, repository, protocol):
    calls = [
        call("read", path="a.txt"),
        call("delegate", tasks=["Look."]),
        call("delegate", tasks=["Look."], context="fresh"),
    ]
    server.script(Reply("Asking.", "Some thought of mine.", calls))
    async with agent_on(server, protocol) as agent:
        await agent.prompt("Go.")
    asking, *of_tasks, answered = server.requests
    assert answered.text.count("]:\nOK.") == 2
    for request in of_tasks:
        assert (request.system, request.body["tools"]) == (asking.system, asking.body["tools"])
        assert request.body.get("prompt_cache_key") == asking.body.get("prompt_cache_key")
    inherited = next(request for request in of_tasks if "Asking." in request.text)
    assert inherited.messages[:2] == answered.messages[:2]


async def test_rpc_has_records_of_its_own_for_tasks(server, repository):
    server.script(Reply(calls=[call("delegate", tasks=["Mend b."], files="own")]), *[writing("new\n")] * 2, "Done.")
    async with connected(partial(agent_on, server)) as client:
        records = await client.prompt("Go.")
        [start], [end] = (
            [each["task"] for each in records if each["type"] == kind] for kind in ("task_start", "task_end")
        )
        [began] = [each for each in records if each["type"] == "tool_execution_start"]
        assert (start["toolCallId"], end["state"], end["answer"]) == (began["toolCallId"], "done", "Written.")
        assert (await client.data("adopt", node=end["head"]))["files"] == ["src/b.txt"]
        assert (await client.data("btw", message="Why?"))["task"]["answer"] == "OK."


def test_the_terminal_app_shows_tasks_and_takes_an_attempt(launch, server, repository):  # noqa: F811
    server.script(
        Reply(calls=[call("delegate", tasks=["Count the lines."])]), Reply(calls=[call("read", path="a.txt")])
    )
    server.script(hold := Hold("There are twelve."), "An aside.", "Twelve, then.")
    app = launch()
    app.submit("How long?")
    app.sees("○ task 1 Count the lines. read a.txt")
    hold.wait()
    app.submit("/btw what is going on?")
    app.sees("│ An aside.")
    app.submit("/tasks Count")
    app.sees("── Tasks")
    app.press(ENTER)
    app.sees("still running")
    hold.release()
    app.sees("]: There are twelve.", "Twelve, then.")
    assert "An aside." not in server.requests[-1].text
    app.submit("/resume", then="no other session")
    app.submit("/tree", then="├ task 1: Count the lines.")
    app.press(ctrl("c"))

    server.default = writing("bad\n", "good\n")
    app.submit('/try -n 2 --check "grep good src/b.txt" Mend b.', then="+ good")
    app.press(ENTER)
    app.sees("Changed 1 file: src/b.txt. /undo")
    assert texts(repository)["src/b.txt"] == "good\n"
    app.submit("/undo", then="Restored 1 file")
    assert texts(repository)["src/b.txt"] == "b\n"
