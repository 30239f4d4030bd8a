"""`why` and `blame`."""

import os
from pathlib import Path

import click

from playfilo.cli.options import json_option, open_view, store_option
from playfilo.cli.output import show, show_json, show_wrapped
from playfilo.cli.prompt_words import NotForThisCommand
from playfilo.config import Config, load_config
from playfilo.errors import UsageError
from playfilo.fs import user_path
from playfilo.llm.connect import known_keys
from playfilo.memory.why.agent_trace import trace_record
from playfilo.memory.why.commits import commit_with, repository, why_commit
from playfilo.memory.why.files import blame, split_place, why
from playfilo.memory.why.wording import describe_commit, describe_file


def _is_plain_word(word: str) -> bool:
    """Or several. With a digit, a dot or a slash it is more likely a name that was mistyped."""
    is_hash = len(word) >= 7 and set(word.lower()) <= set("abcdef")
    return (" " in word or word.rstrip("?!.").isalpha()) and not (is_hash or os.path.lexists(word))


def _line_or_commit(context: click.Context, argument: click.Parameter, word: str) -> str:
    place = split_place(word)
    is_line = place and (" " not in word or os.path.lexists(place[0]))
    if not is_line and _is_plain_word(word) and not repository(load_config(), Path.cwd()).find(word):
        raise NotForThisCommand(f"{word!r} is neither PATH:LINE nor a commit.")
    return word


def _file(context: click.Context, argument: click.Parameter, word: str) -> str:
    if _is_plain_word(word):
        raise NotForThisCommand(f"There is no file {word!r}.")
    return word


@click.command("why")
@click.argument("subject", metavar="PATH:LINE|COMMIT", callback=_line_or_commit)
@json_option
@store_option
def why_command(subject: str, as_json: bool, store: str | None) -> None:
    """Show the step that wrote a line, and what it was asked. For a COMMIT, list the prompts whose work is in it."""
    config, cwd = load_config(), Path.cwd()
    with open_view(store) as view:
        view.store.redactor.keys.update(known_keys(config))
        if place := split_place(subject):
            found = why(config, view, cwd, user_path(place[0]), place[1])
            return show_json(found.to_json()) if as_json else show_wrapped(str(found))
        _refuse_a_file(config, cwd, subject)
        story = why_commit(config, view, cwd, subject)
    return show_json(story.to_json()) if as_json else show_wrapped("\n".join(describe_commit(story)))


@click.command("blame")
@click.argument("path", callback=_file)
@click.option("--format", "form", type=click.Choice(["text", "json", "agent-trace"], case_sensitive=False))
@json_option
@store_option
def blame_command(path: str, form: str | None, as_json: bool, store: str | None) -> None:
    """Show who wrote each line of a file: a step of a session, the user, or someone unknown."""
    config, cwd = load_config(), Path.cwd()
    with open_view(store) as view:
        view.store.redactor.keys.update(known_keys(config))
        found = blame(config, view, cwd, user_path(path))
    if form == "agent-trace":
        show_json(trace_record(found, commit_with(config, cwd, found)))
    elif form == "json" or as_json:
        show_json(found.to_json())
    elif found.lines:
        show("\n".join(describe_file(found)))


def _refuse_a_file(config: Config, cwd: Path, word: str) -> None:
    if os.path.lexists(word) and not repository(config, cwd).find(word):
        raise UsageError(f"Add a line, as in {word}:12. For the whole file, use `playfilo blame`.")
