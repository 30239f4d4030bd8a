import os
from importlib import import_module

import pytest

from tests.guarantees.drivers import Setting
from tests.support.running import configure

HOSTS = ("library", "rpc", "acp", "pi")
SLOW_HOSTS = ("openclaw",) if os.environ.get("PLAYFILO_TEST_OPENCLAW") else ()


@pytest.fixture(params=HOSTS + SLOW_HOSTS)
async def chat(request, server, project, home):
    configure(home, "[store]\nlock_wait = 0.05\n[retry]\nfirst_wait = 0")
    driver = import_module(f"tests.guarantees.drivers.{request.param}")
    async with driver.opened(Setting(server, project, request)) as opened:
        yield opened
