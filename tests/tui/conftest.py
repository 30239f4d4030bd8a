import pytest

from tests.support.fake_server import CHAT
from tests.support.running import COMMAND
from tests.support.terminal import Terminal


@pytest.fixture
def launch(project, server):
    """Starts `playfilo` on the fake server, or with `protocol=None` on nothing, and waits for its footer."""
    opened = []

    def start(*arguments, protocol=CHAT, ready=None, env=None, **size):
        model, keys = (server.args(protocol), server.environ) if protocol else ([], {})
        opened.append(terminal := Terminal([*COMMAND, *model, *arguments], env=keys | (env or {}), **size))
        terminal.sees(ready or ("% of" if protocol else "no model"))
        return terminal

    yield start
    for terminal in opened:
        terminal.close()
