import pytest

from playfilo.session import long_paths
from playfilo.store.base import StoreError
from tests.support.graphs import lines_of
from tests.support.running import agent_on
from tests.support.transcripts import pi_session, write


@pytest.mark.parametrize("failing_page", [None, 2])
async def test_a_path_that_is_copied_in_pages_is_whole_even_if_one_fails(server, project, monkeypatch, failing_page):
    pages, commit = [], long_paths.commit

    def counted(store, change):
        pages.append(len(change.records))
        if len(pages) == failing_page:
            raise StoreError("The disk is full.")
        commit(store, change)

    monkeypatch.setattr(long_paths, "PAGE", 4)
    monkeypatch.setattr(long_paths, "commit", counted)
    records = pi_session(cwd=str(project), turns=[f"turn{number}" for number in range(5)])
    async with agent_on(server, session=write(project / "pi.jsonl", records)) as agent:
        await agent.prompt("more")
    assert pages == [2, 4, 4][:failing_page]
    assert [line["message"] for line in lines_of(agent.session_file)[1:11]] == [line["message"] for line in records[1:]]
    assert list(agent.session_file.parent.iterdir()) == [agent.session_file]
    async with agent_on(server, session="pi-1") as again:
        await again.prompt("last")
    assert again.session_id == agent.session_id
    assert all(word in server.requests[-1].text for word in ("turn0", "turn4", "more"))
