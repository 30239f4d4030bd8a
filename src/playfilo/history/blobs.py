"""An entry as V4 blobs, and back.

V4 keeps the words of a message and drops the rest. The rest goes into a last blob, the envelope: the entry with null
in place of each value that another blob holds. The envelope's content is that JSON as one string, so its hash covers
key order and every digit. A value that the V4 hash cannot tell from another stays in the envelope as well.
"""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from playfilo.history.canonical import canonical, is_exact
from playfilo.history.entries import as_list, as_object, as_text, usage_json
from playfilo.history.jsontext import JsonObject, dumps, parse
from playfilo.text import escape_surrogates

INTERNAL = "pi_internal"
ENVELOPE = "envelope"

_CALL_KEYS = ("id", "name", "arguments")
_RESULT_KEYS = ("toolCallId", "toolName", "content", "isError")
_encode_skeleton = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Blob(NamedTuple):
    id: str
    type: str
    content: str
    """JSON."""


def make_blob(kind: str, content: Any) -> Blob:
    # Rows are shared by hash, so an inexact value is stored as JavaScript sees it, the same for all who share it.
    hashed = canonical(content)
    text = hashed if isinstance(content, str) or not is_exact(content) else dumps(content)
    return Blob(sha256(f'{{"content":{hashed},"type":{canonical(kind)}}}'.encode()).hexdigest(), kind, text)


def role_of(entry: JsonObject) -> str:
    role = as_text(as_object(entry.get("message")).get("role")) if entry.get("type") == "message" else None
    return role if role and role.isprintable() else INTERNAL


def split(entry: JsonObject) -> tuple[Blob, ...]:
    role, message = role_of(entry), entry.get("message")
    blobs: list[Blob] = []

    def take(kind: str, value: Any) -> Any:
        blobs.append(make_blob(kind, value))
        return None if is_exact(value) else value

    def take_fields(kind: str, value: JsonObject, keys: Sequence[str]) -> JsonObject:
        fields = {key: value[key] for key in keys if key in value}
        return value if take(kind, fields) else value | dict.fromkeys(fields)

    def take_part(part: Any) -> Any:
        match part:
            case {"type": "text" | "thinking" as kind} if isinstance(part.get(kind), str):
                return part | {kind: take(kind, part[kind])}
            case {"type": "toolCall"}:
                return take_fields("tool_call", part, _CALL_KEYS)
        return take("pi_meta", part)

    if role == INTERNAL or not isinstance(message, dict):
        skeleton = take("pi_meta", entry)
    elif role == "toolResult":
        skeleton = entry | {"message": take_fields("tool_result", message, _RESULT_KEYS)}
    elif role not in ("user", "assistant"):
        skeleton = entry | {"message": take("pi_meta", message)}
    elif isinstance(content := message.get("content"), str):
        skeleton = entry | {"message": message | {"content": take("text", content)}}
    elif isinstance(content, list):
        skeleton = entry | {"message": message | {"content": [take_part(part) for part in content]}}
    else:
        skeleton = entry
    return (*blobs, make_blob(ENVELOPE, escape_surrogates(_encode_skeleton(skeleton))))


def join(role: str, blobs: Sequence[Blob]) -> JsonObject:
    """The entry that `split` made these blobs from."""
    *values, envelope = [parse(blob.content) for blob in blobs]
    entry = parse(envelope)
    if entry is None or role == INTERNAL or not values:
        return as_object(entry or values[0])
    message = entry["message"]
    if role == "toolResult":
        _fill(message, values[0])
    elif role not in ("user", "assistant"):
        entry["message"] = message or values[0]
    elif (parts := message["content"]) is None:
        message["content"] = values[0]
    else:
        for index, value in enumerate(values):
            if parts[index] is None:
                parts[index] = value
            elif (kind := blobs[index].type) == "tool_call":
                _fill(parts[index], value)
            elif kind != "pi_meta":
                parts[index][kind] = value
    return as_object(entry)


def join_bare(role: str, blobs: Sequence[Blob], timestamp: int) -> JsonObject:
    """As much of an entry as there is in a node without an envelope, such as the first Playfilo wrote."""
    typed = [(blob.type, _parse_or_keep(blob.content)) for blob in blobs if blob.type != ENVELOPE]
    first = {kind: as_object(value) for kind, value in reversed(typed)}
    if whole := first.get("pi_entry") or (first.get("pi_meta") if role == INTERNAL else None):
        return whole
    role = "assistant" if role == "model" else role
    if "tool_result" in first:
        message = {"role": "toolResult", **first["tool_result"]}
    elif role in ("user", "assistant"):
        message = {"role": role, "content": [part for kind, value in typed if (part := _bare_part(kind, value))]}
    else:
        message = first.get("pi_meta") or {"role": role}
    if role == "assistant":
        calls = any(as_object(part).get("type") == "toolCall" for part in as_list(message.get("content")))
        message |= {"usage": usage_json(None), "stopReason": "toolUse" if calls else "stop"}
    return {"type": "message", "message": {"timestamp": timestamp} | message}


def _fill(skeleton: JsonObject, fields: JsonObject) -> None:
    for key, value in fields.items():
        if skeleton[key] is None:
            skeleton[key] = value


def _parse_or_keep(content: str) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        return content


def _bare_part(kind: str, value: Any) -> Any:
    match kind:
        case "text" | "thinking":
            return {"type": kind, kind: value}
        case "tool_call":
            return {"type": "toolCall", **as_object(value)}
        case "inline_data":
            return {"type": "image", **as_object(value)}
    return value if kind == "pi_meta" else None
