"""An agent whose model plays a script for each prompt or task, however they interleave."""

import asyncio
import inspect
import itertools
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import replace

from playfilo import open_agent
from playfilo.history.messages import AssistantMessage, Cost, Text, ToolCall, ToolResultMessage, Usage, UserMessage
from playfilo.llm.model import ModelInfo
from tests.support.tags import own_text

_IDS = itertools.count()


def call(name, **arguments):
    return ToolCall(f"call_{next(_IDS)}", name, arguments)


def bash(command, **more):
    return call("bash", command=command, **more)


class Crew:
    """A step is a text, a call, a list of them, an error, or a function from the request to one of these."""

    secrets = ()

    def __init__(self, name="crew"):
        self.info = ModelInfo("scripted", name, "openai-completions")
        self.agent = None
        self.events = []
        self.requests = defaultdict(list)
        self._scripts = {}

    def script(self, **steps_by_prompt):
        self._scripts |= {prompt: iter(steps) for prompt, steps in steps_by_prompt.items()}

    async def prompt(self, *steps):
        """Returns the last result that the model was sent."""
        self.script(**{(name := f"main{next(_IDS)}"): steps})
        await self.agent.prompt(name)
        return self.results(name)[-1] if steps else None

    async def delegate(self, files="read", context="inherit", agent=None, **steps_by_task):
        """Through the tool. Returns its result."""
        self.script(**steps_by_task)
        await self.prompt(call("delegate", tasks=list(steps_by_task), files=files, context=context, agent=agent))
        return next(each for each in reversed(self.agent.messages) if isinstance(each, ToolResultMessage))

    def results(self, prompt):
        return [own_text(request.messages[-1].text) for request in self.requests[prompt][1:]]

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def complete(self, request, on_delta):
        said = (own_text(each.text) for each in reversed(request.messages) if isinstance(each, UserMessage))
        prompt = next(text for text in said if text in self._scripts)
        self.requests[prompt].append(request)
        await asyncio.sleep(0)
        step = next(self._scripts[prompt], "Done.")
        step = step(request) if callable(step) else step
        step = await step if inspect.isawaitable(step) else step
        if isinstance(step, Exception):
            raise step
        parts = [Text(part) if isinstance(part, str) else part for part in (step if isinstance(step, list) else [step])]
        usage = Usage(100, 10, cost=Cost(0.01))
        reply = AssistantMessage(tuple(parts), "stop", self.info.api, self.info.provider, self.info.id, usage)
        return replace(reply, stop_reason="toolUse") if reply.calls else reply

    async def close(self):
        pass


@asynccontextmanager
async def crewed(**options):
    crew = Crew()
    async with open_agent(crew, **{"discover": False, "on_event": crew.events.append} | options) as crew.agent:
        yield crew


def heads(result):
    return [task["head"] for task in result.details["tasks"]]
