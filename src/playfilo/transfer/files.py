"""What goes with a session when it is pushed or pulled: its snapshots, and which node has which."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from playfilo.config import Config
from playfilo.store import forgotten, graph, snapshots
from playfilo.store.base import Store
from playfilo.store.files import StoredSnapshots
from playfilo.store.snapshots import Mark
from playfilo.workspace.sharing.exchange import Exchange, Holder
from playfilo.workspace.sharing.home_snapshots import HomeSnapshots
from playfilo.workspace.snapshot_store import SNAPSHOT_ID


class FileSender:
    """A push puts the files into the target's tables, and a pull into the home."""

    def __init__(self, config: Config, source: Store, target: Store, direction: Literal["push", "pull"]) -> None:
        self.absent: set[str] = set()
        """Snapshots that neither this machine nor the source has."""
        self._source, self._target, self._is_pull = source, target, direction == "pull"
        self._home, stored = HomeSnapshots(config, target.location), StoredSnapshots(source)
        self._receiver: Holder = self._home if self._is_pull else StoredSnapshots(target)
        redactors = [store.redactor for store in (source, target) if _has_secrets(store)]
        holds_secret = (lambda data: any(each.holds(data) for each in redactors)) if redactors else None
        holders: list[Holder] = [stored] if self._is_pull else [self._home, stored]
        self._exchanges = [
            (holder, Exchange(holder, self._receiver, holds_secret, target_is_near=self._is_pull)) for holder in holders
        ]

    @property
    def tally(self) -> Counter[str]:
        return sum((exchange.tally for _, exchange in self._exchanges), Counter())

    @property
    def refused(self) -> dict[str, str]:
        return {name: why for _, exchange in self._exchanges for name, why in exchange.refused.items()}

    def send(self, receivers: Mapping[str, str]) -> None:
        """After the sessions' nodes. `receivers` gives each one's id in the target."""
        marks = _marks_to_send(self._source, self._target, receivers)
        ids = list(dict.fromkeys(m.snapshot for m in marks if m.snapshot and SNAPSHOT_ID.fullmatch(str(m.snapshot))))
        there = self._receiver.commits(ids)
        lacking = [name for name in ids if name not in there]
        for holder, exchange in self._exchanges:
            exchange.copy(found := holder.commits(lacking))
            lacking = [name for name in lacking if name not in found]
        self.absent.update(lacking)
        arrived = self._receiver.commits(ids)
        if self._is_pull:
            self._home.claim(arrived)
        _add_marks(self._target, marks, arrived)


def send_no_files(source: Store, target: Store, receivers: Mapping[str, str]) -> None:
    """If earlier nodes came with their files, say that the new ones have none, or they would seem to have those."""
    with_files = {ours: theirs for ours, theirs in receivers.items() if snapshots.of_session(target, theirs)}
    if with_files:
        _add_marks(target, _marks_to_send(source, target, with_files), ())


def _has_secrets(store: Store) -> bool:
    store.redactor.forgotten = forgotten.fingerprints(store)
    return store.redactor.has_secrets


def _marks_to_send(source: Store, target: Store, receivers: Mapping[str, str]) -> list[Mark]:
    """The sessions' own, and those of the nodes that they were forked from, unless the target has files for them.

    They keep their order across sessions, or `why` would take one session's work for the user's in another.
    """
    by_seq: dict[int, Mark] = {}
    for session_id, receiver_id in receivers.items():
        inherited = snapshots.inherited(source, session_id)
        covered = snapshots.nodes_with_files(target, [mark.node for mark in inherited.values() if mark.node])
        for seq, mark in inherited.items():
            if mark.node not in covered:
                by_seq.setdefault(seq, mark._replace(session=receiver_id))
        own = snapshots.of_session(source, session_id)
        by_seq |= {seq: mark._replace(session=receiver_id) for seq, mark in own.items()}
    present = {None, *graph.places(target, [mark.node for mark in by_seq.values() if mark.node])}
    return [mark for _, mark in sorted(by_seq.items()) if mark.node in present]


def _add_marks(target: Store, marks: Sequence[Mark], arrived: Collection[str]) -> None:
    """A mark whose snapshot has not arrived says that there is none, until a later run brings it."""
    with target.transaction():
        held, new = defaultdict(list), []
        for session_id in {mark.session for mark in marks}:
            for seq, mark in reversed(snapshots.of_session(target, session_id).items()):
                held[session_id, mark.node, mark.moment].append((seq, mark.snapshot))
        for mark in marks:
            snapshot = mark.snapshot if mark.snapshot in arrived else None
            if not (twins := held[mark.session, mark.node, mark.moment]):
                new.append(mark._replace(snapshot=snapshot))
            elif (twin := twins.pop())[1] is None and snapshot:
                snapshots.fill(target, twin[0], snapshot)
        snapshots.add(target, new)
