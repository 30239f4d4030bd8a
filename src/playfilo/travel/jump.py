"""The model's jump: whether it may be made, and the entries that it adds. Our loop and the Pi bridge share this."""

from dataclasses import dataclass

from playfilo.history.messages import Text, UserMessage
from playfilo.history.nodes import Node
from playfilo.history.notes import write_note
from playfilo.memory.jumps import shed_instructions
from playfilo.session.update import SessionUpdate
from playfilo.store.base import Store
from playfilo.travel.files import FileMove


@dataclass(frozen=True)
class Jump:
    """What `tobe` asks for. It is made once the other calls of its reply are finished."""

    target: str
    """A node id."""
    note: str
    restore_files: bool = False
    keep_user_messages: bool = True


def refusal(*, in_reply: int, in_prompt: int, limit: int) -> str | None:
    """Why there can be no other jump, after so many in this reply and this prompt."""
    if in_reply:
        return "Only one jump per reply: the first is made, and this one is not."
    if in_prompt >= limit:
        return (
            f"No jump was made. The limit of {limit} jumps in one prompt is reached (limits.jumps). Finish from here."
        )
    return None


def arrive(update: SessionUpdate, store: Store, jump: Jump, files: FileMove, *, head: str, left: str) -> Node:
    """Go to the target and add the note. `head` is the old branch's last stored node, and `left` its very last."""
    shed = shed_instructions(store, head, jump.target)
    note = write_note(jump.note, left, files.summary, shed, quote=jump.keep_user_messages)
    update.go_to(jump.target)
    return update.add(UserMessage((Text(note.text),)), **note.fields)
