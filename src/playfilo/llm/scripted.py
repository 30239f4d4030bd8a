"""A model that follows a script. It is for the demo, and decides nothing."""

import asyncio
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from playfilo.history.messages import AssistantMessage, Text, ToolCall
from playfilo.llm.model import Delta, ModelError, ModelInfo, Request

Step = Callable[[Request], Iterable[Text | ToolCall]]


class ScriptedModel:
    secrets = ()

    def __init__(self, steps: Iterable[Step], *, seconds_per_word: float = 0, context_window: int = 128_000) -> None:
        self.info = ModelInfo("scripted", "demo", "openai-completions", context_window)
        self._steps = iter(steps)
        self._seconds_per_word = seconds_per_word

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> AssistantMessage:
        if (step := next(self._steps, None)) is None:
            raise ModelError("The script has ended.")
        reply = AssistantMessage(tuple(step(request)), "stop", self.info.api, self.info.provider, self.info.id)
        await asyncio.sleep(0)
        for word in re.findall(r"\s*\S+", reply.text):
            on_delta(Delta("text", 0, word))
            await asyncio.sleep(self._seconds_per_word)
        return replace(reply, stop_reason="toolUse") if reply.calls else reply

    async def close(self) -> None:
        pass
