"""What one task is to do, and with what."""

import re
from dataclasses import dataclass
from typing import Literal

from playfilo.agent.runtime import Runtime
from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.messages import UserMessage
from playfilo.llm.catalog import model_ids
from playfilo.llm.model import Model, ModelInfo
from playfilo.resources import NamedAgent
from playfilo.text import one_line

TaskFiles = Literal["read", "own"]
TaskContext = Literal["inherit", "fresh"]

_FAMILIES = ("haiku", "sonnet", "opus")


@dataclass(frozen=True)
class Assignment:
    name: str
    message: UserMessage
    role: str
    """What the model is told of its part, before the message."""
    model: Model
    files: TaskFiles = "read"
    context: TaskContext = "inherit"
    agent: NamedAgent | None = None
    check: str | None = None
    """A command that is run in its folder once it has answered."""


def agent_named(runtime: Runtime, name: str) -> NamedAgent:
    agents = {agent.name.lower(): agent for agent in runtime.resources.agents}
    if agent := agents.get("-".join(name.lower().split())):
        return agent
    known = f"The agents are {one_line(', '.join(agents), 1000)}." if agents else "None is defined, so leave it out."
    raise UsageError(f"There is no agent {one_line(name, 80)!r}. {known}")


def model_for(runtime: Runtime, agent: NamedAgent | None) -> Model:
    """A project's file may choose among the models of the provider in use. Only the user's own may name another."""
    parents = runtime.model
    if not (agent and agent.model):
        return parents
    name = _at_same_provider(agent.model, parents.info)
    if not name and agent.model.lower() in _FAMILIES:
        return parents
    try:
        if not (name or agent.is_users_own):
            raise PlayfiloError(f"An agent of the project's can only choose a model of {parents.info.provider}.")
        return runtime.connect(name or agent.model)
    except PlayfiloError as error:
        runtime.dispatcher.warn(f"The agent {agent.name} runs on {parents.info.name}, not on {agent.model}. {error}")
        return parents


def _at_same_provider(wanted: str, info: ModelInfo) -> str | None:
    if wanted.lower().startswith(f"{info.provider}/"):
        return wanted
    family = wanted.lower() if wanted.lower() in _FAMILIES else None
    if wanted == info.id or (family and family in info.id):
        return info.name
    # On Bedrock, what stands before the name says in which regions a request may be served.
    route = info.id.partition("claude")[0] if "claude" in info.id else ""
    fitting = [
        each
        for each in model_ids(info.provider)
        if each == wanted or (family and family in each and each.startswith(route))
    ]
    newest = max(fitting, key=lambda each: [int(number) for number in re.findall(r"\d+", each)], default=None)
    return newest and f"{info.provider}/{newest}"
