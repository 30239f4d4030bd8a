"""Finding what a task changed, and the user's way of taking it into the project."""

from dataclasses import dataclass

from playfilo.agent.runtime import Runtime
from playfilo.errors import PlayfiloError
from playfilo.history.messages import Text, UserMessage
from playfilo.history.nodes import Node, short
from playfilo.memory.files import mark_of
from playfilo.memory.view import View, resolve
from playfilo.store import graph, snapshots
from playfilo.store.base import sql_text
from playfilo.store.sessions import SessionInfo
from playfilo.store.tasks import FILES, task_that_made
from playfilo.tasks.branch import last_target
from playfilo.travel.files import FileMove
from playfilo.travel.moves import move_head


@dataclass(frozen=True)
class Work:
    task: SessionInfo
    node: Node
    base: str
    """The snapshot that the task started from."""
    files: str
    """The snapshot at the node."""


def find_work(view: View, name: str) -> Work:
    node = resolve(view, name)
    if not (task := task_that_made(view.store, node.id)):
        raise PlayfiloError(f"Node {short(node.id)} is not a task's. `delegate` and `try` give each task's node.")
    if task.header[FILES] != "own":
        raise PlayfiloError(f"The task at {short(node.id)} could only read, so there is nothing to adopt.")
    if task.project != sql_text(view.project):
        raise PlayfiloError(f"The task at {short(node.id)} belongs to another project. Adopt it there.")
    files, marks = mark_of(view.store, node.id), list(snapshots.timeline(view.store, task.id))
    if not marks or graph.node(view.store, marks[-1].node or node.id).parent_id != task.start:
        raise PlayfiloError(f"The files that the task at {short(node.id)} started from are no longer known.")
    return Work(task, node, marks[-1].snapshot, files.snapshot)


async def adopt_by_hand(runtime: Runtime, name: str, *, conversation: bool) -> FileMove:
    """As a step that `undo` takes back. With `conversation`, the head goes to the task's."""
    files, session = runtime.files, runtime.session
    session.require_store()
    work = find_work(runtime.view(), name)
    move = await files.prepare_merge(session, work.base, work.files)
    if conversation:
        target = last_target(graph.ancestors(runtime.services.store, work.node.id))
        move = files.as_users_move(session, move)
        await files.carry_out(session, move, lambda: move_head(session, runtime.settings, target))
    elif move.restored:
        said = f"I have adopted the changes of the task at [{short(work.node.id)}]. {move.summary}"
        runtime.record(UserMessage((Text(said),)), adopted=work.node.id)
        files.prompt_started(session)
        await files.settled()
        move = files.as_users_move(session, move)
        await files.carry_out(session, move, lambda: None)
    return move
