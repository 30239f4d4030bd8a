"""`push` and `pull`."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import click

from playfilo.cli.options import store_option
from playfilo.cli.output import complain, show, tell, warn
from playfilo.config import Config, load_config
from playfilo.errors import UsageError
from playfilo.llm.connect import known_keys
from playfilo.memory.projects.recognising import author_at, folder_at
from playfilo.store import folders, forgotten, sessions
from playfilo.store.base import BULK, Store
from playfilo.store.copying import Refused
from playfilo.store.graph import MissingNode
from playfilo.store.locks import lock_session
from playfilo.store.opening import chosen_url, open_store
from playfilo.store.sessions import SessionInfo
from playfilo.store.tasks import tasks_of
from playfilo.text import count
from playfilo.transfer import sync
from playfilo.transfer.files import FileSender, send_no_files
from playfilo.transfer.finding import find_session, session_by_id
from playfilo.transfer.projects import names_in, renamed
from playfilo.workspace.project import work_tree_of
from playfilo.workspace.sharing.exchange import MAX_FILE_BYTES

_ERASE_LINE_ABOVE = "\x1b[A\x1b[K"
_REMARKS = {
    "diverged": "Session {0} has moved on both sides, so it became two: this one is {1} in {2}.",
    "forgotten": "Session {0} was forgotten in {2}, and stays out.",
    "open": "Session {1} is open in {2}, and was left as it is. Run this again when it is closed.",
}


def _sync_command(name: str) -> Callable[[Callable[..., int]], click.Command]:
    def decorate(function: Callable[..., int]) -> click.Command:
        function = store_option(function)
        function = click.option("--files", is_flag=True, help="With the snapshots of the project's files.")(function)
        function = click.option("--all", "everything", is_flag=True, help="Those of every project.")(function)
        function = click.argument("names", nargs=-1, metavar="[SESSION]...")(function)
        return click.command(name)(click.argument("url")(function))

    return decorate


@_sync_command("push")
def push_command(url: str, names: Sequence[str], everything: bool, files: bool, store: str | None) -> int:
    """Send this project's sessions, or those named, to the store at URL: a SQLite file or postgresql://…"""
    config = load_config()
    with open_store(config, chosen_url(config, store)) as local:  # A mistyped store must not make an empty backup.
        find = partial(find_session, local, config=config, cwd=Path.cwd(), report=warn)
        here = folder_at(local, Path.cwd(), config.environ, afresh=True)
        chosen = _choose(local, [find(name) for name in names], everything, [here.project])
        with open_store(config, url, create=True) as remote:
            sender = _file_sender(config, local, remote, "push", wanted=files)
            chosen = renamed([_signed(local, session, config) for session in chosen], local, remote)
            return _send(local, remote, chosen, remote.session_lock, everything, sender)


@_sync_command("pull")
def pull_command(url: str, names: Sequence[str], everything: bool, files: bool, store: str | None) -> int:
    """Fetch this project's sessions, or those named by id, from the store at URL."""
    config = load_config()

    @contextmanager
    def lock(session_id: str) -> Iterator[bool]:
        if (held := lock_session(config.home, local, session_id)) is None:
            yield False
        else:
            with held:
                yield True

    with open_store(config, url, access="read") as remote:
        named = [session_by_id(remote, name) for name in names]
        with open_store(config, store, create=True) as local:
            sender = _file_sender(config, remote, local, "pull", wanted=files)
            here = folder_at(local, Path.cwd(), config.environ, afresh=True)
            there = names_in(remote, folders.of_project(local, here.project) or [here])
            chosen = _choose(remote, named, everything, there)
            chosen = renamed(chosen, remote, local, dict.fromkeys(there, here.project))
            return _send(remote, local, chosen, lock, everything, sender)


def _choose(store: Store, named: list[SessionInfo], everything: bool, projects: Sequence[str]) -> list[SessionInfo]:
    """Oldest first, so that a task comes after the session that it grows from."""
    if named and everything:
        raise UsageError("Name sessions or give --all, not both.")
    if named:
        chosen = [each for session in named for each in (session, *tasks_of(store, session))]
    else:
        chosen = [each for project in ([None] if everything else projects) for each in sessions.recent(store, project)]
    if not (chosen or everything):
        tell(f"{store.location} has no session of {work_tree_of(Path.cwd())}. Name sessions by id, or give --all.")
    return sorted({session.id: session for session in chosen}.values(), key=lambda each: (each.created, each.id))


def _signed(store: Store, session: SessionInfo, config: Config) -> SessionInfo:
    """One that was imported, or is of format 1, is taken for the user's own if its folder is on this machine."""
    if session.author or not os.path.isdir(session.folder or ""):  # noqa: PTH112 (it never raises)
        return session
    return replace(session, author=author_at(store, Path(session.folder or ""), config.environ))


def _file_sender(
    config: Config, source: Store, target: Store, direction: Literal["push", "pull"], *, wanted: bool
) -> FileSender | None:
    """Files can go between this machine and the very store that it uses. Sessions cannot."""
    if not wanted:
        if source.location == target.location:
            raise UsageError(f"{source.location} is on both sides. URL names the other store.")
        return None
    source.redactor.keys.update(known_keys(config))  # A snapshot that was taken before a key was set may hold it.
    return FileSender(config, source, target, direction)


def _send(
    source: Store, target: Store, chosen: list[SessionInfo], lock: sync.Lock, everything: bool, files: FileSender | None
) -> int:
    forgotten.spread(source, target)
    sizes = [sessions.entry_count(source, session.id) for session in chosen]
    tally: Counter[str] = Counter()
    remarks: list[Callable[[], None]] = []
    receivers: dict[str, str] = {}
    send_files = files.send if files else partial(send_no_files, source, target)
    try:
        with click.progressbar(
            length=sum(sizes), file=sys.stderr, hidden=not sys.stderr.isatty(), show_pos=True
        ) as bar:
            for session, size in zip(chosen, sizes, strict=True):
                end = bar.pos + size
                try:
                    sent = sync.send_session(source, target, session, lock, bar.update)
                    tally.update({sent.state: 1, "nodes": sent.nodes})
                    if remark := _REMARKS.get(sent.state):
                        remarks.append(partial(warn, remark.format(session.id, sent.session_id, target.location)))
                    if sent.state not in ("forgotten", "open"):
                        receivers[session.id] = sent.session_id
                except (Refused, MissingNode) as error:
                    tally["refused"] += 1
                    remarks.append(partial(complain, f"Session {session.id}: {error}"))
                bar.update(max(end - bar.pos, 0))
        click.echo(_ERASE_LINE_ABOVE * sys.stderr.isatty(), err=True, nl=False)  # Click leaves its bar.
        send_files(receivers)
        if everything:
            tally["nodes"] += sync.send_loose_nodes(source, target)
        if tally["nodes"] >= BULK:
            target.after_bulk_write()
    except KeyboardInterrupt:
        tell("Interrupted. Run the same command again to send the rest.")
        raise
    finally:
        for say in remarks:
            say()
    moved = count(tally["sent"] + tally["diverged"], "session")
    rest = f" {count(tally['unchanged'], 'session')} had nothing new." * bool(tally["unchanged"])
    show(f"Copied {count(tally['nodes'], 'node')} of {moved} to {target.location}.{rest}")
    if files:
        _report(files, source)
    return 1 if tally["refused"] or tally["open"] or (files and files.refused) else 0


def _report(files: FileSender, source: Store) -> None:
    tally = files.tally
    size = f" ({tally['bytes'] / 2**20:,.1f} MB)" * (tally["bytes"] >= 2**20)
    show(f"Copied {count(tally['files'], 'file')}{size} of {count(tally['snapshots'], 'snapshot')}.")
    if tally["cut"]:
        limit = f"{MAX_FILE_BYTES // 10**6} MB"
        warn(f"Files that hold a secret or exceed {limit} were left out of {count(tally['cut'], 'snapshot')}.")
    if files.absent:
        warn(
            f"{count(len(files.absent), 'snapshot')} could not be found, here or in {source.location}. "
            "Run `playfilo push --files` on the machine that took them."
        )
    for why, total in Counter(files.refused.values()).items():
        first = next(name for name, its_why in files.refused.items() if its_why == why)
        complain(f"Refused {count(total, 'snapshot')}: {first} {why}.")
