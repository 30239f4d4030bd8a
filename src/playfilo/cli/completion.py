"""`completion`, and the answers to a shell's Tab. Click's scripts ask for them by running us with a variable set."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import click
from click.shell_completion import CompletionItem, ShellComplete, get_completion_class

from playfilo.cli.commands import COMMANDS, load_command, split_first_word
from playfilo.cli.main import COMPLETE_VARIABLE
from playfilo.cli.prompt_words import NotForThisCommand, is_prompt
from playfilo.errors import PlayfiloError
from playfilo.text import one_line, printable

_SHELLS = ("bash", "zsh", "fish")
_LATEST_SESSIONS = 30

_Offers = Iterable[tuple[str, str | None]]
"""Values, each with what a shell may show beside it."""


def _shell(context: click.Context, argument: click.Parameter, word: str | None) -> str:
    if (shell := (word or Path(os.environ.get("SHELL", "")).name).lower()) in _SHELLS:
        return shell
    is_another_shell = not word or shell.endswith(("sh", "shell"))
    raise (click.BadParameter if is_another_shell else NotForThisCommand)("Name one of bash, zsh and fish.")


@click.command("completion")
@click.argument("shell", required=False, callback=_shell)
def completion_command(shell: str) -> None:
    """Print the script that completes commands, flags, sessions and models. The default SHELL is $SHELL.

    \b
    bash, in ~/.bashrc:               eval "$(playfilo completion bash)"
    zsh, in ~/.zshrc after compinit:  eval "$(playfilo completion zsh)"
    fish, once:                       playfilo completion fish > ~/.config/fish/completions/playfilo.fish
    """
    click.echo(_completer(shell).source())


def answer_shell(request: str) -> int:
    """`request` is such as `bash_complete` or `zsh_source`. Returns the exit code."""
    shell, _, wanted = request.partition("_")
    completer = _completer(shell)
    if wanted == "source":
        click.echo(completer.source())
    else:
        click.echo("\n".join(map(completer.format_completion, _completions(completer))))
    return 0


def _completer(shell: str) -> ShellComplete:
    if not (kind := get_completion_class(shell)):
        raise PlayfiloError(f"{COMPLETE_VARIABLE} names no shell that is known. See `playfilo completion --help`.")
    return kind(click.Command("playfilo"), {"help_option_names": ["-h", "--help"]}, "playfilo", COMPLETE_VARIABLE)


def _completions(completer: ShellComplete) -> "list[CompletionItem[str]]":
    typed, incomplete = completer.get_completion_args()
    typed = [word for word in typed if word != "="]  # Bash makes three words of `--mode=json`.
    word, rest = split_first_word(typed)
    if not (word or incomplete.startswith("-") or typed == ["--store"]):
        return _fitting(((name, about) for name, (_, about) in COMMANDS.items()), incomplete)
    completer.cli, arguments = (load_command(word), rest) if _is_command(word, rest) else (load_command(None), typed)
    for command in (completer.cli, *getattr(completer.cli, "commands", {}).values()):
        for parameter in command.params:
            if parameter.type is click.STRING:
                parameter.type = _Completed()
    found = completer.get_completions(arguments, incomplete)
    # Zsh and fish replace all of `--mode=j`, and click offers only `json`.
    flag = incomplete.partition("=")[0] + "=" if incomplete.startswith("--") and "=" in incomplete else ""
    return [CompletionItem(flag + item.value, item.type, item.help) for item in found]


def _is_command(word: str, rest: list[str]) -> bool:
    with suppress(PlayfiloError):
        return word in COMMANDS and not is_prompt(load_command(word), rest)
    return True


class _Completed(click.types.StringParamType):
    """Text that is completed by what the help calls it, so that no command need know of completion."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> "list[CompletionItem[str]]":
        called = param.human_readable_name.upper() if param.metavar is None else param.metavar
        if offer := _OFFERS.get(called.strip("[].")):
            with suppress(PlayfiloError, OSError):  # Tab is no time for an error.
                if found := _fitting(offer(ctx, incomplete), incomplete):
                    return found
        names_a_file = any(kind in called for kind in ("FILE", "PATH", "SESSION")) or param.name == "store"
        return [CompletionItem(incomplete, type="file")] if names_a_file else []


def _fitting(offers: _Offers, incomplete: str) -> "list[CompletionItem[str]]":
    return [
        CompletionItem(value, help=about and printable(one_line(about, 70)))
        for value, about in offers
        if value.startswith(incomplete) and value.isprintable()
    ]


def _sessions(context: click.Context, incomplete: str) -> _Offers:
    from playfilo.cli.options import open_view
    from playfilo.store import sessions

    with open_view(context.params.get("store")) as view:
        found = sessions.recent(view.store, view.project, 1000 if incomplete else _LATEST_SESSIONS)
    return [(session.id, session.title) for session in found]


def _providers(context: click.Context, incomplete: str) -> _Offers:
    from playfilo.config import load_config
    from playfilo.llm.providers import providers

    return [(name, None) for name in providers(load_config())]


def _models(context: click.Context, incomplete: str) -> Iterator[tuple[str, None]]:
    """Providers, until only one fits. No server is asked."""
    from playfilo.config import load_config
    from playfilo.llm import catalog
    from playfilo.llm.providers import providers

    known = providers(load_config())
    names = [name for name in known if f"{name}/".startswith(incomplete) or incomplete.startswith(f"{name}/")]
    for name in names:
        ids = [] if names[1:] else [*known[name].models, known[name].default_model, *catalog.model_ids(name)]
        yield from ((f"{name}/{model}", None) for model in dict.fromkeys(filter(None, ids)) or [""])


_OFFERS: dict[str, Callable[[click.Context, str], _Offers]] = {
    "SESSION": _sessions,
    "ID": _sessions,
    "PROVIDER": _providers,
    "PROVIDER/ID": _models,
    "SHELL": lambda context, incomplete: [(shell, None) for shell in _SHELLS],
}
