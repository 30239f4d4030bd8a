"""`push` and `pull`."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from playfilo.cli.options import store_option
from playfilo.cli.output import complain, show, tell, warn
from playfilo.config import load_config
from playfilo.errors import UsageError
from playfilo.store import forgotten, sessions
from playfilo.store.base import BULK, Store
from playfilo.store.copying import Refused
from playfilo.store.locks import lock_session
from playfilo.store.opening import chosen_url, open_store
from playfilo.store.sessions import SessionInfo
from playfilo.text import count
from playfilo.transfer import sync
from playfilo.transfer.finding import find_session, session_by_id
from playfilo.workspace.project import project_of

_REMARKS = {
    "diverged": "Session {0} has moved on both sides, so it became two: this one is {1} in {2}.",
    "forgotten": "Session {0} was forgotten in {2}, and stays out.",
    "open": "Session {1} is open in {2}, and was left as it is. Run this again when it is closed.",
}


def _sync_command(name: str) -> Callable[[Callable[..., int]], click.Command]:
    def decorate(function: Callable[..., int]) -> click.Command:
        function = store_option(function)
        function = click.option("--all", "everything", is_flag=True, help="Those of every project.")(function)
        function = click.argument("names", nargs=-1, metavar="[SESSION]...")(function)
        return click.command(name)(click.argument("url")(function))

    return decorate


@_sync_command("push")
def push_command(url: str, names: Sequence[str], everything: bool, store: str | None) -> int:
    """Send this project's sessions, or those named, to the store at URL: a SQLite file or postgresql://…"""
    config = load_config()
    with open_store(config, chosen_url(config, store)) as local:  # A mistyped store must not make an empty backup.
        find = partial(find_session, local, config=config, cwd=Path.cwd(), report=warn)
        chosen = _choose(local, [find(name) for name in names], everything)
        with open_store(config, url, create=True) as remote:
            return _send(local, remote, chosen, remote.session_lock, everything)


@_sync_command("pull")
def pull_command(url: str, names: Sequence[str], everything: bool, store: str | None) -> int:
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
        chosen = _choose(remote, [session_by_id(remote, name) for name in names], everything)
        with open_store(config, store, create=True) as local:
            return _send(remote, local, chosen, lock, everything)


def _choose(store: Store, named: list[SessionInfo], everything: bool) -> list[SessionInfo]:
    if named and everything:
        raise UsageError("Name sessions or give --all, not both.")
    project = project_of(Path.cwd())
    if not (chosen := named or sessions.recent(store, None if everything else project)) and not everything:
        tell(f"{store.location} has no session of {project}. Name sessions by id, or give --all.")
    return sorted(chosen, key=lambda session: (session.created, session.id))


def _send(source: Store, target: Store, chosen: list[SessionInfo], lock: sync.Lock, everything: bool) -> int:
    if source.location == target.location:
        raise UsageError(f"{source.location} is on both sides. URL names the other store.")
    forgotten.spread(source, target)
    sizes = [sessions.entry_count(source, session.id) for session in chosen]
    tally: Counter[str] = Counter()
    remarks: list[Callable[[], None]] = []
    try:
        with click.progressbar(
            length=sum(sizes), file=sys.stderr, hidden=not sys.stderr.isatty(), show_pos=True
        ) as bar:
            for session, size in zip(chosen, sizes, strict=True):
                end = bar.pos + size
                try:
                    sent = sync.send_session(source, target, session, lock, bar.update)
                except Refused as error:
                    tally["refused"] += 1
                    remarks.append(partial(complain, f"Session {session.id}: {error}"))
                else:
                    tally.update({sent.state: 1, "nodes": sent.nodes})
                    if remark := _REMARKS.get(sent.state):
                        remarks.append(partial(warn, remark.format(session.id, sent.session_id, target.location)))
                bar.update(max(end - bar.pos, 0))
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
    moved, same = count(tally["sent"] + tally["diverged"], "session"), count(tally["unchanged"], "session")
    show(f"Copied {count(tally['nodes'], 'node')} of {moved} to {target.location}. {same} had nothing new.")
    return 1 if tally["refused"] or tally["open"] else 0
