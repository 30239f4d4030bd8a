"""The note that a jump leaves under its target."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from playfilo.history.blobs import ENVELOPE
from playfilo.history.entries import as_list, as_object
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Image, UserMessage
from playfilo.history.nodes import Node, short
from playfilo.history.text import clip_middle, count

OPENING = "[SYSTEM / INCARNATION NOTE]: "
WARNING = "\n[SYSTEM WARNING]: "
JUMP_FIELD = "playfiloJump"
"""On a note's entry: `from`, the node that was left, and `carried`, the user messages that the note answers for."""

_QUOTE_BUDGET = 8000
_MAX_LISTED = 100


@dataclass(frozen=True)
class Note:
    text: str
    fields: JsonObject
    """To add to the note's entry."""


def is_note(node: Node) -> bool:
    if JUMP_FIELD in node.entry:
        return True
    # The first Playfilo's notes have no envelope, and only their opening to tell them by.
    bare = node.role == "user" and not (node.blobs and node.blobs[-1].type == ENVELOPE)
    return bare and node.message is not None and node.message.text.startswith(OPENING)


def is_instruction(node: Node) -> bool:
    """Whether the user wrote this node."""
    return node.kind == "user" and not is_note(node)


def carryover(note: Node) -> str:
    """The part of a note that the model wrote."""
    return (note.message.text if note.message else "").removeprefix(OPENING).partition(WARNING)[0]


def carried_ids(note: Node) -> list[str]:
    return [str(node_id) for node_id in as_list(as_object(note.entry.get(JUMP_FIELD)).get("carried"))]


def write_note(message: str, left: str, files: str, instructions: Sequence[Node], *, quote: bool) -> Note:
    """`instructions` are the user's messages that the jump would shed, newest first."""
    lines = [
        f"The jump is done: you came here from [{short(left)}], and must not make it again. The user saw everything "
        "that was said on the branch you left, so do not repeat it; `recall` and `life` can still read it.",
        files,
    ]
    if instructions:
        lines.append("On that branch the user said, newest first:" if quote else "You chose not to carry these over:")
        lines.append(quote_instructions(instructions, _QUOTE_BUDGET if quote else 0))
    carried = [node.id for node in instructions] if quote else []
    text = OPENING + message + WARNING + "\n".join(filter(None, lines))
    return Note(text, {JUMP_FIELD: {"from": left, "carried": carried}})


def quote_instructions(newest_first: Iterable[Node], budget: int) -> str:
    """The user's messages word for word while `budget` characters last, and by node id from then on."""
    lines: list[str] = []
    listed: list[str] = []
    for node in newest_first:
        text = _instruction_text(node)
        if listed or budget <= 0 or (lines and len(text) > budget):
            listed.append(short(node.id))
        else:
            lines.append(f'<user_message id="{short(node.id)}">\n{clip_middle(text, budget)}\n</user_message>')
            budget -= len(text) + 50
    if listed:
        more = f" and {len(listed) - _MAX_LISTED:,} older" if len(listed) > _MAX_LISTED else ""
        lines.append(f"{count(len(listed), 'user message')} to `recall`: {' '.join(listed[:_MAX_LISTED])}{more}")
    return "\n".join(lines)


def _instruction_text(node: Node) -> str:
    message = node.message or UserMessage(())
    has_image = any(isinstance(part, Image) for part in message.content)
    return message.text + "\n(with an image)" * has_image
