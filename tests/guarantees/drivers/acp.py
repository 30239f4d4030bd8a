from contextlib import asynccontextmanager
from functools import partial

from tests.guarantees.drivers import WINDOW, Chat
from tests.support.acp import connected


@asynccontextmanager
async def opened(setting):
    async with connected(setting.server, {"session": {"notices": {}}}, context_window=WINDOW) as client:

        async def prompt(text):
            assert (await client.prompt(text))["stopReason"] == "end_turn"
            return client.said()[-1]

        await client.new_session(setting.project)
        yield Chat(prompt, partial(client.new_session, setting.project), switches=False)
