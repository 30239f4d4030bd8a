"""`playfilo [PROMPT]`: the agent itself."""

import os
import sys
import typing
from functools import partial
from pathlib import Path
from typing import Any

import click

from playfilo.cli.commands import COMMANDS
from playfilo.cli.options import store_option
from playfilo.cli.running.timeout import Deadline, seconds
from playfilo.errors import PlayfiloError, UsageError
from playfilo.fs import user_path
from playfilo.history.jsontext import JsonObject, loads
from playfilo.history.messages import Image, ThinkingLevel
from playfilo.text import strict_json
from playfilo.version import VERSION

MAX_PIPED = 20 * 1024 * 1024
MAX_SCHEMA = 1024 * 1024

_EPILOG = "\b\nCommands (each has --help):\n" + "\n".join(
    f"  {name:10} {about}" for name, (_, about) in COMMANDS.items()
)


@click.command(epilog=_EPILOG)
@click.argument("words", metavar="[@FILE]... [PROMPT]", nargs=-1)
@click.option("-p", "--print", "printing", is_flag=True, help="Run to the end, and print the answer.")
@click.option(
    "--mode", type=click.Choice(["text", "json", "rpc"], case_sensitive=False), help="Pi's event stream or RPC."
)
@click.option("--output-schema", metavar="FILE", help="With -p: print the answer as JSON that fits this JSON Schema.")
@click.option("-c", "--continue", "continue_latest", is_flag=True, help="Go on with this work tree's latest session.")
@click.option("-r", "--resume", "pick", is_flag=True, help="Pick a session to go on with.")
@click.option("--session", metavar="SESSION", help="A file or an id. A new file starts a session there.")
@click.option("--from", "from_node", metavar="NODE", help="Start a session at this node.")
@click.option("--no-session", is_flag=True, help="Leave nothing on disk.")
@click.option("--provider", hidden=True)
@click.option(
    "--model", metavar="PROVIDER/ID", help="Default: the session's, config.toml's, or by whichever key is set."
)
@click.option("--base-url", metavar="URL", help="The model server's address.")
@click.option("--context-window", type=click.IntRange(1), metavar="TOKENS")
@click.option("--thinking", type=click.Choice(typing.get_args(ThinkingLevel), case_sensitive=False))
@click.option(
    "--permissions",
    type=click.Choice(["read-only", "ask", "sandbox", "full"], case_sensitive=False),
    help="What the model may do unasked. Default: sandbox in the terminal app, else full.",
)
@click.option("--tools", metavar="A,B", help="Offer only these tools.")
@click.option("--system-prompt", metavar="TEXT|FILE", help="In place of ours.")
@click.option("--append-system-prompt", metavar="TEXT|FILE", multiple=True)
@click.option("-e", "--extension", "extensions", metavar="FILE", multiple=True, help="Load a Python extension.")
@click.option("--skip-broken-extensions", is_flag=True, help="Let tools write even if an extension fails to load.")
@click.option("--allow-project-mcp", is_flag=True, help="Start the servers in the project's .mcp.json without asking.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Stop a prompt after N requests.")
@click.option("--max-cost", type=click.FloatRange(0, min_open=True), metavar="USD", help="Stop a prompt at this cost.")
@click.option("--timeout", callback=seconds, metavar="SECONDS", type=float, help="Stop a prompt after this long.")
@click.option("--list-models", is_flag=False, flag_value="", metavar="[TEXT]", help="List models, and exit.")
@store_option
@click.version_option(VERSION, "-v", "--version", message="%(version)s")
def run(
    words: tuple[str, ...],
    printing: bool,
    mode: str | None,
    pick: bool,
    list_models: str | None,
    output_schema: str | None,
    **options: Any,
) -> None:
    """A coding agent that never loses its history and can travel in it.

    Without -p it opens the terminal app. Piped input is added to the prompt.
    """
    if list_models is not None:
        from playfilo.cli.setup.models import show_models

        return show_models(list_models, options["model"] or options["provider"], options["base_url"])
    deadline = Deadline(options["timeout"])
    from playfilo import open_agent
    from playfilo.cli.running.printing import run_until_signalled

    interactive = not (printing or mode) and sys.stdin.isatty() and sys.stdout.isatty()
    options["permissions"] = options["permissions"] or ("auto" if interactive else None)
    opener = partial(open_agent, **agent_options(is_attended=interactive or mode == "rpc", **options))
    if pick and not interactive:
        raise UsageError("-r needs the terminal app. Use -c, or --session with an id from `playfilo sessions`.")
    if output_schema is not None and (interactive or mode == "rpc"):
        raise UsageError("--output-schema needs -p or --mode json.")
    schema = None if output_schema is None else _read_schema(output_schema)
    if mode == "rpc":
        from playfilo.hosts.rpc import serve_rpc

        if words:
            raise UsageError("--mode rpc takes its prompts on stdin, not as arguments.")
        return run_until_signalled(serve_rpc(opener))
    with deadline.while_reading():
        text, images = _prompt(words)
    if interactive:
        from playfilo.tui import run_app

        return run_until_signalled(run_app(opener, text, images, pick_session=pick))
    if not (text or images):
        raise UsageError('There is no prompt. Give one as in playfilo -p "fix the failing test", or pipe it in.')
    deadline.exit_if_stuck()
    return run_until_signalled(_run_once(opener, text, images, schema, deadline, as_json=mode == "json"))


async def _run_once(
    opener: Any,
    text: str,
    images: tuple[Image, ...],
    schema: JsonObject | None,
    deadline: Deadline,
    *,
    as_json: bool,
) -> None:
    from playfilo.cli.running.printing import ask_on_terminal, print_answer
    from playfilo.cli.running.progress import Progress

    ask = ask_on_terminal if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() else None
    progress = Progress(verbose=sys.stderr.isatty() and not as_json)
    async with deadline.until_the_run_starts(progress) as on_event:
        opener = partial(opener, on_event=on_event, ask=ask, timed_from=deadline.began)
        if as_json:
            from playfilo.hosts.rpc import stream_json

            if not await stream_json(opener, text, images, schema):
                raise click.Abort
        else:
            async with opener() as agent:
                await print_answer(agent, text, images, schema)


def _read_schema(name: str) -> JsonObject:
    try:
        with user_path(name).open("rb") as file:
            if len(data := file.read(MAX_SCHEMA + 1)) > MAX_SCHEMA:
                raise ValueError(f"it is larger than the limit of {MAX_SCHEMA >> 20} MB")
        if not isinstance(schema := loads(strict_json(data.decode("utf-8-sig"))), dict):
            raise ValueError('a schema is an object, as in {"type": "array"}')
    except (OSError, ValueError) as error:
        raise UsageError(f"--output-schema needs a JSON Schema in a UTF-8 file, and {name} is none: {error}") from None
    return schema


def agent_options(
    *,
    is_attended: bool,
    allow_project_mcp: bool,
    extensions: tuple[str, ...],
    no_session: bool,
    provider: str | None,
    model: str | None,
    tools: str | None,
    system_prompt: str | None,
    append_system_prompt: tuple[str, ...],
    timeout: float | None,
    **same: Any,
) -> dict[str, Any]:
    if no_session and (same["continue_latest"] or same["from_node"]):
        raise UsageError("--no-session has no store, so it cannot go with -c or --from.")
    names = None if tools is None else tools.replace(",", " ").split()
    return same | {
        "extensions": [*extensions, *_mcp_extension(names, allow_project_mcp, is_attended)],
        "model": f"{provider}/{model or ''}" if provider else model,  # Pi's clients pass the two apart.
        "persist": not no_session,
        "settings": {"limits": {"seconds": timeout}} if timeout else None,
        "tools": names,
        "system_prompt": system_prompt and _text_or_file(system_prompt),
        "append_system_prompt": "\n\n".join(map(_text_or_file, append_system_prompt)),
    }


def _mcp_extension(tools: list[str] | None, allow_project: bool, is_attended: bool) -> list[Any]:
    """--tools chooses among the tools that are there when the agent opens, so it must wait for the servers."""
    from playfilo import mcp_tools

    if tools is not None and not any(name.lower().startswith("mcp__") for name in tools):
        return []
    return [partial(mcp_tools, allow_project=allow_project, background=is_attended and tools is None)]


def _text_or_file(value: str) -> str:
    try:
        return Path(value).read_text("utf-8-sig").strip() if os.path.isfile(value) else value  # noqa: PTH113
    except UnicodeDecodeError:
        raise PlayfiloError(f"{value} is not UTF-8 text. Save it as UTF-8.") from None


def _prompt(words: tuple[str, ...]) -> tuple[str, tuple[Image, ...]]:
    from playfilo import attach

    # "@app.py" is a file; "@app.py is broken", in quotes, is a prompt.
    files = [word for word in words if word.startswith("@") and (" " not in word or os.path.lexists(word[1:]))]
    attached, images = attach([file[1:] for file in files], Path.cwd())
    piped = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(MAX_PIPED + 1)
    if len(piped) > MAX_PIPED:
        raise PlayfiloError(
            f"Piped input is limited to {MAX_PIPED >> 20} MB. Save it, and ask for the file to be read."
        )
    typed = " ".join(word for word in words if word not in files)
    # What was typed comes first, so that a /template or /command is seen.
    parts = [typed, attached, piped.decode("utf-8-sig", "replace").replace("\r\n", "\n")]
    return "\n\n".join(part.strip("\n") for part in parts if part.strip()), images
