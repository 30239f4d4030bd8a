"""The tags that show the model where it can jump to, and how full its context is there.

What a tag says is recorded on its entry, so that it reads the same in every request.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from playfilo.history.context import unanswered_calls
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Message, Text, ToolResultMessage, UserMessage
from playfilo.history.nodes import Node, short

TAG_FIELD = "playfiloTag"
"""On an entry: `tokens` in the context with it, the `window` at that time, and any `reminders`, by kind."""

CUTS = ("compaction", "context_edit")


def tag_field(tokens: int, window: int, reminders: dict[str, str] | None = None) -> JsonObject:
    return {TAG_FIELD: {"tokens": tokens, "window": window} | ({"reminders": reminders} if reminders else {})}


def reminders_on(node: Node) -> JsonObject:
    return as_object(as_object(node.entry.get(TAG_FIELD)).get("reminders"))


def stops(path: Sequence[Node]) -> Iterator[Node]:
    """The nodes that get a tag: each user message, note and last result of a batch."""
    owed: set[str] = set()
    for node in path:
        match node.message:
            case AssistantMessage(calls=calls):
                owed = {call.id for call in calls}
            case ToolResultMessage(call_id=call_id) if call_id in owed:
                owed.remove(call_id)
                if not owed:
                    yield node
            case UserMessage() if node.kind == "user":
                yield node


def is_stop(path: Sequence[Node], message: Message) -> bool:
    """Whether a message that is added to the path will be one of its `stops`."""
    return not isinstance(message, ToolResultMessage) or len(unanswered_calls(reversed(path))) == 1


def tags(path: Sequence[Node]) -> dict[str, str]:
    """By node id."""
    recorded = {node.id: node.entry.get(TAG_FIELD) for node in stops(path)}
    unsent = None
    for node in path:
        if node.id in recorded or node.kind == "assistant":
            unsent = node.id if node.id in recorded else None
        elif unsent and node.kind in CUTS and TAG_FIELD in node.entry:  # The model never sees the size before the cut.
            recorded[unsent] = node.entry[TAG_FIELD]
    return {node_id: _worded(node_id, as_object(field)) for node_id, field in recorded.items()}


def with_text(message: Message, *, before: str = "", after: str = "") -> Message:
    """Joined to the text that is there, since some servers take a message of several parts badly."""
    if isinstance(message, AssistantMessage) or not (before or after):
        return message
    content = list(message.content)
    if before:
        first = content.pop(0) if content and isinstance(content[0], Text) else None
        content.insert(0, Text(f"{before}\n\n{first.text}" if isinstance(first, Text) else before))
    if after:
        last = content.pop() if content and isinstance(content[-1], Text) else None
        content.append(Text(f"{last.text}\n\n{after}" if isinstance(last, Text) else after))
    return replace(message, content=tuple(content))


def _worded(node_id: str, field: JsonObject) -> str:
    match field:
        case {"tokens": int(tokens), "window": int(window)} if window > 0:
            tag = f"[node {short(node_id)}, context {tokens * 100 // window}%]"
        case _:  # It was imported, or written where `tobe` was not offered.
            tag = f"[node {short(node_id)}]"
    reminders = filter(None, map(as_text, as_object(field.get("reminders")).values()))
    return "\n".join([tag, *(f"[Reminder from Playfilo: {text}]" for text in reminders)])
