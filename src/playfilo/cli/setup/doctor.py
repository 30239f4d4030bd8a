"""`doctor`."""

import asyncio
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Literal

import click

from playfilo import open_agent
from playfilo.cli.options import store_option
from playfilo.cli.output import show
from playfilo.config import Config, load_config
from playfilo.errors import PlayfiloError
from playfilo.extensions.mcp.settings import user_servers
from playfilo.llm.connect import connect, known_keys, prepare
from playfilo.llm.model import Model
from playfilo.llm.saved_keys import auth_file
from playfilo.llm.trial import try_tool_call
from playfilo.redaction import Redactor
from playfilo.sandbox.environment import Environment
from playfilo.sandbox.sandbox import Sandbox
from playfilo.sandbox.settings import PermissionSettings
from playfilo.store.base import StoreError
from playfilo.store.opening import open_store
from playfilo.store.upkeep import space
from playfilo.text import count, one_line
from playfilo.workspace.git_program import git_program
from playfilo.workspace.settings import SnapshotSettings

Finding = tuple[Literal["ok", "warn", "FAIL"], str]


@click.command("doctor")
@click.option("--model", metavar="PROVIDER/ID", help="Default: config.toml's, or by whichever key is set.")
@click.option("--base-url", metavar="URL", help="The model server's address.")
@click.option("--context-window", type=click.IntRange(1), metavar="TOKENS")
@store_option
def doctor_command(model: str | None, base_url: str | None, context_window: int | None, store: str | None) -> int:
    """Check the settings, store, git and sandbox, and the model with one small tool call. Exits with 1 on a failure."""
    redactor = Redactor()
    try:
        config = load_config()
    except PlayfiloError as error:
        _show("settings", ("FAIL", f"{error} The other checks need the settings."), redactor)
        return 1
    with suppress(PlayfiloError):  # The first check says so.
        redactor.keys.update(known_keys(config))
    chosen = partial(connect, model, config, base_url=base_url, context_window=context_window)
    checks = {
        "settings": _settings(config),
        "store": _store(config, store),
        "git": _git(config),
        "sandbox": _sandbox(config, redactor),
        "model": _model(chosen, redactor),
    }
    failed = False
    for subject, findings in checks.items():
        for finding in _caught(findings):
            _show(subject, finding, redactor)
            failed |= finding[0] == "FAIL"
    return int(failed)


def _show(subject: str, finding: Finding, redactor: Redactor) -> None:
    show(f"{finding[0]:4}  {subject:8}  {redactor.mask(finding[1])}")


def _caught(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except (PlayfiloError, OSError) as error:
        yield "FAIL", str(error)


def _settings(config: Config) -> Iterator[Finding]:
    async def open_once() -> None:
        async with open_agent(persist=False, discover=False):
            pass

    asyncio.run(open_once())  # Each part reads its own table.
    config.section("snapshots", SnapshotSettings)
    problems: list[str] = []
    user_servers(config, problems.append)
    yield from (("FAIL", problem) for problem in problems)
    if not problems:
        yield "ok", str(config.file) if config.file.exists() else f"the defaults, since there is no {config.file}"
    if (file := auth_file(config)).exists() and file.stat().st_mode & 0o077:
        yield "warn", f"Other users may read your keys. Run: chmod 600 {file}"


def _store(config: Config, url: str | None) -> Iterator[Finding]:
    try:
        with open_store(config, url, create=not url, access="write") as store, store.transaction():
            totals = [count(number, noun) for noun, number in space.counts(store).items()]
    except StoreError as error:
        yield "FAIL", f"{str(error).rstrip('.')}. If it is damaged, `playfilo fsck` says how to go on."
    else:
        yield "ok", f"{store.location} can be written, and has {', '.join(totals)}"


def _git(config: Config) -> Iterator[Finding]:
    needed = "Snapshots need it, and so /undo, `diff` and `rewind` do for files."
    try:
        program = git_program(config.environ)
    except FileNotFoundError as error:
        yield "FAIL", f"{error}. Install git. {needed}"
        return
    done = subprocess.run(
        [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        yield "FAIL", f"{program} does not run ({one_line(done.stderr, 200)}). Install git again. {needed}"
    else:
        yield "ok", done.stdout.strip()


def _sandbox(config: Config, redactor: Redactor) -> Iterator[Finding]:
    settings = config.section("permissions", PermissionSettings)
    with closing(
        Sandbox(Environment(Path.cwd().resolve(), config.environ), config.home, settings, redactor)
    ) as sandbox:
        if not sandbox.problem:
            yield "ok", "a command can be confined to this project"
        else:
            yield "FAIL" if settings.mode == "sandbox" else "warn", f"There is none. {sandbox.problem}"


def _model(chosen: Callable[[], Model], redactor: Redactor) -> Iterator[Finding]:
    model = chosen()
    with asyncio.Runner() as runner:
        try:
            yield from (("warn", remark) for remark in runner.run(prepare(model, None)))
            started = time.monotonic()
            usage = runner.run(try_tool_call(model, "low"))
        finally:
            redactor.keys.update(model.secrets)
            runner.run(model.close())
    cost = f" for ${usage.cost.total:.4f}" if usage and usage.cost else ""
    window = "" if model.info.window_is_guess else f"; its window is {model.info.context_window:,} tokens"
    yield (
        "ok",
        f"{model.info.name} made a tool call and took its result, in {time.monotonic() - started:.1f} s{cost}{window}",
    )
