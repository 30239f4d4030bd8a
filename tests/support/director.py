"""An agent whose model does, prompt by prompt, what the test says."""

import itertools
from collections import deque
from contextlib import asynccontextmanager

from playfilo.api.opening import open_agent
from playfilo.history.messages import Text, ToolCall
from playfilo.llm.scripted import ScriptedModel
from tests.support.tags import own_text


class Director:
    def __init__(self):
        self.agent = None
        self.events = []
        self.last_message = None
        self.last_request = None
        self._replies = deque()
        self._ids = itertools.count()

    def reply(self, request):
        self.last_request, self.last_message = request, own_text(request.messages[-1].text)
        reply = self._replies.popleft() if self._replies else [Text("Done.")]
        return reply() if callable(reply) else reply

    def call(self, name, **arguments):
        return ToolCall(f"call_{next(self._ids)}", name, arguments)

    def tobe(self, target, files):
        return self.call("tobe", target_node_hash=target, carryover_message="A note.", files=files)

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def prompt(self, *replies):
        """Each reply is a list of calls, or a function that returns one. Returns the head at the end."""
        self._replies.extend(replies)
        await self.agent.prompt("Go on.")
        return self.agent.head

    async def shell(self, command):
        return await self.prompt([self.call("bash", command=command)])

    async def jump(self, target, files):
        """Returns what the model is told: the note, or the error."""
        await self.prompt([self.tobe(target, files)])
        return self.last_message


@asynccontextmanager
async def directed(**options):
    director = Director()
    model = ScriptedModel(itertools.repeat(director.reply))
    async with open_agent(model, discover=False, on_event=director.events.append, **options) as director.agent:
        yield director
