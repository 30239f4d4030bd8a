import asyncio

import pytest

from playfilo.config import load_config
from playfilo.errors import PlayfiloError
from playfilo.formats.read import read_source
from playfilo.memory.search import search
from playfilo.memory.view import View
from playfilo.store import sessions
from playfilo.store.opening import open_store
from playfilo.transfer.importing import find_files, import_files
from playfilo.transfer.ingest import ingest
from playfilo.tui.history import save_prompt
from playfilo.upkeep import forget_session
from tests.support.fake_server import Reply, call
from tests.support.graphs import original_home, pi_file, reply, said, sql, user
from tests.support.running import agent_on
from tests.support.whole import problems

PRIVATE = "qzxjvkwprivate"


async def two_sessions(server):
    """The second forks off the first, which then goes on to something private."""
    work = call("bash", command=f"echo {PRIVATE} | tee note.txt; seq 3000")
    server.script("Beans.", "Peas.", Reply(calls=[work]), Reply(calls=[call("bash", command="rm note.txt")]), "Done.")
    async with agent_on(server) as first:
        await first.prompt("what to plant?")
        async with agent_on(server, from_node=first.head) as second:
            await second.prompt("what else?")
        await first.prompt(f"write down {PRIVATE}")
        for typed in ("what else?", f"write down {PRIVATE}"):
            save_prompt(first, typed)
    return first.session_id, second.session_id


def test_what_only_it_needs_goes_and_its_fork_continues(store, home, project, server, run, traces):
    first, second = asyncio.run(two_sessions(server))
    run("fsck", "--repair")
    assert len(traces(PRIVATE)) >= 6
    kept = sessions.node_ids(store, second)

    assert "To stay: " in run("forget", "--session", first[:8], stdin="y\n")

    assert traces(PRIVATE) == [] and problems() == []
    assert {node_id for (node_id,) in store.query("SELECT id FROM nodes")} == set(kept.values())
    assert next(home.glob("history/*")).read_text() == '"what else?"\n'
    assert search(View(store, "/elsewhere", None, None), "beans") == []
    assert "All else is in use" in run("gc")

    async def go_on():
        server.script("Leeks.")
        async with agent_on(server, continue_latest=True) as agent:
            await agent.prompt("and?")

    asyncio.run(go_on())
    assert [text for _, text in said(server.requests[-1])] == [
        "what to plant?",
        "Beans.",
        "what else?",
        "Peas.",
        "and?",
    ]
    assert problems() == []


def test_an_import_does_not_bring_it_back(store, tmp_path, run):
    file = pi_file(tmp_path / "old.jsonl", [user(PRIVATE), reply("ok")])
    ingest(store, read_source(file, print))
    assert f"still in {file}" in run("forget", "--session", file, "--yes")
    [outcome] = import_files(store, find_files(file), print)
    assert outcome.state == "forgotten"
    assert store.value("SELECT COUNT(*) FROM blobs") == 0 and problems() == []


def test_an_open_session_a_no_and_an_unknown_id_change_nothing(home, project, server, run):
    async def talk():
        server.script("Hello.")
        async with agent_on(server) as agent:
            await agent.prompt("hi")
            with pytest.raises(PlayfiloError, match="open in another process"):
                run("forget", "--session", agent.session_id, "--yes")
        return agent.session_id

    session_id = asyncio.run(talk())
    for name, answer, message in [
        (session_id, "n\n", "Nothing was"),
        (session_id, "", "--yes"),
        ("x", "y", "no session"),
    ]:
        with pytest.raises(PlayfiloError, match=message):
            run("forget", "--session", name, stdin=answer)
    assert sql(home, "SELECT id FROM pf_sessions") == [(session_id,)] and list(home.glob("sessions/*/*.jsonl"))


def test_running_it_again_completes_it(home, project, server, run, traces, monkeypatch):
    def fail(*arguments, **options):
        raise OSError("cut short")

    first, _ = asyncio.run(two_sessions(server))
    for module, name in [(forget_session.dropping, "drop"), (forget_session.snapshot_stores, "collect")]:
        with monkeypatch.context() as patch, pytest.raises(OSError, match="cut short"):
            patch.setattr(module, name, fail)
            run("forget", "--session", first[:8], "--yes")
        assert traces(PRIVATE)
    run("forget", "--session", first[:8], "--yes")
    assert traces(PRIVATE) == [] and problems() == []


def test_sessions_of_the_first_playfilo(home, run):
    files = original_home(home)
    with open_store(load_config()) as store:
        ids = [ingest(store, read_source(file, print)).session.id for file in files]
    for session_id in ids:
        run("forget", "--session", session_id, "--yes")
        assert problems() == []
    assert sql(home, "SELECT id, role FROM nodes") == [] and not list(home.glob("sessions/*"))
