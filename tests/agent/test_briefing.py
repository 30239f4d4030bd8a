"""What a session knows at its start."""

import asyncio
import re
import subprocess
from datetime import date, timedelta

import pytest

from playfilo import open_history
from playfilo.memory import briefing
from tests.support.fake_server import Reply, call
from tests.support.running import agent_on, configure, playfilo
from tests.support.tags import briefing_in
from tests.support.trees import repository


async def briefed(server, prompt="go", **options):
    async with agent_on(server, **options) as agent:
        await agent.prompt(prompt)
    return agent, briefing_in(server.requests[-1].messages[0].sent)


async def with_dead_end(server, prompt, *notes):
    server.script(*(Reply(calls=[call("tobe", carryover_message=note, files="restore")]) for note in notes))
    return (await briefed(server, prompt))[0]


async def test_it_has_the_date_the_platform_and_git_and_runs_no_program_of_the_repository(server, project):
    repository(project, {"a": "one", "b": "two", ".gitattributes": "* filter=x=y"})
    for setting in ("filter.x=y.clean", "core.fsmonitor"):
        subprocess.run(["git", "config", setting, f"touch {project.parent / 'ran'}; cat"], check=True)
    subprocess.run(["git", "branch", "-m", "fix/leak"], check=True)
    (project / "a").write_text("uno")
    (project / "new").touch()
    _, text = await briefed(server)
    assert f"{date.today()}. Platform: " in text and "Git: fix/leak; 1 file changed, 1 untracked; last commit" in text
    assert not (project.parent / "ran").exists()


async def test_it_names_the_last_sessions_and_their_dead_ends_in_300_tokens(server, project):
    for number in range(4):
        last = await with_dead_end(
            server, f"task {number} " + "語" * 200, *[f"idea {number}{n} " + "x" * 300 for n in "ab"]
        )
    _, text = await briefed(server)
    assert len(text.encode()) <= 1200 and re.findall(r"task (\d)", text) == ["3", "2", "1"]
    assert f"[{last.head[:12]}] just now: task 3" in text
    with open_history() as history:
        assert "idea 3b" in history.node(re.search(r"dead end \[(\w+)\]: idea 3b", text)[1]).message.text


@pytest.mark.parametrize("why", ["a setting", "no memory tools", "another project"])
async def test_other_sessions_are_left_out(server, project, home, tmp_path, why):
    await with_dead_end(server, "the earlier task", "the idea")
    configure(home, "[briefing]\nsessions = false" * (why == "a setting"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    options = {"no memory tools": {"tools": ["read"]}, "another project": {"cwd": elsewhere}}.get(why, {})
    _, text = await briefed(server, **options)
    assert "Today is" in text and "earlier task" not in text and "the idea" not in text


async def test_other_sessions_stay_out_of_exports_and_can_be_forgotten(server, project):
    earlier = await with_dead_end(server, "the earlier task", "the idea")
    agent, text = await briefed(server)
    assert "the earlier task" in text and "the idea" in text
    exports = {kind: playfilo("export", agent.session_id, "--format", kind).stdout for kind in ("jsonl", "md", "html")}
    assert not any(words in export for words in ("earlier task", "the idea") for export in exports.values())
    assert not any(earlier.head[:12] in exports[kind] for kind in ("md", "html"))
    playfilo("forget", "--session", earlier.session_id, "--yes")
    _, text = await briefed(server, session=agent.session_id)
    assert "Today is" in text and "earlier task" not in text and "the idea" not in text


async def test_it_comes_once_a_day_or_never(server, project, home, monkeypatch):
    class Tomorrow:
        today = staticmethod(lambda: date.today() + timedelta(days=1))

    async with agent_on(server) as agent:
        await agent.prompt("one")
        await agent.prompt("two")
        monkeypatch.setattr(briefing, "date", Tomorrow)
        await agent.prompt("three")
    assert [bool(briefing_in(message.sent)) for message in server.requests[-1].messages[::2]] == [True, False, True]
    configure(home, "[briefing]\nenabled = false")
    assert (await briefed(server))[1] == ""


async def test_an_abort_while_it_is_made_keeps_the_prompt(server, project):
    async with agent_on(server) as agent:
        running = asyncio.create_task(agent.prompt("keep me"))
        await asyncio.sleep(0)
        await agent.abort()
        assert (await running).stop_reason == "aborted" and agent.messages[0].text == "keep me"


async def test_a_session_of_another_work_tree_is_marked(server, project, tmp_path):
    repository(project, {"a": "one"})
    subprocess.run(["git", "worktree", "add", "-q", tmp_path / "linked"], check=True)
    await briefed(server, "over there", cwd=tmp_path / "linked")
    await briefed(server, "right here")
    _, text = await briefed(server)
    assert "just now, in another work tree: over there" in text and "just now: right here" in text
