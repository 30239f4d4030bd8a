"""Every change to a session is one transaction."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from playfilo.history.blobs import Blob
from playfilo.history.canonical import canonical
from playfilo.history.entries import as_text
from playfilo.history.jsontext import dumps
from playfilo.history.nodes import Node
from playfilo.history.settings import config_json
from playfilo.redaction.fingerprints import Fingerprints
from playfilo.redaction.nodes import masked_blob, masked_json, masked_node, masked_value
from playfilo.store import actions, forgotten, graph, sessions
from playfilo.store.actions import Action
from playfilo.store.base import Row, Store, sql_text
from playfilo.store.forgotten import SessionForgotten
from playfilo.store.fulltext.index import Documents, document_of
from playfilo.store.graph import MissingNode, Place
from playfilo.store.index import catch_up, index_nodes
from playfilo.store.sessions import Record, SessionInfo
from playfilo.text import one_line

_TITLE_LENGTH = 100


@dataclass(frozen=True)
class Change:
    session: SessionInfo
    """As it is after the change."""
    old_head: str | None
    records: tuple[Record, ...] = ()
    actions: tuple[Action, ...] = ()
    blobs: tuple[Blob, ...] = ()
    """System prompts and tool sets."""
    saved: SessionInfo | None = None
    """The session as this writer last committed it, if it has."""

    def then(self, later: "Change") -> "Change":
        records, logged = self.records + later.records, self.actions + later.actions
        return Change(later.session, self.old_head, records, logged, self.blobs + later.blobs)


def advanced(session: SessionInfo, records: Sequence[Record], now: int, size: int = 0) -> SessionInfo:
    """The session with these lines added to its file, in `size` bytes. The last is its head."""
    name, title = session.name, session.title
    for record in records:
        node = record.node
        if node.kind == "session_info" and not (record.copied and name):
            name = as_text(node.entry.get("name")) or None
        elif title is None and node.kind == "user" and node.message:
            title = one_line(node.message.text, _TITLE_LENGTH)
    head = records[-1].node.id if records else session.head
    return replace(session, head=head, updated=now, file_size=session.file_size + size, name=name, title=title)


def commit(store: Store, change: Change, *, live: bool = True, documents: Documents | None = document_of) -> None:
    """Committing a change again does nothing. With `live`, the head ref follows.

    Without `documents`, the words of its nodes are left to the backlog of the search index.
    Forgotten texts are masked on the way in, and a forgotten session is refused.
    """
    with store.transaction():
        catch_up(store)
        stored = store.query("SELECT head, seq FROM pf_sessions WHERE id = ?", change.session.id)
        if not stored and forgotten.is_dropped(store, change.session.id):
            raise SessionForgotten(change.session.id)
        if secrets := forgotten.fingerprints(store):
            change = _masked(store, change, secrets)
        session = change.session
        placed = _add_nodes(store, [record.node for record in change.records], change.blobs, bool(secrets), documents)
        _add_records(store, _save_session(store, change, *stored), change.records, placed)
        for action in change.actions:
            actions.log(store, action)
        if live and session.head:
            sql = "INSERT INTO refs VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET node_id = excluded.node_id"
            store.query(sql, store.settings.head_ref, session.head)


def add_nodes(store: Store, nodes: Sequence[Node], extra_blobs: Sequence[Blob] = ()) -> dict[str, Place]:
    """Inside a transaction: store the nodes that are new, parents first. Returns the places of all."""
    if secrets := forgotten.fingerprints(store):
        nodes = [masked_node(node, secrets.mask) for node in nodes]
        extra_blobs = [masked_blob(blob, secrets.mask) for blob in extra_blobs]
    return _add_nodes(store, nodes, extra_blobs, bool(secrets), document_of)


def _add_nodes(
    store: Store, nodes: Sequence[Node], extra_blobs: Sequence[Blob], masking: bool, documents: Documents | None
) -> dict[str, Place]:
    unique = {node.id: node for node in nodes}
    parents = {node.parent_id for node in nodes if node.parent_id and node.parent_id not in unique}
    placed = graph.places(store, [*unique, *parents])
    if missing := parents - placed.keys():
        raise MissingNode(missing.pop())
    new = [node for node in unique.values() if node.id not in placed]
    blobs = [*extra_blobs, *(blob for node in new for blob in node.blobs)]
    store.write_many("INSERT INTO blobs (hash, type, content) VALUES (?, ?, ?) ON CONFLICT DO NOTHING", blobs)
    store.write_many(
        """INSERT INTO nodes (id, parent_id, role, parts_list, timestamp, config_json, system_prompt_hash, external_id)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        map(_node_row, new),
    )
    if masking:
        forgotten.vouch_for(store, blobs)
        new = graph.nodes(store, [node.id for node in new])  # A blob that was here already may be masked otherwise.
    index_nodes(store, new, placed, documents)
    return placed


def index_label(store: Store, session_seq: int, record: Record) -> None:
    target = as_text(record.line.get("targetId")) or ""
    node = store.value("SELECT node FROM pf_entries WHERE session = ? AND entry_id = ?", session_seq, sql_text(target))
    store.query("DELETE FROM pf_labels WHERE session = ? AND node = ?", session_seq, node)
    if node and (label := as_text(record.line.get("label"))):
        store.query("INSERT INTO pf_labels VALUES (?, ?, ?)", session_seq, node, sql_text(label))


def _node_row(node: Node) -> tuple[object, ...]:
    parts, config = f"[{','.join([canonical(blob.id) for blob in node.blobs])}]", config_json(node.settings)
    return node.id, node.parent_id, node.role, parts, node.timestamp, config, node.system_prompt_hash, node.entry_id


def _masked(store: Store, change: Change, secrets: Fingerprints) -> Change:
    mask, session = secrets.mask, change.session
    records = tuple(Record(masked_node(r.node, mask), masked_value(r.links, mask), r.copied) for r in change.records)
    # A title may end in the middle of a secret, where no fingerprint finds it. So it is cut anew, after masking.
    stored = sessions.get(store, session.id)
    title = advanced(replace(session, title=stored.title if stored else None), records, 0).title
    name, header = session.name and mask(session.name), masked_value(session.header, mask)
    return Change(
        replace(session, title=title, name=name, header=header, branch=session.branch and mask(session.branch)),
        change.old_head,
        records,
        tuple(replace(a, metadata=a.metadata and masked_json(a.metadata, mask)) for a in change.actions),
        tuple(masked_blob(blob, mask) for blob in change.blobs),
    )


def _save_session(store: Store, change: Change, stored: Row = (None, None)) -> int:
    """Takes the head and the `seq` that the store has for it, and returns the `seq`."""
    (head, seq), saved = stored, change.saved
    if seq and saved and saved.head == head == change.old_head and sessions.has_only_moved(saved, change.session):
        sessions.move(store, change.session)
        return int(seq)
    _keep_rival_head(store, change, head)
    return sessions.save(store, change.session)


def _keep_rival_head(store: Store, change: Change, head: str | None) -> None:
    """The compare of compare-and-swap. A lost race does not fail: the other writer's head becomes a session too."""
    if head in (None, change.old_head, change.session.head) or any(head == r.node.id for r in change.records):
        return
    if rival := sessions.get(store, change.session.id):
        rival_id = str(uuid.uuid4())
        header = rival.header | {"id": rival_id}
        seq = sessions.save(store, replace(rival, id=rival_id, header=header, file=None, file_size=0, continues=None))
        store.query(
            """INSERT INTO pf_entries SELECT ? + ROW_NUMBER() OVER (ORDER BY seq), ?, entry_id, node, 1, links
            FROM pf_entries WHERE session = (SELECT seq FROM pf_sessions WHERE id = ?)""",
            *(store.next_seq("pf_entries"), seq, rival.id),
        )


def _add_records(store: Store, session_seq: int, records: Sequence[Record], placed: dict[str, Place]) -> None:
    rows = [
        (seq, session_seq, r.entry_id, placed[r.node.id].seq, int(r.copied), dumps(r.links) if r.links else None)
        for seq, r in enumerate(records, store.next_seq("pf_entries"))
    ]
    store.write_many("INSERT INTO pf_entries VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)
    for record in records:
        if record.node.kind == "label":
            index_label(store, session_seq, record)
