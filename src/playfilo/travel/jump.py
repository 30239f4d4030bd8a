"""The model's jump: whether it may be made, and the entries that it adds. Our loop and the Pi bridge share this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from playfilo.history.branch_facts import branch_facts
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Text, UserMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import write_note
from playfilo.history.plan import last_plan, plan_field, plan_text
from playfilo.memory.jumps import shed_instructions
from playfilo.sandbox.environment import Environment
from playfilo.session.update import SessionUpdate
from playfilo.store import graph
from playfilo.store.base import Store
from playfilo.travel.excerpts import excerpts

_LONGEST_BRANCH_READ = 1000


@dataclass(frozen=True)
class Jump:
    """What `tobe` asks for. It is made once the other calls of its reply are finished."""

    target: str
    """A node id."""
    note: str
    restore_files: bool = False
    keep_user_messages: bool = True
    keep: Sequence[str] = ()
    """Lines of files to copy into the note, as `excerpts` takes them."""
    label: str = ""
    """A name for the branch that is left."""


def refusal(*, in_reply: int, in_prompt: int, limit: int) -> str | None:
    """Why there can be no other jump, after so many in this reply and this prompt."""
    if in_reply:
        return "Only one jump per reply: the first is made, and this one is not."
    if in_prompt >= limit:
        return (
            f"No jump was made. The limit of {limit} jumps in one prompt is reached (limits.jumps). Finish from here."
        )
    return None


def kept_lines(jump: Jump, environment: Environment) -> list[str]:
    """For the note. Read before any restore, since the model chose their numbers from the files as they are."""
    when = "were before the restore" if jump.restore_files else "are on disk"
    return [f"The lines that you kept, as they {when}:", *excerpts(jump.keep, environment)] if jump.keep else []


def _left_branch(store: Store, head: str, target: str) -> list[Node]:
    """The end of the path to `head` that is not on the way to `target`, oldest first."""
    shared = graph.shared_depth(store, graph.place(store, head), graph.place(store, target))
    return list(islice(graph.ancestors(store, head, below=shared), _LONGEST_BRANCH_READ))[::-1]


def arrive(
    update: SessionUpdate,
    store: Store,
    jump: Jump,
    facts: Sequence[str],
    *,
    stored_head: str,
    tag: Callable[[Sequence[Node], UserMessage], JsonObject] = lambda path, note: {},
) -> Node:
    """Leave the update's head, go to the target and add the note. The store has that branch up to `stored_head`."""
    left, plan = update.path[-1], last_plan(update.path)
    shed = shed_instructions(store, stored_head, jump.target)
    facts = [*branch_facts(_left_branch(store, stored_head, jump.target)), *facts]
    facts += [f"Your plan:\n{plan_text(plan)}"] if plan else []
    note = write_note(jump.note, left.id, facts, shed, quote=jump.keep_user_messages, restored=jump.restore_files)
    update.go_to(jump.target)
    message = UserMessage((Text(note.text),))
    carried_plan = {} if plan is None else plan_field(plan)
    arrival = update.add(message, **note.fields, **carried_plan, **tag(update.path, message))
    if jump.label:
        update.append("label", {"targetId": left}, label=jump.label)
    return arrival
