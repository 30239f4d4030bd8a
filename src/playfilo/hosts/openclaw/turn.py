"""What the plugin asks for, and the agent that it takes."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from playfilo import PlayfiloError
from playfilo.config import convert, load_config
from playfilo.history.jsontext import JsonObject

PROTOCOL = 1
"""As in plugin/child.js. OpenClaw keeps its own copy of the plugin, which can be older than we are."""

_KEY_VARIABLE = "the key in OpenClaw"
"""An error names the variable as the thing to check."""


@dataclass(frozen=True)
class ChosenModel:
    """OpenClaw picks the model, and has its key."""

    provider: str
    id: str
    api: str
    base_url: str
    key: str = field(default="no key", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    options: JsonObject = field(default_factory=dict)
    """As in `[providers.NAME.models.ID]`."""

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"


@dataclass(frozen=True)
class OfferedTool:
    name: str
    ours: bool = False
    description: str = ""
    parameters: JsonObject = field(default_factory=dict)
    writes: bool = True


@dataclass(frozen=True)
class Picture:
    data: str
    mime_type: str


@dataclass(frozen=True)
class Turn:
    conversation: str
    """OpenClaw's session key: one chat, group, thread or job."""
    epoch: str
    """Changes when the conversation starts anew, as at `/new`."""
    cwd: str
    model: ChosenModel
    action: Literal["prompt", "compact"] = "prompt"
    text: str = ""
    images: tuple[Picture, ...] = ()
    instructions: str = ""
    tools: tuple[OfferedTool, ...] = ()
    """All that OpenClaw's policy allows in this turn."""
    thinking: str = "off"
    memory: Literal["conversation", "all"] = "conversation"
    recorded: bool = True

    @property
    def agent_options(self) -> dict[str, Any]:
        model = self.model
        provider: JsonObject = {"api": model.api, "base_url": model.base_url, "headers": model.headers}
        provider |= {"api_key_env": _KEY_VARIABLE, "models": {model.id: model.options}}
        return {
            "model": model.name,
            "thinking": self.thinking,
            "cwd": self.cwd,
            "conversation": f"openclaw/{self.conversation}",
            "persist": self.recorded,
            "environ": {**os.environ, _KEY_VARIABLE: model.key},
            # OpenClaw gives the instructions, and it alone decides what may be done in its workspace.
            "discover": False,
            "permissions": "full",
            "settings": {
                "providers": {model.provider: provider},
                "scope": "all" if self.memory == "all" else "project",
                "snapshots": {"enabled": False},
                "briefing": {"enabled": False},  # It tells of the workspace's repository, which all senders share.
            },
        }


def read_turn(record: JsonObject) -> Turn:
    fields = dict(record)
    if fields.pop("protocol", None) != PROTOCOL:
        raise PlayfiloError("OpenClaw has the plugin of another Playfilo. Run `playfilo install openclaw` again.")
    try:
        turn: Turn = convert(fields, Turn, "turn")
    except ValueError as error:
        raise PlayfiloError(f"Playfilo cannot use what OpenClaw sent: {error}.") from None
    # The headers that config.toml has for a provider of this name must not go to OpenClaw's address.
    if turn.model.provider in map(str.lower, load_config().value("providers", dict[str, Any], {})):
        return replace(turn, model=replace(turn.model, provider=f"openclaw-{turn.model.provider}"))
    return turn
