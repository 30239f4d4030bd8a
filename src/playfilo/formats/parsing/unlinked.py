"""Pi entries made from another tool's records, before they have a parent.

A reader takes out of a record what it converts. What is left stays in the entry, under `imported`.
"""

import re
from dataclasses import dataclass
from typing import Any

from playfilo.formats.parsing.records import Record
from playfilo.history.entries import as_text, epoch_ms, iso_time, message_json, part_json
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import Content, Image, Message, Text

_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")
_LAST_MILLISECOND = 253_402_300_799_999


@dataclass(frozen=True, slots=True)
class UnlinkedEntry:
    id: str
    record: Record
    kind: str
    fields: JsonObject


def message(entry_id: str, record: Record, said: Message, records: list[JsonObject] | None = None) -> UnlinkedEntry:
    fields = {"message": message_json(said, epoch_ms(record.time) or 0)}
    return UnlinkedEntry(
        entry_id, record, "message", fields | {"imported": [record.data] if records is None else records}
    )


def notice(entry_id: str, record: Record, origin: str, content: tuple[Content, ...]) -> UnlinkedEntry:
    """Something that the model was shown, but the user did not write."""
    fields = {"customType": f"{origin}.notice", "content": [part_json(part) for part in content], "display": False}
    return UnlinkedEntry(entry_id, record, "custom_message", fields | {"imported": [record.data]})


def compaction(
    entry_id: str, record: Record, summary: str, tokens_before: int, first_kept: str | None = None
) -> UnlinkedEntry:
    fields = {"summary": summary, "firstKeptEntryId": first_kept or entry_id, "tokensBefore": tokens_before}
    return UnlinkedEntry(entry_id, record, "compaction", fields | {"imported": [record.data]})


def title(entry_id: str, record: Record, name: str) -> UnlinkedEntry:
    return UnlinkedEntry(entry_id, record, "session_info", {"name": name, "imported": [record.data]})


def verbatim(entry_id: str, record: Record, origin: str) -> UnlinkedEntry:
    return UnlinkedEntry(entry_id, record, "custom", {"customType": f"{origin}.record", "data": record.data})


def take_text(data: JsonObject, key: str) -> str:
    return data.pop(key) if as_text(data.get(key)) else ""


def without(data: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in data.items() if key not in keys}


def time_of(value: Any, otherwise: str) -> str:
    """Given as text, or as milliseconds since 1970."""
    milliseconds = value if type(value) is int and 0 < value <= _LAST_MILLISECOND else epoch_ms(value)
    return otherwise if milliseconds is None else iso_time(milliseconds)


def arguments_of(value: Any) -> JsonObject:
    """A tool that takes free text, such as a patch, has it under `input`."""
    return value if isinstance(value, dict) else {} if value is None else {"input": value}


def image_at(url: Any) -> Image | None:
    match = _DATA_URL.match(as_text(url) or "")
    return Image(url[match.end() :], match[1]) if match else None


def objects(value: Any) -> list[JsonObject]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def token_count(value: Any) -> int:
    return value if type(value) is int and 0 < value < 2**53 else 0


def placeholder(block: JsonObject) -> Text:
    """Stands in for content that Pi's format has no part for, such as a PDF."""
    names = filter(None, (as_text(block.get(key)) for key in ("type", "tool_name", "title")))
    return Text(f"[{' '.join(names) or 'content'}]")
