"""A seeded walk through everything that can happen to a session. The server checks each request."""

import asyncio
import random
from contextlib import AsyncExitStack, ExitStack, suppress

import pytest

from playfilo import PlayfiloError
from playfilo.history.context import context
from playfilo.history.notes import is_instruction
from playfilo.store import graph, sessions
from tests.support.fake_server import PROTOCOLS, Call, Failure, Hold, Reply, call
from tests.support.graphs import lines_of, tobe, write_lock
from tests.support.running import agent_on, configure


class Walk:
    def __init__(self, server, home, seed):
        self.server, self.home, self.random = server, home, random.Random(seed)
        self.protocol = self.random.choice(PROTOCOLS)
        self.stack, self.lock, self.locked = AsyncExitStack(), ExitStack(), False
        self.sent, self.handed_back, self.targets, self.session_ids = [], [], [], []

    async def open(self, **options):
        name = self.server.options(self.protocol)["model"]
        self.agent = await self.stack.enter_async_context(agent_on(self.server, model=name, base_url=None, **options))

    def message(self):
        self.sent.append(f"message-{len(self.sent)}")
        return self.sent[-1]

    def reply(self):
        choice = self.random.choice
        calls = [call("life"), call("nope"), Call("trace", {}, "same_id"), *map(tobe, self.targets[-9::2])]
        chosen = [choice(calls) for _ in range(self.random.randint(1, 3))]
        return Reply(choice(["", "Working."]), f"thought {self.random.random()}", chosen, choice([True, False]))

    async def prompt(self):
        steps = [self.reply() for _ in range(self.random.randint(0, 3))]
        if self.random.random() < 0.3:
            steps.insert(self.random.randint(0, len(steps)), self.random.choice([Failure.cut(), Failure.quota()]))
        self.server.script(*steps)
        with suppress(PlayfiloError):
            await self.agent.prompt(self.message())
        self.server.steps.clear()

    async def interrupt(self):
        self.server.script(self.reply(), hold := Hold(self.reply()))
        running = asyncio.create_task(self.agent.prompt(self.message()))
        await hold.reached()
        self.agent.steer(self.message())
        self.agent.follow_up(self.message())
        if self.random.random() < 0.5:
            self.handed_back += await self.agent.abort()
        hold.release()
        await running

    async def compact(self):
        with suppress(PlayfiloError):
            await self.agent.compact()

    async def move(self):
        moves = [self.agent.new_session, lambda: self.agent.switch(self.random.choice(self.session_ids))]
        for move in (self.agent.rewind, self.agent.fork):
            moves.append(lambda move=move: move(self.random.choice(self.targets)))
        if not self.locked:
            await self.random.choice(moves)()
            await self.change_provider()

    async def change_provider(self):
        self.protocol = self.random.choice(PROTOCOLS)
        self.agent.set_model(self.server.options(self.protocol)["model"])

    async def toggle_lock(self):
        self.lock.close() if self.locked else self.lock.enter_context(write_lock(self.home))
        self.locked = not self.locked

    async def restart(self):
        def next_request():
            runtime = self.agent._runtime
            return [message for _, message in context(runtime.session.path)], runtime.settings

        before, file = next_request(), self.agent.session_file
        await self.stack.aclose()
        await self.open(session=file if file.exists() else self.agent.session_id)
        assert next_request() == before

    def remember(self):
        if not self.locked:
            self.agent._runtime.session.flush()
            self.targets.append(self.agent.head)
            self.session_ids.append(self.agent.session_id)


@pytest.mark.parametrize("seed", range(4))
async def test_no_message_is_lost_or_doubled_and_a_restart_changes_nothing(server, project, home, seed):
    providers = [server.options(protocol) for protocol in PROTOCOLS]
    tables = [f'[providers.{each["model"].partition("/")[0]}]\nbase_url = "{each["base_url"]}"' for each in providers]
    configure(
        home, "\n".join(["[store]\nlock_wait = 0.01\n[retry]\nfirst_wait = 0\n[snapshots]\nenabled = false", *tables])
    )
    server.default = Reply("Finished.", thinking="a closing thought")
    walk = Walk(server, home, seed)
    steps = [walk.prompt] * 3 + [
        walk.interrupt,
        walk.compact,
        walk.move,
        walk.change_provider,
        walk.toggle_lock,
        walk.restart,
    ]
    await walk.open()
    await walk.agent.prompt(walk.message())
    for _ in range(35):
        walk.remember()
        await walk.random.choice(steps)()
    walk.lock.close()
    await walk.stack.aclose()

    async with agent_on(server) as agent:  # Any start catches up.
        store = agent._runtime.services.store
        nodes = graph.nodes(store, [node_id for (node_id,) in store.query("SELECT id FROM nodes")])
        kept = [node.message.text for node in nodes if is_instruction(node)]
        assert sorted(kept + [message.text for message in walk.handed_back]) == sorted(walk.sent)
        for session in sessions.recent(store, None):
            records = list(sessions.records(store, session.id))
            assert records[-1].node.id == session.head
            if any(record.node.kind == "assistant" for record in records):
                assert lines_of(project / session.file)[1:] == [record.line for record in records]
