"""Telling a subcommand from a prompt that starts with the same word, as `playfilo why is this failing -p` does."""

from collections.abc import Sequence

import click

_ALWAYS_COMMANDS = frozenset(
    "demo sessions life recall trace search diff rewind web import export fsck forget gc push pull mcp install uninstall".split()  # noqa: E501, SIM905
)
"""Those of the first release. Any later one took a word that used to start a prompt."""


class NotForThisCommand(click.BadParameter):
    """For an argument's callback to raise where its word is more likely a prompt's than a mistake."""


def is_prompt(command: click.Command, arguments: Sequence[str]) -> bool:
    """`arguments` are all but the command's own word."""
    if command.name in _ALWAYS_COMMANDS:
        return False
    options = {word.partition("=")[0] for word in arguments[: arguments.index("--") if "--" in arguments else None]}
    if options & {"-p", "--print", "--mode"}:
        return True
    return not options & {"-h", "--help"} and not _takes(command, list(arguments))


def _takes(command: click.Command, arguments: list[str]) -> bool:
    if isinstance(command, click.Group):
        if not arguments or arguments[0].startswith("-"):
            return True
        return arguments[0] in command.commands and _takes(command.commands[arguments[0]], arguments[1:])
    try:
        with command.make_context(command.name, arguments, allow_extra_args=True) as context:
            return not context.args
    except (NotForThisCommand, click.NoSuchOption):
        return False
    except click.UsageError:  # The command will say what is missing or wrong.
        return True
