"""What the commands work on."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from playfilo.agent.runtime import Runtime
from playfilo.api.agent import Agent
from playfilo.config import Config
from playfilo.hosts.rpc.dialogs import Dialogs
from playfilo.hosts.rpc.lines import Writer
from playfilo.hosts.rpc.request import Request
from playfilo.hosts.rpc.stream import EventStream
from playfilo.llm.connect import list_models
from playfilo.llm.model import ModelInfo
from playfilo.store.base import Store
from playfilo.store.sessions import SessionInfo

PageMaker = Callable[[Store, SessionInfo, Config], str]


@dataclass
class Host:
    agent: Agent
    writer: Writer
    stream: EventStream
    dialogs: Dialogs
    make_page: PageMaker
    starting: Request | None = None
    """The prompt that is answered when its run begins."""
    compacting: Request | None = None
    shells: set[asyncio.Task[Any]] = field(default_factory=set)

    @property
    def runtime(self) -> Runtime:
        return self.agent._runtime

    @cached_property
    def usable_models(self) -> list[ModelInfo]:
        return [model.info for model in list_models(self.runtime.services.config) if model.usable]
