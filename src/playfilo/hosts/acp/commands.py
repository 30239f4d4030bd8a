"""The slash commands that an editor has no button for."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from acp import schema

from playfilo import Agent
from playfilo.history.nodes import short
from playfilo.hosts.acp.content import fenced
from playfilo.text import count, well_formed
from playfilo.types import FileMove, UsageError

_REVERT = "Revert them too"
_NOTHING_MOVED = "Nothing has changed."


@dataclass(frozen=True)
class Builtin:
    run: Callable[[Agent, str], Awaitable[str]]
    description: str
    hint: str | None = None


async def _undo(agent: Agent, _: str) -> str:
    if not (undone := await agent.undo(partial(_may_revert, agent))):
        return _NOTHING_MOVED
    prompt, move = undone
    return (
        f"Took back this prompt and all after it, which the model no longer sees:\n\n"
        f"{fenced(prompt.message.text if prompt.message else '')}\n\n{_outcome(move)} `/redo` reverses this."
    )


async def _redo(agent: Agent, _: str) -> str:
    move = await agent.redo(partial(_may_revert, agent))
    return f"Redone. {_outcome(move)}" if move else _NOTHING_MOVED


async def _compact(agent: Agent, instructions: str) -> str:
    await agent.compact(instructions)
    return ""


async def _name(agent: Agent, name: str) -> str:
    if not name:
        raise UsageError("Give the name too, as in /name Fix the parser.")
    agent.set_name(name)
    return "The session is named."


_BUILTINS = {
    "undo": Builtin(_undo, "Take back the last prompt and its changes to files"),
    "redo": Builtin(_redo, "Reverse /undo"),
    "compact": Builtin(_compact, "Sum up older messages to make room", "what to keep"),
    "name": Builtin(_name, "Name this session", "name"),
}


def builtins(agent: Agent) -> dict[str, Builtin]:
    """A command of the user's wins its name."""
    taken = {command.name.lower() for command in agent.commands}
    return {name: builtin for name, builtin in _BUILTINS.items() if name not in taken}


def available(agent: Agent) -> list[schema.AvailableCommand]:
    listed = {name: (each.description, each.hint) for name, each in builtins(agent).items()}
    for command in agent.commands:
        listed.setdefault(command.name, (command.description, "arguments"))
    listed.setdefault("init", ("Have the model write or improve AGENTS.md", "wishes"))  # The agent expands it.
    return [
        schema.AvailableCommand.model_validate(
            {"name": well_formed(name), "description": well_formed(description), "input": hint and {"hint": hint}}
        )
        for name, (description, hint) in listed.items()
    ]


async def _may_revert(agent: Agent, paths: Sequence[str]) -> bool:
    question = "\n".join([f"{count(len(paths), 'file')} would lose edits made outside this session.", *paths[:50]])
    return await agent.ask(question, [_REVERT, "No, change nothing"]) == _REVERT


def _outcome(move: FileMove) -> str:
    """Without the shell command that would bring the files back, since /undo and /redo do that."""
    return " ".join(line for line in move.summary.splitlines() if not (move.way_back and short(move.way_back) in line))
