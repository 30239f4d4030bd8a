"""The entry point: picks a command, and turns failures into messages and exit codes."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from playfilo.cli.output import complain
from playfilo.cli.prompt_words import is_prompt
from playfilo.errors import PlayfiloError, UsageError

INTERRUPTED = 130

# Each is imported only when it is asked for.
COMMANDS = {
    "demo": ("demo", "Watch a scripted model fix a bug and jump; needs no key"),
    "sessions": ("reading", "List this project's sessions"),
    "life": ("reading", "Draw the graph around a node"),
    "recall": ("reading", "Show one node in full"),
    "trace": ("reading", "List the resumes and jumps that led to HEAD"),
    "search": ("search", "Find any moment of any session"),
    "why": ("why", "Show the step that wrote a line, or the prompts in a commit"),
    "blame": ("why", "Show who wrote each line of a file"),
    "diff": ("diff", "Compare the files at two nodes, or at one and now"),
    "try": ("attempts", "Try a prompt several ways at once, and keep the best"),
    "adopt": ("attempts", "Merge what a task or an attempt changed into the project"),
    "rewind": ("rewind", "Move the conversation, the files or both to a node"),
    "web": ("web", "Show the graph in a browser"),
    "import": ("import_", "Import sessions of Pi, Claude Code, Codex and others"),
    "export": ("export", "Print a session as JSONL, Markdown or HTML"),
    "fsck": ("fsck", "Check that the store is whole"),
    "forget": ("forget", "Remove a secret or a session for good"),
    "gc": ("gc", "Show where the space goes, and free what is unused"),
    "project": ("project", "List this project's folders, or link one that was moved"),
    "push": ("sync", "Send sessions to another store"),
    "pull": ("sync", "Fetch sessions from another store"),
    "login": ("login", "Keep a provider's API key"),
    "logout": ("login", "Remove a key that login kept"),
    "doctor": ("doctor", "Check the settings, store, git, sandbox and model"),
    "mcp": ("mcp", "Serve the memory tools to another agent"),
    "acp": ("acp", "Work inside an editor, over the Agent Client Protocol"),
    "install": ("install", "Put Playfilo into another agent: install pi, install openclaw"),
    "uninstall": ("install", "Take it out again"),
}


def main() -> NoReturn:
    # A provider's SDK makes many objects and no garbage: walking them on the way in and out took a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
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
    first = arguments[0] if arguments else ""
    before = 2 if first == "--store" else int(first.startswith("--store="))
    if (name := "".join(arguments[before : before + 1])) in COMMANDS:
        module = import_module(f"playfilo.cli.{COMMANDS[name][0]}")
        commands = {found.name: found for found in vars(module).values() if isinstance(found, click.Command)}
        if not is_prompt(commands[name], rest := arguments[:before] + arguments[before + 1 :]):
            return commands[name], f"playfilo {name}", rest
    return import_module("playfilo.cli.run").run, "playfilo", arguments
