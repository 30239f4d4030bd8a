"""A server's prompts as slash commands."""

import shlex

from mcp import types

from playfilo.errors import UsageError
from playfilo.extensions.commands import Command
from playfilo.extensions.mcp.connection import Connection
from playfilo.extensions.mcp.tools import as_part, tool_name
from playfilo.text import one_line


def as_command(connection: Connection, prompt: types.Prompt) -> Command:
    about = " ".join(filter(None, [_usage(prompt), prompt.description or prompt.title]))
    return Command(tool_name(connection.name, prompt.name), one_line(about, 300), "template")


async def fetch(connection: Connection, prompt: types.Prompt, typed: str) -> str:
    """All its messages as one of the user's, since a server cannot speak for the model."""
    arguments = arguments_in(typed, prompt)
    async with connection.asking() as client:
        messages = (await client.get_prompt(prompt.name, arguments)).messages
    has_roles = any(message.role != "user" for message in messages)
    texts = [
        f"{message.role}: " * has_roles + (part if isinstance(part := as_part(message.content), str) else "[An image]")
        for message in messages
    ]
    if not any(map(str.strip, texts)):
        raise UsageError(f"The MCP server {connection.name} gave an empty prompt.")
    return "\n\n".join(texts if prompt.arguments or not typed else [*texts, typed])


def arguments_in(typed: str, prompt: types.Prompt) -> dict[str, str]:
    """Words fill the arguments in order, and the last takes all that are left. `name=value` fills one by name."""
    names = [argument.name for argument in prompt.arguments or ()]
    given, unnamed = {}, []
    for word in _words(typed) if len(names) > 1 else filter(None, [typed]):
        name, sign, value = word.partition("=")
        if sign and name in names:
            given[name] = value
        else:
            unnamed.append(word)
    if open_names := [name for name in names if name not in given]:
        last = len(open_names) - 1
        given |= dict(zip(open_names, [*unnamed[:last], *filter(None, [" ".join(unnamed[last:])])], strict=False))
    elif names and unnamed:
        raise UsageError(f"{one_line(unnamed[0], 40)!r} fits no argument. The prompt takes {_usage(prompt)}.")
    if missing := [each.name for each in prompt.arguments or () if each.required and each.name not in given]:
        raise UsageError(f"{missing[0]} is missing. The prompt takes {_usage(prompt)}.")
    return given


def _words(typed: str) -> list[str]:
    words = shlex.shlex(typed, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    words.quotes = '"' if typed.count('"') % 2 == 0 else ""  # An apostrophe is prose.
    return list(words)


def _usage(prompt: types.Prompt) -> str:
    return " ".join(f"<{each.name}>" if each.required else f"[{each.name}]" for each in prompt.arguments or ())
