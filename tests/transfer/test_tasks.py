"""A session's tasks go where it goes."""

import json

from playfilo.config import load_config
from playfilo.store import sessions
from playfilo.store.opening import open_store
from playfilo.transfer.export import jsonl
from tests.support.crew import bash, crewed
from tests.support.director import directed
from tests.support.graphs import sql
from tests.support.running import playfilo
from tests.support.whole import problems


async def test_a_task_is_pushed_exported_continued_and_forgotten_with_its_path(project, home, tmp_path):
    async with crewed() as crew:
        await crew.delegate(files="own", one=[bash("echo > x")])
    parent, url = crew.agent.session_id, str(tmp_path / "team.db")
    assert "of 2 sessions" in playfilo("push", url, parent, "--files").stdout and problems(url) == []
    with open_store(load_config()) as store:
        (task,) = (each for each in sessions.recent(store, None) if each.id != parent)
        _, *lines = map(json.loads, jsonl(store, task))
    assert [line["parentId"] for line in lines] == [None, *(line["id"] for line in lines[:-1])]
    async with directed(session=task.id, store=url) as run:
        await run.prompt()
    assert run.agent.session_id != task.id and problems(url) == []
    assert "1 task" in playfilo("forget", "--session", parent, "--yes").stdout
    assert sql(home, "SELECT id FROM nodes") == [] and problems() == []
