"""Slash commands: telling one from a message, and what each name stands for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from playfilo.agent.dispatch import settled
from playfilo.errors import PlayfiloError, describe_failure
from playfilo.resources import Resources
from playfilo.resources.init import init_prompt

_INVOCATION = re.compile(r"/(\S+)(.*)", re.DOTALL)


class Invocation(NamedTuple):
    name: str
    """As typed, without the slash. Commands are found whatever its letter case."""
    text: str


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    kind: Literal["extension", "template", "skill"]
    """An extension's runs its handler. The other two stand for a prompt."""
    path: Path | None = None


def parse_command(text: str) -> Invocation | None:
    """`/name text`, where any white space ends the name. `None` unless the very first character is the slash."""
    return Invocation(match[1], match[2].strip()) if (match := _INVOCATION.match(text)) else None


def expand(resources: Resources, text: str) -> str:
    """What `/template arguments`, `/skill:name request` or `/init` stands for. Any other text comes back as it is."""
    if not (invocation := parse_command(text)):
        return text
    expanded = resources.expand(*invocation)
    if expanded is None and invocation.name.lower() == "init":
        return resources.expand("skill:init", invocation.text) or init_prompt(invocation.text)
    return text if expanded is None else expanded


def commands_of(resources: Resources) -> list[Command]:
    return [
        *(Command(each.name, each.description, "template", each.path) for each in resources.templates),
        *(Command(f"skill:{each.name}", each.description, "skill", each.path) for each in resources.skills),
    ]


@dataclass(frozen=True)
class ExtensionCommand:
    command: Command
    handler: Callable[[str], Any]

    async def run(self, text: str) -> str:
        try:
            answer = await settled(self.handler(text))
        except (Exception, SystemExit) as error:
            raise PlayfiloError(f"/{self.command.name} failed: {describe_failure(error)}") from error
        return "" if answer is None else str(answer)
