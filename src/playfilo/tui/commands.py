"""Slash commands, and telling them from messages."""

import difflib
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text

from playfilo import parse_command
from playfilo.errors import UsageError
from playfilo.history.messages import Image
from playfilo.tui.actions import (
    jobs,
    login,
    permissions,
    reloading,
    sessions,
    settings,
    sharing,
    tasks,
    travel,
    usage,
    why,
)
from playfilo.tui.app import App
from playfilo.tui.drawing.paint import Line, paint, plain
from playfilo.tui.history import save_prompt

_LIKE_A_NAME = re.compile(r"[\w:.-]+")
_KINDS = {"extension": "From an extension", "template": "A template", "skill": "A skill"}
_KEYS = {
    "enter": "Send; while the agent works, steer it",
    "alt+enter": "Queue a follow-up for when it is done",
    "alt+up": "Take the queued messages back",
    "esc": "Stop, and take the queue back; twice, /tree",
    "ctrl+j": "New line (also \\ then enter)",
    "ctrl+o": "Show the last shortened output in full",
    "ctrl+b": "Send the running command to the background",
    "ctrl+t": "Hide or show thinking",
    "shift+tab": "Next thinking level",
    "ctrl+l": "Choose the model",
    "ctrl+g": "Write in $EDITOR",
    "ctrl+v": "Paste an image (also alt+v)",
    "ctrl+c": "Clear the editor; twice, quit",
    "@ or tab": "Complete a file's name",
    "!command": "Run it; !!command keeps it from the model",
}


class Command(NamedTuple):
    run: Callable[[App, str], Awaitable[None]]
    about: str
    arguments: str = ""
    gives_way: bool = False
    """To the user's own command of that name, as every command added since the first release must."""


async def submit(
    app: App, text: str, images: Sequence[Image] = (), *, follow_up: bool = False, literal: bool = False
) -> None:
    word, rest = parse_command(text) or ("", "")
    name = _ALIASES.get(word.lower(), word.lower())
    if name not in ("login", "logout"):  # People put a key after these.
        app.editor.remember([text])
        save_prompt(app.agent, text)
    kinds = {each.name.lower(): each.kind for each in reversed(app.agent.commands)}
    kind = kinds.get(name)
    if literal:
        await app.send(text, images, follow_up=follow_up)
    elif text.startswith("!"):
        await app.shell(text)
    elif name in _built_in(app):
        await COMMANDS[name].run(app, rest)
    elif kind == "extension":
        await app.extension_command(name, rest)
    elif not kind and f"skill:{name}" in kinds:
        await app.send(f"/skill:{name} {rest}", images, follow_up=follow_up)
    elif not kind and _LIKE_A_NAME.fullmatch(word) and not (app.editor.cwd / f"/{word}").exists():
        app.editor.give_back([text])
        close = difflib.get_close_matches(name, offered(app), 1)
        hint = f"Did you mean /{close[0]}?" if close else "See /help."
        raise UsageError(f"There is no command /{word}. {hint} To send it as a message, put a space before it.")
    else:
        await app.send(text, images, follow_up=follow_up)


def _built_in(app: App | None) -> dict[str, Command]:
    theirs = {each.name.lower().removeprefix("skill:") for each in app.agent.commands} if app else set()
    return {name: command for name, command in COMMANDS.items() if not (command.gives_way and name in theirs)}


def offered(app: App | None) -> dict[str, str]:
    """Everything that can follow a slash, with a few words on each."""
    found = {name: command.about for name, command in _built_in(app).items()}
    for each in app.agent.commands if app else ():
        found.setdefault(each.name, each.description or _KINDS[each.kind])
    return found


async def dequeue(app: App) -> None:
    app.hand_back(app.agent.take_queued())


async def _help(app: App, _: str) -> None:
    forms = {name: f"/{name} {command.arguments}".rstrip() for name, command in _built_in(app).items()}
    commands = {forms.get(name, f"/{name}"): about for name, about in offered(app).items()}
    for table in (commands, _KEYS):
        app.screen.block(two_columns(table, app.screen.width))


def two_columns(table: dict[str, str], width: int) -> list[Line]:
    lines = []
    for name, about in table.items():
        label, text = plain(name, "cyan"), plain(" ".join(about.split()))
        if width < 60 or len(name) > 20:
            lines += [*paint(label, width, Text("  ")), *paint(text, width, Text("    "))]
        else:
            lines += paint(text, width, Text("  ") + label + " " * (22 - label.cell_len))
    return lines


async def _init(app: App, wishes: str) -> None:
    await app.send(f"/init {wishes}", follow_up=True)


async def _quit(app: App, _: str) -> None:
    app.quitting = True


async def _subcommand(name: str, app: App, _: str) -> None:
    await app.stop()
    app.screen.write([[]])
    # Without -P, Python would import from the project's folder.
    await app.screen.lend([sys.executable, "-P", "-m", "playfilo", name], app.agent.cwd, app.environ)


COMMANDS = {
    "help": Command(_help, "Commands and keys"),
    "model": Command(settings.model, "Choose the model", "[NAME]"),
    "thinking": Command(settings.thinking, "Choose how hard it thinks", "[LEVEL]"),
    "permissions": Command(permissions.choose_mode, "Choose what the model may do unasked", "[MODE]", gives_way=True),
    "plan": Command(permissions.plan, "Plan read-only, and go ahead when you agree", "[TASK]", gives_way=True),
    "jobs": Command(jobs.browse, "List, read and stop background jobs", gives_way=True),
    "btw": Command(
        tasks.btw, "Ask on the side, also while it works; the context stays as it is", "QUESTION", gives_way=True
    ),
    "try": Command(tasks.attempt, "Try it several ways (-n, --check, --model), and keep one", "PROMPT", gives_way=True),
    "tasks": Command(tasks.browse, "Open a task or an attempt, and adopt its files", "[WORDS]", gives_way=True),
    "tree": Command(travel.tree, "Go to any point of this session, with or without its files", "[WORDS]"),
    "search": Command(travel.search, "Find a moment in any session, and go there", "[WORDS]"),
    "undo": Command(travel.undo, "Take back the last prompt and its changes to files"),
    "redo": Command(travel.redo, "Reverse /undo"),
    "restore": Command(travel.restore, "Put the files back as this conversation left them", gives_way=True),
    "diff": Command(sharing.diff, "Show how the files have changed", "[--stat] [NODE [NODE]]"),
    "why": Command(why.why, "Show the step that wrote a line, and what it was asked", "PATH:LINE", gives_way=True),
    "new": Command(sessions.new, "Start a new session"),
    "resume": Command(sessions.resume, "Go on with another session", "[SESSION]"),
    "fork": Command(travel.fork, "Start a new session from a point of this one", "[NODE]"),
    "name": Command(sessions.name, "Name this session", "TEXT"),
    "label": Command(sessions.label, "Name this point, to come back to it", "TEXT"),
    "compact": Command(App.compact, "Fold older messages into a summary", "[FOCUS]"),
    "session": Command(sessions.describe, "Show the session's file, tokens and cost"),
    "context": Command(usage.context, "Show what fills the window, and what /compact would free", gives_way=True),
    "cost": Command(usage.cost, "Show tokens and cost, by model", gives_way=True),
    "init": Command(_init, "Have the model write or improve AGENTS.md", "[WISHES]", gives_way=True),
    "reload": Command(reloading.reload, "Read instructions, skills, extensions and settings again", gives_way=True),
    "export": Command(sharing.export, "Save the session as .html, .md or .jsonl", "[FILE]"),
    "copy": Command(sharing.copy, "Copy the last reply"),
    "login": Command(login.login, "Save a provider's API key", "[PROVIDER]", gives_way=True),
    "logout": Command(login.logout, "Remove a saved key", "[PROVIDER]", gives_way=True),
    "import": Command(partial(_subcommand, "import"), "Bring in your history from Pi, Claude Code, Codex and others"),
    "demo": Command(partial(_subcommand, "demo"), "Watch a scripted model meet a dead end and jump back"),
    "quit": Command(_quit, "Leave"),
}
_ALIASES = {"exit": "quit", "clear": "new"}
