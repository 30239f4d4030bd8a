"""Masking what has been hashed already."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from playfilo.history.blobs import ENVELOPE, Blob
from playfilo.history.jsontext import dumps
from playfilo.history.nodes import Node, read_entry
from playfilo.history.settings import config_json, read_config_json
from playfilo.text import MASK

Mask = Callable[[str], str]


def masked_node(node: Node, mask: Mask) -> Node:
    """It keeps its id, as its blobs keep theirs."""
    blobs = tuple(masked_blob(blob, mask) for blob in node.blobs)
    entry = node.entry if blobs == node.blobs else read_entry(node.role, blobs, node.timestamp, node.entry_id)
    settings = read_config_json(masked_json(config_json(node.settings), mask))
    return replace(node, blobs=blobs, entry=entry, settings=settings)


def masked_blob(blob: Blob, mask: Mask) -> Blob:
    # An envelope is JSON inside a JSON string.
    inner = (lambda text: masked_json(text, mask)) if blob.type == ENVELOPE else mask
    return blob._replace(content=masked_json(blob.content, inner))


def masked_json(text: str, mask: Mask) -> str:
    """Masking the values, not their spelling, leaves the JSON valid. Text that is no JSON is masked as it is."""
    try:
        value = json.loads(text)
        masked = masked_value(value, mask)
    except (ValueError, RecursionError):
        return mask(text)
    return text if masked == value else dumps(masked)


def masked_value(value: Any, mask: Mask) -> Any:
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {mask(key): masked_value(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_value(item, mask) for item in value]
    if type(value) is int and MASK in (digits := mask(str(value))):  # Such as a card number in a tool's arguments.
        return digits
    return value
