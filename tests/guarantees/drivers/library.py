from contextlib import asynccontextmanager

from tests.guarantees.drivers import WINDOW, Chat
from tests.support.running import agent_on


@asynccontextmanager
async def opened(setting):
    async with agent_on(setting.server, context_window=WINDOW) as agent:

        async def prompt(text):
            return (await agent.prompt(text)).text

        yield Chat(prompt, agent.new_session)
