"""Qwen Code's chats: records linked as Claude Code's are, which hold messages of Google's API."""

from collections.abc import Iterator
from pathlib import Path

from playfilo.formats.parsing import genai
from playfilo.formats.parsing.chain import Chain
from playfilo.formats.parsing.records import Record, read_records
from playfilo.formats.parsing.unlinked import objects, token_count, without
from playfilo.formats.readers import pi
from playfilo.formats.source import Report, Source
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, UserMessage, text_of

ORIGIN = "qwen-code"

_TYPED = (None, "mid_turn_user_message", "realtime_message")
_USAGE_KEYS = ("promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount")


def recognises(path: Path, record: Record) -> bool:
    return "uuid" in record.data and "parts" in as_object(record.data.get("message"))


def read(path: Path, first: Record, report: Report) -> Iterator[Source]:
    data = first.data
    session_id, parent_id = as_text(data.get("sessionId")) or first.made_id, None
    if data.get("isSidechain"):
        session_id, parent_id = f"agent-{as_text(data.get('agentId')) or first.made_id}-{session_id}", session_id
    header = pi.header(session_id, first.time, as_text(data.get("cwd")), parent_id)
    yield Source(path, ORIGIN, header, _entries(read_records(path, report, first.time)))


def _entries(records: Iterator[Record]) -> Iterator[JsonObject]:
    chain = Chain(ORIGIN)
    ends: dict[str, str | None] = {}
    for record in records:
        uuid, parent = as_text(record.data.get("uuid")), record.data.get("parentUuid", "")
        if uuid not in ends:  # Else it is a further piece of the record before it.
            chain.last = None if parent is None else ends.get(as_text(parent) or "", chain.last)
        yield from list(_convert(chain, record)) or [chain.verbatim(record)]
        if uuid:
            ends[uuid] = chain.last


def _convert(chain: Chain, record: Record) -> Iterator[JsonObject]:
    data, rest = record.data, record.leaving(without(record.data, "message"))
    parts = as_object(data.get("message")).get("parts")
    match data:
        case {"type": "assistant"}:
            usage = genai.usage(*map(as_object(data.get("usageMetadata")).get, _USAGE_KEYS))
            reply = AssistantMessage(tuple(genai.reply_parts(parts)), model=as_text(data.get("model")), usage=usage)
            yield chain.message(rest, reply)
        case {"type": "tool_result"}:
            stopped = as_object(data.get("toolCallResult")).get("status") in ("error", "cancelled")
            for response in genai.responses(parts):
                content, failed = genai.result(response)
                yield chain.result(rest, genai.call_id(response), content + genai.content(parts), failed or stopped)
        case {"type": "user"} if data.get("subtype") in _TYPED:
            yield chain.message(rest, UserMessage(genai.content(parts)))
        case {"type": "user"}:
            yield chain.notice(rest, genai.content(parts))
        case {"subtype": "custom_title", "systemPayload": {"customTitle": str(name)}}:
            yield chain.title(record, name)
        case {"systemPayload": {"uiEvent": {"event.name": "qwen-code.api_error", "error_message": str(text)}}}:
            yield chain.error(record, text)
        case {"subtype": "chat_compression", "systemPayload": {"compressedHistory": [_, *_]} as payload}:
            yield from _compaction(chain, record.leaving(without(data, "systemPayload")), payload)


def _compaction(chain: Chain, record: Record, payload: JsonObject) -> Iterator[JsonObject]:
    """The new history is the summary, then what was kept: messages, or copies of the files that were in use."""
    texts = (text_of(genai.content(turn.get("parts"))) for turn in objects(payload["compressedHistory"]))
    summary = "\n\n".join(text for text in texts if text and text != genai.ACKNOWLEDGEMENT)
    yield chain.compaction(record, summary, token_count(as_object(payload.get("info")).get("originalTokenCount")))
