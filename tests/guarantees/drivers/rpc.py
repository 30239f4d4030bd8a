from contextlib import asynccontextmanager
from functools import partial

from tests.guarantees.drivers import WINDOW, Chat
from tests.support.rpc import connected
from tests.support.running import agent_on


@asynccontextmanager
async def opened(setting):
    async with connected(partial(agent_on, setting.server, context_window=WINDOW)) as client:

        async def prompt(text):
            await client.prompt(text)
            return (await client.data("get_last_assistant_text"))["text"]

        yield Chat(prompt, partial(client.data, "new_session"))
