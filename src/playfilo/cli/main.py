"""The entry point: picks a command, and turns failures into messages and exit codes."""

import atexit
import gc
import os
import sys
from typing import NoReturn

import click

from playfilo.cli.commands import COMMANDS, load_command, split_first_word
from playfilo.cli.near_miss import ask_if_meant
from playfilo.cli.output import complain
from playfilo.cli.prompt_words import is_prompt
from playfilo.errors import PlayfiloError, UsageError

INTERRUPTED = 130
GC_THRESHOLD = 200_000
COMPLETE_VARIABLE = "_PLAYFILO_COMPLETE"


def main() -> NoReturn:
    # A provider's SDK makes many objects and no garbage: walking them on the way in and out took a second.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        if request := os.environ.get(COMPLETE_VARIABLE):
            from playfilo.cli.completion import answer_shell

            sys.exit(answer_shell(request))
        command, name, arguments = _choose(sys.argv[1:])
        code = command.main(arguments, name, standalone_mode=False, help_option_names=["-h", "--help"])
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = INTERRUPTED
    except BrokenPipeError:  # As in `playfilo life | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    except (PlayfiloError, OSError) as error:
        complain(str(error))
        code = 2 if isinstance(error, UsageError) else 1
    sys.exit(code)


def _choose(arguments: list[str]) -> tuple[click.Command, str, list[str]]:
    word, rest = split_first_word(arguments)
    if word in COMMANDS:
        if not is_prompt(command := load_command(word), rest):
            return command, f"playfilo {word}", rest
    elif not split_first_word(rest)[0] and (meant := ask_if_meant(word)):
        return _choose([*rest, meant])
    return load_command(None), "playfilo", arguments
