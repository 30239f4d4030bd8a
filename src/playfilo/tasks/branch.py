"""Opening the session of a task. It adds a few entries under the parent's head, and no copy of the path."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from itertools import tee

from playfilo.history.context import unanswered_calls
from playfilo.history.messages import Text, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.tasks import TASK, TaskMark
from playfilo.session import opening
from playfilo.session.services import SessionServices
from playfilo.session.session import Session
from playfilo.store.tasks import FILES, PARENT
from playfilo.tasks import wording
from playfilo.tasks.assignment import Assignment
from playfilo.text import one_line

_TITLE_LENGTH = 100


def open_branch(
    services: SessionServices, parent_id: str, path: list[Node], assignment: Assignment, call_id: str | None
) -> tuple[Session, Node]:
    """The session, and the entry that marks its start. `path` is the parent's, and is in the store."""
    # A file would have to hold the whole path.
    session, start = opening.begin(replace(services, persistent=False)), path[-1].id
    header = session.info.header | {PARENT: parent_id, FILES: assignment.files}
    session.info = replace(session.info, header=header, start=start, head=start)
    session.path, session.stored_head = path, start

    update = session.begin_update()
    text = one_line(services.redactor.mask(assignment.message.text), _TITLE_LENGTH)
    mark = update.append(
        "custom", customType=TASK, data=asdict(TaskMark(session.info.id, assignment.name, text, call_id))
    )
    for call in unanswered_calls(reversed(path)):
        said = wording.DELEGATED if call.id == call_id else wording.NOT_HERE
        update.add(ToolResultMessage(call.id, call.name, (Text(said),)))
    if assignment.context == "fresh":
        update.append("compaction", {"firstKeptEntryId": None}, summary=wording.FRESH_START, tokensBefore=0)
    session.apply(update)
    return session, mark


def last_target(ancestors: Iterable[Node]) -> str:
    """The newest node, or the one before its batch if a call there has no result yet."""
    nodes, ahead = tee(ancestors)
    if unanswered_calls(ahead):
        return str(next(node for node in nodes if node.kind == "assistant").parent_id)
    return next(nodes).id
