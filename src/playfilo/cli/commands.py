"""The subcommands, and finding one among the arguments."""

from collections.abc import Sequence
from importlib import import_module

import click

# Each is imported only when it is asked for.
COMMANDS = {
    "demo": ("running.demo", "Watch a scripted model fix a bug and jump; needs no key"),
    "sessions": ("graph.reading", "List this project's sessions"),
    "life": ("graph.reading", "Draw the graph around a node"),
    "recall": ("graph.reading", "Show one node in full"),
    "trace": ("graph.reading", "List the resumes and jumps that led to HEAD"),
    "search": ("graph.search", "Find any moment of any session"),
    "why": ("graph.why", "Show the step that wrote a line, or the prompts in a commit"),
    "blame": ("graph.why", "Show who wrote each line of a file"),
    "diff": ("graph.diff", "Compare the files at two nodes, or at one and now"),
    "try": ("running.attempts", "Try a prompt several ways at once, and keep the best"),
    "adopt": ("running.attempts", "Merge what a task or an attempt changed into the project"),
    "rewind": ("graph.rewind", "Move the conversation, the files or both to a node"),
    "web": ("serving.web", "Show the graph in a browser"),
    "import": ("transfer.import_", "Import sessions of Pi, Claude Code, Codex and others"),
    "export": ("transfer.export", "Print a session as JSONL, Markdown or HTML"),
    "fsck": ("upkeep.fsck", "Check that the store is whole"),
    "forget": ("upkeep.forget", "Remove a secret or a session for good"),
    "gc": ("upkeep.gc", "Show where the space goes, and free what is unused"),
    "project": ("upkeep.project", "List this project's folders, or link one that was moved"),
    "push": ("transfer.sync", "Send sessions to another store"),
    "pull": ("transfer.sync", "Fetch sessions from another store"),
    "login": ("setup.login", "Keep a provider's API key"),
    "logout": ("setup.login", "Remove a key that login kept"),
    "doctor": ("setup.doctor", "Check the settings, store, git, sandbox and model"),
    "completion": ("completion", "Print the script that completes commands in bash, zsh or fish"),
    "mcp": ("serving.mcp", "Serve the memory tools to another agent"),
    "acp": ("serving.acp", "Work inside an editor, over the Agent Client Protocol"),
    "install": ("setup.install", "Put Playfilo into another agent: install pi, install openclaw"),
    "uninstall": ("setup.install", "Take it out again"),
}


def load_command(name: str | None) -> click.Command:
    """`None` is the agent itself."""
    module = import_module(f"playfilo.cli.{COMMANDS[name][0] if name else 'running.run'}")
    return next(
        found for found in vars(module).values() if isinstance(found, click.Command) and found.name == (name or "run")
    )


def split_first_word(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The word that may name a command, and all the others. Only `--store` can come before it."""
    first = arguments[0] if arguments else ""
    before = 2 if first == "--store" else int(first.startswith("--store="))
    return "".join(arguments[before : before + 1]), [*arguments[:before], *arguments[before + 1 :]]
