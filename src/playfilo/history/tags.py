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
FULL, FAILING = "full", "failing"
"""The kinds of reminder."""


def tag_field(tokens: int, window: int, reminders: dict[str, str] | None = None) -> JsonObject:
    return {TAG_FIELD: {"tokens": tokens, "window": window} | ({"reminders": reminders} if reminders else {})}


def was_reminded(path: Sequence[Node], kind: str) -> bool:
    return any(kind in _reminders_in(field) for field in _as_sent(path).values())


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
    return {node_id: _worded(node_id, field) for node_id, field in _as_sent(path).items()}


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


def _as_sent(path: Sequence[Node]) -> dict[str, JsonObject]:
    """If a cut comes before a tag is first sent, it has the size after that cut, and no word of a full context."""
    recorded = {node.id: as_object(node.entry.get(TAG_FIELD)) for node in stops(path)}
    unsent = None
    for node in path:
        if node.id in recorded or node.kind == "assistant":
            unsent = node.id if node.id in recorded else None
        elif unsent and node.kind in CUTS and TAG_FIELD in node.entry:
            still_true = {kind: text for kind, text in _reminders_in(recorded[unsent]).items() if kind != FULL}
            recorded[unsent] = as_object(node.entry[TAG_FIELD]) | {"reminders": still_true}
    return recorded


def _reminders_in(field: JsonObject) -> JsonObject:
    return as_object(field.get("reminders"))


def _worded(node_id: str, field: JsonObject) -> str:
    match field:
        case {"tokens": int(tokens), "window": int(window)} if window > 0:
            tag = f"[node {short(node_id)}, context {tokens * 100 // window}%]"
        case _:  # It was imported, or written where `tobe` was not offered.
            tag = f"[node {short(node_id)}]"
    reminders = filter(None, map(as_text, _reminders_in(field).values()))
    return "\n".join([tag, *(f"[Reminder from Playfilo: {text}]" for text in reminders)])
