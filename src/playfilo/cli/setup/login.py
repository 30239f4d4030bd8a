"""`login` and `logout`."""

import difflib
import re
import sys

import click

from playfilo.cli.output import show, tell
from playfilo.cli.prompt_words import NotForThisCommand
from playfilo.config import Config, load_config
from playfilo.errors import UsageError
from playfilo.llm.login import MAX_KEY_LENGTH, checked_provider, log_in, log_out, providers_with_keys
from playfilo.llm.providers import providers
from playfilo.llm.saved_keys import saved_keys

_LIKE_A_KEY = re.compile(r"[!-.0-~]{20,}|(?=.*\d)(?=.*[A-Z])[\w+/=-]{32,}", re.ASCII)
"""A long word. With a slash it is a path, unless it looks like base64, as Amazon's keys do."""


def _one_provider(context: click.Context, _: click.Parameter, words: tuple[str, ...]) -> str | None:
    """Other words start a prompt, unless that could send a key to a model."""
    if not words:
        return None
    names = _names()
    if (len(words) <= 2 or words[0].lower() in names) and any(_is_like_a_key(word, names) for word in words):
        raise click.UsageError(
            "A key on the command line stays in the shell's history. Type it when asked, or pipe it in."
        )
    may_pipe_a_key = context.command.name == "login" and not sys.stdin.isatty()
    if len(words) == 1 and (may_pipe_a_key or _is_like_one_of(words[0].lower(), names)):
        return words[0]
    raise NotForThisCommand("Name one provider.")


def _no_key(_context: click.Context, _: click.Parameter, word: str | None) -> str | None:
    if word and _is_like_a_key(word, _names()):
        raise UsageError("That looks like a key. Give only the provider's name, and the key when asked.")
    return word


def _names() -> list[str]:
    config = load_config()
    return [*providers(config), *saved_keys(config)]


def _is_like_a_key(word: str, names: list[str]) -> bool:
    return word.lower() not in names and bool(_LIKE_A_KEY.fullmatch(word))


def _is_like_one_of(word: str, names: list[str]) -> bool:
    return any(name in word for name in names) or bool(difflib.get_close_matches(word, names, cutoff=0.75))


provider_argument = click.argument("provider", metavar="[PROVIDER]", nargs=-1, callback=_one_provider)
# For the terminal app, where no word is a prompt's.
provider_option = click.option("--provider", "named", hidden=True, callback=_no_key)


@click.command("login")
@provider_argument
@provider_option
def login_command(provider: str | None, named: str | None) -> None:
    """Keep a provider's API key in auth.json, for your eyes only. It is typed unseen, or piped in."""
    config = load_config()
    name = checked_provider(provider or named or _pick(providers_with_keys(config), "login PROVIDER < FILE"), config)
    if sys.stdin.isatty():
        key = click.prompt(f"API key for {name} (not shown)", "", hide_input=True, show_default=False, err=True)
    else:
        key = sys.stdin.buffer.read(2 * MAX_KEY_LENGTH).decode("utf-8-sig", "replace")
    show(log_in(name, key, config))
    if providers(config)[name].default_model:
        show(f"`playfilo doctor --model {name}` tries it.")


@click.command("logout")
@provider_argument
@provider_option
def logout_command(provider: str | None, named: str | None) -> None:
    """Remove a key that `login` kept."""
    config = load_config()
    name = provider or named or _saved_provider(config)
    show(log_out(name, config) if name else "No key is saved.")


def _saved_provider(config: Config) -> str | None:
    saved = list(saved_keys(config))
    return _pick(saved, "logout PROVIDER") if len(saved) > 1 else next(iter(saved), None)


def _pick(names: list[str], usage: str) -> str:
    if not sys.stdin.isatty():
        raise UsageError(f"Name the provider, as in `playfilo {usage}`: {', '.join(names)}.")
    tell("\n".join(f"{number:3}  {name}" for number, name in enumerate(names, 1)))
    choices = {str(number): name for number, name in enumerate(names, 1)} | {name: name for name in names}
    # The answer is not repeated, since it may be a key that was pasted too early.
    while not (chosen := choices.get(click.prompt("Provider", err=True).strip().lower())):
        tell("Give a number or a name from the list.")
    return chosen
