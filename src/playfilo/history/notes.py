"""The note that a jump leaves under its target."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from playfilo.history.entries import as_list, as_object
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Image, UserMessage
from playfilo.history.nodes import Node, is_bare, short
from playfilo.text import clip_middle

OPENING = "[SYSTEM / INCARNATION NOTE]: "
WARNING = "\n[SYSTEM WARNING]: "
JUMP_FIELD = "playfiloJump"
"""On a note's entry: `from`, the node that was left; `carried`, the user messages that the note answers for; and
`restored`, if the files went back too."""

MAX_LISTED = 100

_QUOTE_BUDGET = 8000
_SHORTEST_CLIP = 400
_TAG_LENGTH = 50
_QUOTED_INSTRUCTION = re.compile(r'^<user_message id="([0-9a-f]+)">\n(.*?)\n</user_message>$', re.DOTALL | re.MULTILINE)


class Quote(NamedTuple):
    node: str
    text: str


@dataclass(frozen=True)
class Note:
    text: str
    fields: JsonObject
    """To add to the note's entry."""


def is_note(node: Node) -> bool:
    if JUMP_FIELD in node.entry:
        return True
    # The first Playfilo's notes have no envelope, and only their opening to tell them by.
    return node.role == "user" and is_bare(node) and node.message is not None and node.message.text.startswith(OPENING)


def is_instruction(node: Node) -> bool:
    """Whether the user wrote this node."""
    return node.kind == "user" and not is_note(node)


def carryover(note: Node) -> str:
    """The part of a note that the model wrote."""
    return (note.message.text if note.message else "").removeprefix(OPENING).partition(WARNING)[0]


def carried_ids(note: Node) -> list[str]:
    return [str(node_id) for node_id in as_list(as_object(note.entry.get(JUMP_FIELD)).get("carried"))]


def carried_quotes(note: Node) -> list[Quote]:
    """The user's messages that a note answers for, newest first, with what it has of their text."""
    quoted = dict(_QUOTED_INSTRUCTION.findall((note.message.text if note.message else "").partition(WARNING)[2]))
    return [Quote(name, quoted.get(name, "")) for name in map(short, carried_ids(note))]


def restored_files(note: Node) -> bool:
    """Whether the jump took the files back too, which marks the branch that it left as a dead end."""
    return as_object(note.entry.get(JUMP_FIELD)).get("restored") is True


def write_note(
    message: str, left: str, facts: Sequence[str], instructions: Sequence[Node], *, quote: bool, restored: bool
) -> Note:
    """`instructions` are the user's messages that the jump would shed, newest first."""
    lines = [
        f"The jump is done: you came here from [{short(left)}], and must not make it again. You wrote this note, not "
        "the user, and Playfilo added the facts below. The user saw your replies on the branch you left, so do "
        "not repeat them, but report what only this note says. `recall` can still read that branch.",
        *facts,
    ]
    if instructions:
        lines.append(
            "On that branch the user said, newest first:" if quote else "You chose to leave the user's messages there."
        )
        lines.append(render_quotes(within(map(quote_of, instructions), _QUOTE_BUDGET if quote else 0), "user_message"))
    carried = [node.id for node in instructions] if quote else []
    text = OPENING + message + WARNING + "\n".join(filter(None, lines))
    return Note(text, {JUMP_FIELD: {"from": left, "carried": carried} | ({"restored": True} if restored else {})})


def quote_of(node: Node) -> Quote:
    message = node.message or UserMessage(())
    has_image = any(isinstance(part, Image) for part in message.content)
    return Quote(short(node.id), message.text + "\n(with an image)" * has_image)


def within(newest_first: Iterable[Quote], budget: int) -> list[Quote]:
    """The quotes word for word while `budget` characters last, then cut short, then with no text."""
    kept = []
    for node, text in newest_first:
        if len(text) > budget:
            text = clip_middle(text, budget // 2) if budget >= _SHORTEST_CLIP else ""
        budget -= len(text) + _TAG_LENGTH if text else 0
        kept.append(Quote(node, text))
    return kept


def render_quotes(quotes: Sequence[Quote], tag: str) -> str:
    lines = [f'<{tag} id="{node}">\n{text}\n</{tag}>' for node, text in quotes if text]
    if listed := [node for node, text in quotes if not text]:
        more = f" and {len(listed) - MAX_LISTED:,} older" if len(listed) > MAX_LISTED else ""
        lines.append(f"Not quoted, but there to `recall`: {' '.join(listed[:MAX_LISTED])}{more}")
    return "\n".join(lines)
