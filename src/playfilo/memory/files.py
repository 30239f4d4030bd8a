"""Questions about a node's files: what they were, and what it changed. Private copies are no part of the answers."""

from pathlib import Path

from playfilo.config import Config
from playfilo.history.nodes import Node, short
from playfilo.store import folders, sessions, snapshots
from playfilo.store.base import Store, sql_text
from playfilo.store.snapshots import StoredMark
from playfilo.workspace import diff
from playfilo.workspace.diff import Change
from playfilo.workspace.layout import key_of
from playfilo.workspace.snapshot import SnapshotError
from playfilo.workspace.snapshot_store import same_work_tree, work_tree_key


def mark_of(store: Store, node_id: str | None) -> StoredMark:
    if mark := snapshots.mark_at(store, node_id):
        return mark
    raise SnapshotError(
        f"There is no snapshot of the files at node {short(node_id)}: it was imported, comes before the first prompt, "
        "or was made where snapshots could not be taken."
    )


def require_project(config: Config, store: Store, project: str, mark: StoredMark, present: str) -> None:
    """Files may go to any work tree of their project. In another project's, a restore would delete everything."""
    if same_work_tree(mark.snapshot, present):
        return
    session, key = sessions.get(store, mark.session), work_tree_key(mark.snapshot)
    # A session can be opened in another project's folder, and takes its snapshots there.
    owners = {each.project for each in folders.everywhere(store) if key_of(config.home, Path(each.path)) == key}
    if not (sql_text(project) in owners if owners else session and session.project == sql_text(project)):
        raise SnapshotError(
            "That snapshot was taken in another folder, of another project. Run Playfilo there to use its files, "
            "or `playfilo project link OLD_PATH` here if this is that project."
        )


def changed_by(config: Config, store: Store, node: Node) -> list[Change]:
    """How a node's files differ from its parent's. The last result of a batch has the changes of the whole batch."""
    ends = _ends(store, node)
    return diff.changes(config, *ends) if ends else []


def _ends(store: Store, node: Node) -> tuple[str, str] | None:
    old, new = snapshots.at(store, node.parent_id), snapshots.at(store, node.id)
    return (old, new) if old and new and old != new and same_work_tree(old, new) else None
