"""A path as the messages that Pi is to send."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from playfilo.history.blobs import ENVELOPE
from playfilo.history.context import context, pi_context
from playfilo.history.entries import message_json, usage_json
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Text, UserMessage
from playfilo.history.nodes import Node
from playfilo.history.repair import Audience, repair
from playfilo.history.tags import with_text
from playfilo.hosts.pi.remarks import Remark

_NOBODY = Audience("", "", "", "", "")
"""No reply was made for it, so all reasoning is withheld."""


def messages_for_pi(
    path: Sequence[Node], own_entry_ids: Container[str], remarks: Mapping[str, Remark] | None = None
) -> list[JsonObject]:
    """Without token counts: they are of another context, and Pi 1.10 would lower the output limit by them."""
    if all(_is_own(node, own_entry_ids) for node in path if node.kind in ("assistant", "toolResult")):
        # Exactly what Pi sent before, so the provider's cache and the reasoning's signatures hold.
        return [_whole(message) for message in pi_context(path) if message.get("role") != "system"]
    # What comes next in Pi's own list takes the place of the last message.
    shown = [
        with_text(message, **remarks[node.id]._asdict()) if remarks and node.id in remarks else message
        for node, message in context(path)
    ]
    sendable, _ = repair([*shown, UserMessage((Text("…"),))], _NOBODY)
    uncounted = (replace(each, usage=None) if isinstance(each, AssistantMessage) else each for each in sendable[:-1])
    # These have their remarks, and a time that no message of Pi's has, so the extension adds none.
    return [message_json(message, path[-1].timestamp - 1) for message in uncounted]


def _is_own(node: Node, own_entry_ids: Container[str]) -> bool:
    return node.entry_id in own_entry_ids and any(blob.type == ENVELOPE for blob in node.blobs)


def _whole(message: JsonObject) -> JsonObject:
    if message.get("role") in ("user", "assistant", "toolResult") and message.get("content") is None:
        message = message | {"content": []}
    return message | {"usage": usage_json(None)} if message.get("role") == "assistant" else message
