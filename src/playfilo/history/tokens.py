"""How full a context is."""

from collections.abc import Sequence
from itertools import takewhile

from playfilo.history.context import context
from playfilo.history.jsontext import dumps
from playfilo.history.messages import AssistantMessage, Image, Message, Part, ToolCall
from playfilo.history.nodes import Node
from playfilo.history.tags import CUTS

BYTES_PER_TOKEN = 4
_PER_IMAGE = 1500
_PER_MESSAGE = 4


def text_tokens(text: str) -> int:
    return len(text if text.isascii() else text.encode(errors="replace")) // BYTES_PER_TOKEN


def part_tokens(part: Part) -> int:
    if isinstance(part, Image):
        return _PER_IMAGE
    return text_tokens(part.name + dumps(part.arguments) if isinstance(part, ToolCall) else part.text)


def message_tokens(message: Message) -> int:
    if isinstance(message, AssistantMessage) and message.failed:
        return text_tokens(message.text) if message.stop_reason == "aborted" else 0
    return _PER_MESSAGE + sum(map(part_tokens, message.content))


def last_counted(path: Sequence[Node]) -> AssistantMessage | None:
    """The reply whose count `context_tokens` builds on."""
    since_cut = (node.message for node in takewhile(lambda node: node.kind not in CUTS, reversed(path)))
    replies = (each for each in since_cut if isinstance(each, AssistantMessage))
    return next((reply for reply in replies if reply.usage and not reply.failed), None)


def context_tokens(path: Sequence[Node], overhead: int = 0) -> int:
    """The provider's last count plus an estimate of what followed, or an estimate of it all plus `overhead`."""
    estimate = 0
    for node in reversed(path):
        message = node.message
        if node.kind in CUTS:  # Earlier counts are of a context that is gone.
            break
        if isinstance(message, AssistantMessage) and message.usage and not message.failed:
            return message.usage.tokens + estimate
        estimate += message_tokens(message) if message else 0
    return overhead + sum(message_tokens(shown.message) for shown in context(path))
