"""`open_agent(conversation=...)`, for a program that serves several people from one folder, and `settings`."""

import subprocess

import pytest

from playfilo import open_history
from playfilo.types import UsageError
from tests.support.fake_server import Reply, call
from tests.support.graphs import original_home, sql, tobe, write_lock
from tests.support.running import agent_on, configure


async def results(server, *calls, **options):
    """What a new session's model is told at its start, and then by each call."""
    server.script(Reply(calls=calls))
    async with agent_on(server, **options) as agent:
        await agent.prompt("Look around.")
    prompt, _, *answers = server.requests[-1].messages
    return prompt.sent, [answer.text for answer in answers]


async def test_a_conversation_reaches_its_own_sessions_and_nothing_else(server, project, home):
    subprocess.run(["git", "init", "-q"], check=True)
    original_home(home)
    ((of_the_first_playfilo,),) = sql(home, "SELECT id FROM nodes WHERE role = 'user' LIMIT 1")
    heads = {}
    for name in ("ann", "bob", None):
        server.script(Reply(calls=[call("write", path=f"{name}.txt", content="a line of some length\n")]))
        async with agent_on(server, conversation=name) as agent:
            await agent.prompt(f"The secret is quince-{name}.")
            heads[name] = agent.head

    others = [heads["bob"], heads[None], of_the_first_playfilo]
    looks = [call("search", query="secret"), call("life"), call("recall", hash=heads["ann"])]
    looks += [call("why", path=f"{name}.txt", line=1) for name in heads] + [call("trace", scope="project")]
    tries = [
        *(call("recall", hash=node) for node in others),
        *map(tobe, others),
        call("search", query="a", scope="all"),
    ]
    briefing, answers = await results(server, *looks, *tries, conversation="ann")
    assert all("quince-ann" in text for text in (briefing, *answers[:2], answers[3]))
    assert not [text for text in (briefing, *answers) if "quince-bob" in text or "quince-None" in text]
    assert all("reach" in text for text in answers[len(looks) :])

    server.script(Reply(calls=[call("delegate", tasks=["Look."], context="fresh")]), Reply(calls=looks[:1]))
    async with agent_on(server, conversation="ann") as agent:
        await agent.prompt("Have somebody look.")
    of_the_task = "".join(message.sent for message in server.requests[-2].messages)
    assert [name for name in heads if f"quince-{name}" in of_the_task] == ["ann"]

    briefing, (found,) = await results(server, call("search", query="secret"))
    assert "quince-None" in found and "quince-ann" not in briefing + found

    wide = {"conversation": "ann", "settings": {"scope": "all"}}
    _, (found,) = await results(server, call("search", query="secret", scope="all"), **wide)
    assert "quince-bob" in found


@pytest.mark.parametrize("fails_at", ["first", "second"])
async def test_a_conversation_keeps_a_session_that_the_store_missed(server, project, home, fails_at):
    configure(home, "[store]\nlock_wait = 0.01")
    async with agent_on(server) as agent:
        await agent.prompt("Make the store.")

    async def talk(turn, **options):
        with write_lock(home) as lock:
            if turn != fails_at:
                lock.rollback()
            async with agent_on(server, conversation="ann", **options) as agent:
                await agent.prompt(turn)
        return agent

    file = (await talk("second", session=(await talk("first")).session_file)).session_file
    async with agent_on(server):  # Another program is the first to meet what the store has missed.
        pass
    agent = await talk("third", session=file)
    with open_history() as history:
        projects = {each.id: each.project for each in history.sessions(all_projects=True)}
    assert projects[agent.session_id] == agent.project


async def test_settings_are_laid_over_the_file_and_checked(server, project, home):
    configure(home, "[compaction]\nenabled = false\n[retry]\nenabled = false")
    async with agent_on(server, settings={"compaction": {"keep_replies": 3}, "retry": {"enabled": True}}) as agent:
        assert (agent.options.auto_compaction, agent.options.auto_retry) == (False, True)
    for wrong in ({"settings": {"retyr": {}}}, {"conversation": "ann", "continue_latest": True}):
        with pytest.raises(UsageError, match=r"did you mean retry|by naming its session"):
            async with agent_on(server, **wrong):
                pass


async def test_a_conversation_cannot_tell_whether_another_has_a_label(server, project):
    async with agent_on(server, conversation="bob") as agent:
        await agent.prompt("Hello.")
        agent.label("divorce")
    _, (taken, free) = await results(
        server, *(call("recall", hash=name) for name in ("divorce", "wedding")), conversation="ann"
    )
    assert taken.replace("divorce", "wedding") == free
