"""What the commands work on."""

import asyncio
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from playfilo import Agent
from playfilo.hosts.rpc.dialogs import Dialogs
from playfilo.hosts.rpc.lines import Writer
from playfilo.hosts.rpc.request import Request
from playfilo.hosts.rpc.stream import EventStream
from playfilo.types import ModelInfo


@dataclass
class Host:
    agent: Agent
    writer: Writer
    stream: EventStream
    dialogs: Dialogs
    starting: Request | None = None
    """The prompt that is answered when its run begins."""
    compacting: Request | None = None
    shells: set[asyncio.Task[Any]] = field(default_factory=set)

    @cached_property
    def usable_models(self) -> list[ModelInfo]:
        return [model.info for model in self.agent.list_models() if model.usable]
