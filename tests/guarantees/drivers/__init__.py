"""One module for each host. Its `opened(setting)` is an async context manager that gives a `Chat`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.fake_server import FakeServer

WINDOW = 100_000
"""The size of the model's context, which every driver tells its host."""


@dataclass(frozen=True)
class Setting:
    server: FakeServer
    project: Path
    request: pytest.FixtureRequest


@dataclass(frozen=True)
class Chat:
    prompt: Callable[[str], Awaitable[str]]
    """Returns the answer that the host's user gets, once the host says that the turn is over."""
    new_session: Callable[[], Awaitable[object]]
    lags: bool = False
    """Whether the host goes on without waiting for an entry to be stored."""
    switches: bool = True
    """False where sessions live side by side, so that a new one moves no head."""
