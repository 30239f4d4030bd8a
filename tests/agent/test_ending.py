"""What `AgentEnd` says of a run, and the limit on time."""

import asyncio
from dataclasses import replace

import pytest

from playfilo import LimitReached, PlayfiloError, events
from playfilo.agent.batch import CURRENT_CALL
from playfilo.history.messages import Cost, Usage
from playfilo.llm.model import ModelError
from tests.support.crew import bash, call, crewed
from tests.support.fake_server import ANTHROPIC, Reply, Tokens
from tests.support.graphs import jump
from tests.support.running import agent_on
from tests.support.trees import repository


async def test_every_request_counts_once_whatever_became_of_it(server, project):
    seen, used = [], Tokens(1000, 10)
    settings = {"retry": {"first_wait": 0}, "compaction": {"keep_recent_tokens": 1}}
    async with agent_on(server, ANTHROPIC, on_event=seen.append, settings=settings) as agent:
        server.default = Reply("Fine. " * 200, usage=used)
        await agent.prompt("one")
        server.script(Reply(usage=used), replace(jump(agent.head), usage=used), Reply("Cut", usage=used, stop="length"))
        await agent.prompt("two")
        assert agent.stats().session.usage.cost.total == pytest.approx(4 * 0.00315)
        server.script(Reply(usage=used, stop="length"))  # No room: a summary is made, and the step is tried again.
        await agent.prompt("three")
    ends = [event for event in seen if isinstance(event, events.AgentEnd)]
    assert ends == [events.AgentEnd()] * 3 and any(isinstance(event, events.CompactionEnd) for event in seen)
    assert [(end.reason, end.steps) for end in ends] == [("done", 1), ("length", 2), ("done", 1)]
    assert [end.usage.tokens for end in ends] == [1010, 3030, 3030] and len(server.requests) == 7
    assert [end.usage.cost.total for end in ends] == pytest.approx([0.00315, 0.00945, 0.00945])


@pytest.mark.parametrize(
    ("usage", "total"), [(Usage(1, 1, cost=Cost(1)), Usage(101, 11, cost=Cost(1.01))), (Usage(1, 1), Usage(101, 11))]
)
async def test_a_failure_counts_and_one_unknown_cost_makes_the_sum_unknown(project, usage, total):
    async with crewed() as crew:
        with pytest.raises(PlayfiloError):
            await crew.prompt(call("trace"), ModelError("Refused.", usage=usage))
    (end,) = crew.seen(events.AgentEnd)
    assert (end.reason, end.steps, end.usage) == ("error", 2, total)


async def test_the_time_limit_stops_tasks_and_the_session_goes_on(project):
    repository(project, {"a": "\n"})

    async with crewed(settings={"limits": {"seconds": 1000}}) as crew:

        async def overrun(request):
            CURRENT_CALL.get()[0].clock.reschedule(0)
            await asyncio.Event().wait()

        with pytest.raises(LimitReached, match="time limit of 1000 s"):
            await crew.delegate(slow=[overrun])
        assert crew.agent.messages[-1].text.endswith("Stopped at the run's time limit before it finished.")
        assert await crew.prompt(bash("echo again")) == "again\n"
    assert [end.reason for end in crew.seen(events.AgentEnd)] == ["timeout", "done"]
    assert [end.task.state for end in crew.seen(events.TaskEnd)] == ["stopped"]
