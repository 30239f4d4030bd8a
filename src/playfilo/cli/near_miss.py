"""One word that is nearly a command, as in `playfilo session`, is asked about before it costs a request."""

import sys
from itertools import groupby

import click

from playfilo.cli.commands import COMMANDS

_FLAGS = {"help": "--help", "version": "--version", "models": "--list-models"}
_WORDS_OF_THEIR_OWN = frozenset({"expert", "forge", "forgot", "lame", "protect", "race", "remind", "trance"})


def ask_if_meant(word: str) -> str | None:
    """The argument to use in its place, if there is a user and they agree."""
    if not (all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)) and (meant := nearest(word))):
        return None
    about = f" ({COMMANDS[meant][1]})" if meant in COMMANDS else ""
    question = f'Did you mean `playfilo {meant}`{about}?\nAnswer n to send "{word}" to the model.'
    return meant if click.confirm(question, default=True, prompt_suffix=" ") else None


def nearest(word: str) -> str | None:
    if not (word := word.lower()).isalpha() or word in _WORDS_OF_THEIR_OWN:
        return None
    return _FLAGS.get(word) or next((name for name in COMMANDS if _is_slip_for(word, name)), None)


def _is_slip_for(word: str, name: str) -> bool:
    """Short names get less room, since `go`, `who` and `line` are one letter from `gc`, `why` and `life`."""
    swapped = (name[:at] + name[at + 1] + name[at] + name[at + 2 :] for at in range(len(name) - 1))
    if word in (name, f"{name}s") or (len(word) > 3 and name.startswith(word)) or (len(name) > 3 and word in swapped):
        return True
    if _undoubled(word) == _undoubled(name):
        return True
    if len(name) > 4 and (word in _less_one(name) or name in _less_one(word)):
        return True
    return len(word) == len(name) > 5 and sum(map(str.__ne__, word, name)) == 1


def _less_one(word: str) -> list[str]:
    return [word[:at] + word[at + 1 :] for at in range(len(word))]


def _undoubled(word: str) -> list[str]:
    return [letter for letter, _ in groupby(word)]
