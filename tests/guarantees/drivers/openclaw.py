import asyncio
from contextlib import asynccontextmanager
from functools import partial

from tests.guarantees.drivers import WINDOW, Chat
from tests.hosts.openclaw.driving import OpenClaw

CONVERSATION = "agent:main:main"


@asynccontextmanager
async def opened(setting):
    openclaw = OpenClaw(setting.server, setting.project, setting.request.config.cache.mkdir("node-24"), window=WINDOW)
    openclaw.load_plugin(memory="all")  # One scenario jumps to an imported session.
    openclaw.save()
    with openclaw.gateway():
        yield Chat(
            partial(asyncio.to_thread, openclaw.ask, CONVERSATION),
            partial(asyncio.to_thread, openclaw.run, "agent", "--session-key", CONVERSATION, "--message", "/new"),
        )
