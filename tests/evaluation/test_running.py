import json
import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from evaluation import results
from evaluation.arms import ARMS
from evaluation.attempt import attempt
from evaluation.cli import main
from evaluation.results import Settings
from evaluation.tasks import all_tasks
from tests.support.fake_server import ANTHROPIC, Failure, Hold, Reply, Tokens, call
from tests.support.needs import ROOT

TASKS = {task.name: task for task in all_tasks()}
EASY = TASKS["last-page"]
RECALL = [name for name, task in TASKS.items() if task.kind == "recall"]
SOLVE = Reply(calls=[call("write", path="paging.py", content=EASY.solution["paging.py"])])


def bash(command):
    return Reply(calls=[call("bash", command=command)])


@pytest.fixture(autouse=True)
def keys(scratch_environment, server, monkeypatch):
    for name, value in server.environ.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def run(server, tmp_path):
    def run(task=EASY, arm="memory", config=None, **settings):
        return attempt(task, arm, 1, Settings(**server.options() | settings), tmp_path, config)

    return run


@pytest.fixture
def command(server, tmp_path):
    def command(*arguments):
        given = [*server.args(), "--out", str(tmp_path), "--tasks", EASY.name, "--arms", "baseline,memory"]
        given += arguments
        return CliRunner().invoke(main, given, catch_exceptions=False)

    return command


async def test_the_arm_with_delegate_is_charged_for_its_tasks(run, server):
    def adopt(request):
        return Reply(
            calls=[call("adopt", node=re.search(r"Task 1 \[(\w+)", request.messages[-1].text)[1])], usage=usage
        )

    usage = Tokens(input=100, output=10)
    delegating = Reply(calls=[call("delegate", tasks=["Solve it."], files="own")], usage=usage)
    server.script(
        delegating, replace(SOLVE, usage=usage), Reply("Solved.", usage=usage), adopt, Reply("Done.", usage=usage)
    )
    result = await run(arm="delegate")
    assert (result.solved, result.steps, result.output_tokens) == (True, 5, 50)


async def test_a_run_is_measured_with_the_branch_that_it_left(run, server, tmp_path, home):
    usage = Tokens(input=100, output=10, cache_read=800, cache_write=100)

    def jump(request):
        prompt = next(line for line in request.messages[-1].text.splitlines() if "page_count in" in line)
        target = re.search(r"\b[0-9a-f]{12}\b", prompt)[0]
        return Reply(calls=[call("tobe", target_node_hash=target, carryover_message="Fixed.")], usage=usage)

    look = Reply(calls=[call("life")], usage=usage)
    server.script(replace(SOLVE, usage=usage), look, jump, Reply("Done.", usage=usage))
    result = await run(**server.options(ANTHROPIC))
    assert (result.ending, result.solved, result.jumps, result.steps) == ("finished", True, 1, 4)
    assert (result.input_tokens, result.cached_tokens, result.output_tokens) == (4000, 3200, 40)
    assert result.cost == pytest.approx(4 * (100 * 3 + 10 * 15 + 800 * 0.3 + 100 * 3.75) / 1e6)
    assert "Fixed." in (tmp_path / "sessions/last-page.memory.1.jsonl").read_text()
    assert not home.exists()


@pytest.mark.parametrize("name", RECALL)
async def test_a_fact_is_in_reach_of_the_memory_tools_and_of_nothing_else(run, server, name):
    task = TASKS[name]
    look = call("bash", command="git log -p --all; grep -r '' .. ~ --exclude-dir=.git")
    searches = [call("search", query=fact) for fact in task.facts]
    # One more call, since the last result of a batch may carry an id whatever it found.
    server.script(Reply(calls=[look]), Reply(calls=[*searches, call("bash", command="true")]))
    await run(task)
    _, looked, searched = server.requests
    assert task.facts and all(text.splitlines()[0] in looked.text for text in task.files.values())
    assert [fact for fact in task.facts if fact in looked.system + looked.text] == []
    answers = [message.text for message in searched.messages[-len(searches) - 1 : -1]]
    for fact, answer in zip(task.facts, answers, strict=True):
        assert fact in answer and re.search(r"\b[0-9a-f]{12}\b", answer)


async def test_the_baseline_has_no_memory_and_no_way_around_that(run, server, monkeypatch, tmp_path):
    monkeypatch.setenv("PWD", str(ROOT))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    server.script(bash("env | grep -v ^LD_; python3 -c 'print(6 * 7)'"), bash(f"grep -r Seal {tmp_path}/scratch"))
    result = await run(TASKS["partner-header"], "baseline")
    last = server.requests[-1]
    assert last.tools == list(ARMS["baseline"]) and "X-Parcel" not in last.system + last.text
    assert str(ROOT) not in last.text and "\n42" in last.text
    assert (result.withheld, result.solved) == (1, False)


async def test_reading_an_exploration_outgrows_the_window_that_it_sets(run, server):
    pages = iter(["0", "1", "2"])

    def read_on(request):
        page = next(pages, None) if not request.wants_summary else None
        return bash(f"cat minutes/week-{page}*") if page else "So far, so good."

    server.default = read_on
    result = await run(TASKS["who-owns-it"], "baseline", window=100_000)
    assert result.outgrew_window and result.summaries


async def test_a_limit_ends_a_run_and_its_work_is_still_checked(run, server):
    server.script(SOLVE)
    result = await run(max_steps=1)
    assert (result.ending, result.solved, result.cost) == ("limit", True, None)

    server.script(replace(bash("true"), usage=Tokens(input=10_000)))
    result = await run(max_cost=0.01, **server.options(ANTHROPIC))
    assert (result.ending, result.solved, result.steps) == ("limit", False, 1)

    server.default = Hold()
    assert (await run(max_seconds=0.2)).ending == "timeout"


async def test_time_that_runs_out_in_a_retry_is_the_providers_failure_and_an_overflow_is_not(run, server, tmp_path):
    (config := tmp_path / "config.toml").write_text("[compaction]\nenabled = false\n")
    server.script(Failure.overflow())
    assert (await run(config=config)).ending == "overflow"
    server.script(Failure.rate_limit(retry_after=100))
    assert (await run(max_seconds=1.5)).ending == "provider"


def test_the_same_command_makes_only_the_runs_that_are_missing_or_that_the_provider_failed(command, server, tmp_path):
    server.script(SOLVE, "Done.", Failure.quota())
    first = command()
    assert first.exit_code == 1 and "provider failed: 1" in first.stdout
    assert ["tobe" in request.tools for request in server.requests] == [False, False, True]

    second = command()
    assert second.exit_code == 0 and len(server.requests) == 4
    assert re.search(r"memory vs baseline +\| 1 +\| +\| -100%", second.stdout)
    assert command().stdout == command("--report-only").stdout == second.stdout and len(server.requests) == 4

    command("--repeats", "2", "--arms", "Memory")
    found = [(each.arm, each.repeat, each.solved) for each in results.load(tmp_path, [EASY])]
    assert found == [("baseline", 1, True), ("memory", 1, False), ("memory", 2, False)]
    assert results.load(tmp_path, [replace(EASY, prompt="Edited.")]) == []

    other = command("--max-steps", "5")
    assert other.exit_code == 1 and "has results for max_steps = 60" in other.stderr
    assert json.loads((tmp_path / "settings.json").read_text())["max_steps"] == 60


def test_it_gives_up_on_a_provider_that_keeps_failing(command, server):
    server.default = Failure.bad_key()
    done = command("--tasks", "plain")
    assert done.exit_code == 1 and "3 runs in a row" in done.stderr and len(server.requests) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tasks", "nope"], "--tasks has no nope. Choose from dead-end,"),
        (["--arms", "nope"], "Choose from baseline, memory"),
        (["--model", ""], "make eval MODEL="),
        (["--model", "deepseek/any"], "Set DEEPSEEK_API_KEY"),
    ],
)
def test_a_mistake_is_named(command, server, arguments, message):
    done = command(*arguments)
    assert done.exit_code and message in done.stderr and not server.requests
