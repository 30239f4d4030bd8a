"""What a session is told before its first prompt. It is a hidden entry, sent in front of the message that follows."""

from collections.abc import Iterator, Sequence

from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node

BRIEFING = "playfilo.briefing"
"""Its `customType`. The `data` has the `date`, the `facts` as text, and other `sessions`.

Those are only named, each by its `id`, `head`, `age`, `notes` and `elsewhere`. Their words stay in their own nodes,
so that this session can be shared without them, and `forget` finds them in one place.
"""


def is_briefing(node: Node) -> bool:
    return node.kind == "custom" and node.entry.get("customType") == BRIEFING


def briefed_on(path: Sequence[Node]) -> str | None:
    """The date in the latest briefing that the context has."""
    return next((as_text(data_of(node).get("date")) for node in reversed(path) if is_briefing(node)), None)


def briefings(path: Sequence[Node]) -> Iterator[tuple[Node, Node]]:
    """Each with the user's message that it is sent in front of."""
    waiting = None
    for node in path:
        if is_briefing(node):
            waiting = node
        elif waiting and node.kind == "user":
            yield waiting, node
            waiting = None


def without_other_sessions(node: Node) -> JsonObject:
    """A node's entry, for a reader who is given this session alone."""
    return node.entry | {"data": data_of(node) | {"sessions": []}} if is_briefing(node) else node.entry


def data_of(briefing: Node) -> JsonObject:
    return as_object(briefing.entry.get("data"))
