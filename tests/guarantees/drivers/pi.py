"""The newest release. tests/hosts/pi/ runs the older ones."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

from tests.guarantees.drivers import WINDOW, Chat
from tests.hosts.pi.driving import RELEASES, Pi


@asynccontextmanager
async def opened(setting):
    request = setting.request
    run_folder, node_cache = (
        request.getfixturevalue("tmp_path_factory").getbasetemp(),
        request.config.cache.mkdir("node"),
    )
    pi = Pi(RELEASES[-1], setting.server, setting.project, run_folder, node_cache)
    pi.configure(window=WINDOW)
    with pi.rpc() as rpc:

        def prompt(text):
            rpc.prompt(text)
            return rpc.send("get_last_assistant_text")["text"]

        yield Chat(partial(asyncio.to_thread, prompt), partial(asyncio.to_thread, rpc.send, "new_session"), lags=True)
