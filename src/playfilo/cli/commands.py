"""The subcommands, and finding one among the arguments."""

from collections.abc import Sequence
from importlib import import_module

import click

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
    "completion": ("completion", "Print the script that completes commands in bash, zsh or fish"),
    "mcp": ("mcp", "Serve the memory tools to another agent"),
    "acp": ("acp", "Work inside an editor, over the Agent Client Protocol"),
    "install": ("install", "Put Playfilo into another agent: install pi, install openclaw"),
    "uninstall": ("install", "Take it out again"),
}


def load_command(name: str | None) -> click.Command:
    """`None` is the agent itself."""
    module = import_module(f"playfilo.cli.{COMMANDS[name][0] if name else 'run'}")
    return next(
        found for found in vars(module).values() if isinstance(found, click.Command) and found.name == (name or "run")
    )


def split_first_word(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The word that may name a command, and all the others. Only `--store` can come before it."""
    first = arguments[0] if arguments else ""
    before = 2 if first == "--store" else int(first.startswith("--store="))
    return "".join(arguments[before : before + 1]), [*arguments[:before], *arguments[before + 1 :]]
