"""What the editor's menus choose: the permission mode, the model and the thinking level."""

from collections.abc import Mapping, Sequence

from acp import schema

from playfilo import Agent
from playfilo.types import THINKING_LEVELS, UsageError

_MODES = {
    "read-only": "Reads, and runs commands that write nothing",
    "ask": "Asks before each edit and command",
    "sandbox": "Edits and runs commands in the project, and asks for more",
    "full": "Does anything, unasked",
}


def modes(agent: Agent) -> schema.SessionModeState:
    available = [schema.SessionMode(id=mode, name=mode.capitalize(), description=text) for mode, text in _MODES.items()]
    return schema.SessionModeState(current_mode_id=agent.permissions, available_modes=available)


def options(agent: Agent, models: Sequence[str]) -> list[schema.SessionConfigOptionSelect]:
    current = [agent.model.name] if agent.model else []
    names = dict.fromkeys([*current, *models])
    return [
        _menu("mode", "Permissions", "mode", agent.permissions, _MODES),
        *([_menu("model", "Model", "model", next(iter(current), ""), names)] if names else []),
        _menu("thinking", "Thinking", "thought_level", agent.thinking, dict.fromkeys(THINKING_LEVELS)),
    ]


def choose(agent: Agent, option: str, value: str) -> None:
    setters = {"mode": agent.set_permissions, "model": agent.set_model, "thinking": agent.set_thinking}
    if option not in setters:
        raise UsageError(f"There is no such option. The options are {', '.join(setters)}.")
    setters[option](value)


def _menu(
    option: str, title: str, category: str, current: str, values: Mapping[str, str | None]
) -> schema.SessionConfigOptionSelect:
    rows = [schema.SessionConfigSelectOption(value=name, name=name, description=text) for name, text in values.items()]
    return schema.SessionConfigOptionSelect(
        id=option, name=title, category=category, current_value=current, options=rows
    )
