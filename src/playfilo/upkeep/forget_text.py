"""Forgetting a text, wherever we have it. Each step can be repeated, so the next run completes an interrupted one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from playfilo.config import Config
from playfilo.history.nodes import Node
from playfilo.redaction.nodes import masked_json, masked_node
from playfilo.redaction.secret import Secret
from playfilo.store import forgotten, graph, session_files, sessions
from playfilo.store.base import Store
from playfilo.store.fulltext import index as fulltext
from playfilo.store.upkeep import space
from playfilo.store.upkeep.scrubbing import Scrubber, nodes_using
from playfilo.upkeep import home, pushed_files
from playfilo.workspace import upkeep as snapshot_stores

_OUR_FOLDERS = ("sessions", "output", "history")
_EXAMPLES = 8


@dataclass(frozen=True)
class TextPlan:
    nodes: int
    examples: list[Node]
    """Some of those nodes, masked."""
    other_rows: int
    """Such as system prompts, titles, labels and notes in the action log."""
    files: list[Path]
    snapshots: int
    backups: list[str]
    """These are deleted."""
    sources: list[Path]
    """Imported files that have the text. They are not ours to change."""

    @property
    def is_empty(self) -> bool:
        return not (self.nodes or self.other_rows or self.files or self.snapshots or self.backups)


def plan_text(config: Config, store: Store, secret: Secret) -> TextPlan:
    scrubber = Scrubber(store, secret.mask, secret.may_be_in)
    scrubber.refuse_ids()
    blobs = {blob.id for blob, _ in scrubber.blobs()}
    users = dict(nodes_using(store, blobs))
    other_rows = len(blobs.difference(*users.values())) + sum(1 for _ in scrubber.cells())
    sources = (
        Path(s.file) for s in home.every_session(store) if s.file and not home.is_our_file(config.home, store, s)
    )
    pushed = pushed_files.count_with(store, secret.is_in)
    return TextPlan(
        nodes=len(users),
        examples=[masked_node(node, secret.mask) for node in graph.nodes(store, list(users)[:_EXAMPLES])],
        other_rows=other_rows,
        files=list(_files_with(config, store, secret)),
        snapshots=snapshot_stores.purge(config, secret.is_in, dry_run=True) + pushed,
        backups=home.backup_names(store) if blobs or pushed or _may_be_in_backups(store, secret) else [],
        sources=[file for file in sources if _can_be_found(secret, file)],
    )


def forget_text(config: Config, store: Store, secret: Secret, plan: TextPlan) -> list[Path]:
    """Returns the files under our home that still have the text. It closes the store."""
    fingerprints = secret.fingerprints(forgotten.fingerprints(store))
    with store.transaction():  # A running agent that sees the fingerprints finds its path masked.
        forgotten.add_fingerprints(store, fingerprints)
        if Scrubber(store, secret.mask, secret.may_be_in).apply():
            fulltext.rebuild(store)
    if plan.backups:
        home.delete_backups(store)
    for file in list(_files_with(config, store, secret)):
        _mask_file(store, file, secret)
    snapshot_stores.purge(config, secret.is_in)
    pushed_files.purge(store, secret.is_in)
    space.vacuum(store)
    store.close()  # Closing any handle on a SQLite file would take the locks of an open connection with it.
    return [file for file in home.files_below(config.home) if _can_be_found(secret, file)]


def _can_be_found(secret: Secret, file: Path) -> bool:
    try:
        return secret.is_in(bytes(file)) or (file.is_file() and home.holds(file, secret.is_in))
    except OSError:  # Not one of ours.
        return False


def _may_be_in_backups(store: Store, secret: Secret) -> bool:
    # A page can end in the middle of the text, so the quick test is the surer one here.
    return bool(space.table_copies(store)) or any(home.holds(file, secret.may_be_in) for file in home.backups(store))


def _files_with(config: Config, store: Store, secret: Secret) -> Iterator[Path]:
    inside = [(config.home / name).resolve() for name in _OUR_FOLDERS]
    # A session can be given a file anywhere. One that the store has missed is known by its link alone.
    named = [Path(s.file) for s in home.every_session(store) if s.file and home.is_our_file(config.home, store, s)]
    waiting = (session_files.in_home(config.home, link.resolve()) for link in config.home.glob("pending/*/*"))
    named += filter(home.session_in, waiting)
    outside = (file for file in named if not file.resolve().is_relative_to(inside[0]))
    for file in dict.fromkeys(chain(*map(home.files_below, inside), *map(home.with_copies, outside))):
        if home.holds(file, secret.may_be_in) and any(old != new for old, new in _pieces(file, secret)):
            source = home.session_in(file)
            if not (source and store.files and store.files.is_kept_by_another(source.header["id"], file)):
                yield file


def _pieces(file: Path, secret: Secret) -> Iterator[tuple[bytes, bytes]]:
    """A file's lines if they are JSON, else all of it at once: as they are, and masked."""
    with file.open("rb") as stream:
        is_json = bool({".jsonl", ".bak", ".partial"} & set(file.suffixes)) or home.session_in(file) is not None
        for data in stream if is_json else [stream.read()]:
            text = data.decode(errors="surrogateescape")
            if secret.may_be_in(text):
                text = _masked_line(text, secret) if is_json else secret.mask(text)
            yield data, text.encode(errors="surrogateescape")


def _masked_line(line: str, secret: Secret) -> str:
    record = line.rstrip("\r\n")
    if record.endswith(("}", '"')):
        return masked_json(record, secret.mask) + line[len(record) :]
    return secret.mask(f"{record}…").removesuffix("…") + line[len(record) :]  # A crash cut it off.


def _mask_file(store: Store, file: Path, secret: Secret) -> None:
    old_size = file.stat().st_size
    home.replace_content(file, (masked for _, masked in _pieces(file, secret)))
    if file.suffix not in (".bak", ".partial") and (source := home.session_in(file)):
        sessions.resize_file(store, source.header["id"], old_size, file.stat().st_size)
