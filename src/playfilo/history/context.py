"""The one rule: the model's context is a pure function of the path from the root to the head."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from playfilo.history.entries import as_object, as_text, pi_message, read_message
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Message, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node
from playfilo.history.settings import Settings

_EDITABLE = ("user", "assistant", "toolResult", "custom")


class Shown(NamedTuple):
    node: Node
    message: Message


def live_path(ancestors: Iterable[Node]) -> list[Node]:
    """The end of a path that its context needs, oldest first. Reads `ancestors` (newest first) no further than that."""
    path: list[Node] = []
    compaction, up_to_compaction = None, 0
    for node in ancestors:
        path.append(node)
        if compaction is None and node.kind == "compaction":
            compaction, up_to_compaction = node, len(path)
        if compaction and node.entry_id == compaction.entry.get("firstKeptEntryId"):
            return path[::-1]
    return (path[:up_to_compaction] if compaction else path)[::-1]


def context(path: Sequence[Node]) -> list[Shown]:
    """The messages of a live path, each with the node that it came from."""
    nodes, edits = _select(path)
    messages = [read_message(_edited(n, edits)) if edits and n.entry_id in edits else n.message for n in nodes]
    return [Shown(node, message) for node, message in zip(nodes, messages, strict=True) if message]


def pi_context(path: Sequence[Node]) -> list[JsonObject]:
    """The same context as Pi's own messages, with the `system` messages that we never send."""
    nodes, edits = _select(path)
    checkpoint = nodes[0].entry.get("systemMessage") if nodes and nodes[0].kind == "compaction" else None
    return [message for message in (checkpoint, *(_edited(node, edits) for node in nodes)) if message]


def settings_of(path: Sequence[Node]) -> Settings:
    # The first Playfilo left some nodes' settings out or stale, so entries have the last word.
    settings = next((node.settings for node in path if node.settings != Settings()), Settings())
    for node in path:
        settings = settings.after(node.entry)
    return settings


def unanswered_calls(ancestors: Iterable[Node]) -> list[ToolCall]:
    """The calls still owed a result at the first of `ancestors` (newest first). With any, it is no place to go to."""
    answered = set()
    for node in ancestors:
        match node.message:
            case ToolResultMessage(call_id=call_id):
                answered.add(call_id)
            case AssistantMessage(calls=calls):
                return [call for call in calls if call.id not in answered]
            case message if message:
                break
    return []


def _select(path: Sequence[Node]) -> tuple[list[Node], dict[str | None, JsonObject]]:
    kinds = [node.kind for node in path]
    nodes = list(path)
    if "compaction" in kinds:
        last = len(kinds) - 1 - kinds[::-1].index("compaction")
        kept = [node for node in path[:last] if node.kind not in ("compaction", "system")]
        nodes = [path[last], *kept, *path[last + 1 :]]
    edits = [node.entry for node, kind in zip(path, kinds, strict=True) if kind == "context_edit"]
    return nodes, {as_text(edit.get("targetId")): edit for edit in edits}


def _edited(node: Node, edits: dict[str | None, JsonObject]) -> JsonObject | None:
    message, edit = pi_message(node.entry), edits.get(node.entry_id)
    if message is None or edit is None:
        return message
    if edit.get("replacement") is None:
        return None
    content = as_object(edit["replacement"]).get("content")
    if isinstance(content, str) and message.get("role") in ("assistant", "toolResult"):
        content = [{"type": "text", "text": content}]
    return message | {"content": content} if message.get("role") in _EDITABLE else message
