"""Claude Code's transcripts.

Records form a tree by `parentUuid`, but not the conversation's: one reply is split over records that share
`message.id`, and the results of parallel calls hang on side branches.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from playfilo.formats.parsing import unlinked
from playfilo.formats.parsing.records import Record, made_id, read_records
from playfilo.formats.parsing.thread import Place, Thread
from playfilo.formats.parsing.unlinked import UnlinkedEntry, objects, take_text, token_count
from playfilo.formats.readers import pi
from playfilo.formats.source import Report, Source
from playfilo.history.entries import HEAD_MARKER, as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import (
    AssistantMessage,
    Content,
    Image,
    Text,
    Thinking,
    ToolCall,
    Usage,
    UserMessage,
    text_of,
)

ORIGIN = "claude-code"

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_COMMAND = re.compile(
    r"(?:<command-message>[^<]*</command-message>\s*)?<command-name>([^<]+)</command-name>\s*+"
    r"(?:<command-message>[^<]*</command-message>\s*+)?(?:<command-args>(.*)</command-args>)?\s*",
    re.DOTALL,
)
_USAGE_KEYS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def recognises(path: Path, record: Record) -> bool:
    data = record.data
    has_body = isinstance(data.get("message"), dict)
    return data.get("type") in ("user", "assistant") and has_body and ("uuid" in data or "sessionId" in data)


def read(path: Path, first: Record, report: Report) -> Iterator[Source]:
    """`first` is the file's first message."""
    data = first.data
    recorded_id, parent_id = as_text(data.get("sessionId")) or first.made_id, None
    if data.get("isSidechain"):
        session_id, parent_id = f"agent-{as_text(data.get('agentId')) or first.made_id}-{recorded_id}", recorded_id
    else:
        # A forked session starts with copies of another's records, and only its file's name tells them apart.
        session_id = path.stem if _UUID.fullmatch(path.stem) else recorded_id
    header = pi.header(session_id, first.time, as_text(data.get("cwd")), parent_id)
    records = read_records(path, report, first.time)
    yield Source(path, ORIGIN, header, _Transcript(is_subagent=parent_id is not None).entries(records))


class _Transcript:
    def __init__(self, is_subagent: bool) -> None:
        self._is_subagent = is_subagent
        self._out: list[JsonObject] = []
        self._main = Thread(self._out)
        self._sidechains: list[Thread] = []
        self._seen: dict[str | None, tuple[Thread, Place]] = {}
        self._boundary: JsonObject = {}
        self._title, self._named_by_user = "", False

    def entries(self, records: Iterator[Record]) -> Iterator[JsonObject]:
        record = None
        for record in records:
            self._add(record)
            yield from self._out
            self._out.clear()
        for thread in (*self._sidechains, self._main):
            thread.close_step()
        if record and self._sidechains:
            # The last entry is the leaf, and it must not be a subagent's.
            marker_id = made_id(self._main.place.last, record.position)
            self._main.trail(UnlinkedEntry(marker_id, record, "custom", {"customType": HEAD_MARKER}))
        yield from self._out

    def _add(self, record: Record) -> None:
        data = record.data
        entry_id = as_text(data.get("uuid")) or record.made_id
        if entry_id in self._seen:  # Some releases write earlier records again when they compact or resume.
            return
        thread, parent = self._locate(data)
        body, attachment = data.get("message"), as_object(data.get("attachment"))
        if data.get("type") == "assistant" and isinstance(body, dict):
            _add_reply(thread, parent, entry_id, record)
        elif data.get("type") == "user" and isinstance(body, dict) and data.get("isCompactSummary"):
            self._compact(thread, parent, entry_id, record)
        elif data.get("type") == "user" and isinstance(body, dict):
            _add_user(thread, parent, entry_id, record)
        elif attachment.get("type") == "queued_command":
            thread.interject(_queued(entry_id, record), parent)
        else:
            if data.get("subtype") == "compact_boundary":
                self._boundary = as_object(data.get("compactMetadata"))
            name = self._new_title(data)
            thread.trail(
                unlinked.title(entry_id, record, name) if name else unlinked.verbatim(entry_id, record, ORIGIN)
            )
            # It is stored at the leaf, but what follows it belongs where it claims to be.
            self._seen[entry_id] = thread, parent
            return
        self._seen[entry_id] = thread, thread.place

    def _locate(self, data: JsonObject) -> tuple[Thread, Place]:
        parent = as_text(data.get("parentUuid")) or as_text(data.get("logicalParentUuid"))
        starts_over = "parentUuid" in data and not parent and data.get("subtype") != "compact_boundary"
        if parent in self._seen:
            return self._seen[parent]
        thread = self._main
        if data.get("isSidechain") and not self._is_subagent:  # Older releases kept subagents in the parent's file.
            if starts_over or not self._sidechains:
                self._sidechains.append(Thread(self._out))
            thread = self._sidechains[-1]
        return thread, thread.root if starts_over else thread.place

    def _compact(self, thread: Thread, parent: Place, entry_id: str, record: Record) -> None:
        boundary, self._boundary = self._boundary, {}
        segment = as_object(boundary.get("preservedSegment"))
        match boundary.get("preservedMessages"):
            case {"uuids": [head, *_] as uuids}:
                tail = uuids[-1]
            case _:
                head, tail = segment.get("headUuid"), segment.get("tailUuid")
        thread.close_step()
        kept = self._seen.get(as_text(head))
        summary = text_of(_take_content(record.data["message"], "content"))
        tokens = token_count(boundary.get("preTokens"))
        thread.say(unlinked.compaction(entry_id, record, summary, tokens, kept[1].first if kept else None), parent)
        if as_text(tail) in self._seen:  # What names the last kept message as its parent comes after the summary too.
            self._seen[tail] = thread, thread.place

    def _new_title(self, data: JsonObject) -> str | None:
        match data:
            case {"type": "custom-title", "customTitle": str(name)}:
                self._named_by_user = True
            case {"type": "ai-title", "aiTitle": str(name)} if not self._named_by_user:
                pass
            # A summary may be that of another session.
            case {"type": "summary", "summary": str(name), "leafUuid": str(leaf)} if not self._named_by_user:
                if leaf not in self._seen:
                    return None
            case _:
                return None
        previous, self._title = self._title, name
        return None if name == previous else name


def _add_reply(thread: Thread, parent: Place, entry_id: str, record: Record) -> None:
    body, step = record.data["message"], thread.step
    response_id, model = as_text(body.get("id")), as_text(body.get("model"))
    same_reply = step and step.reply.response_id == response_id and (response_id or not step.answered)
    if not (step and same_reply and parent is thread.place):
        step = thread.begin_reply(record, parent)
    parts = [Text(text)] if (text := take_text(body, "content")) else map(_reply_part, objects(body.get("content")))
    thread.add_to_reply(step, entry_id, record, filter(None, parts))
    counts = as_object(body.get("usage"))
    input_, output, cache_read, cache_write = (token_count(counts.get(key)) for key in _USAGE_KEYS)
    usage = Usage(input_, output, cache_read, cache_write)
    failed, by_model = record.data.get("isApiErrorMessage"), model != "<synthetic>"
    step.reply = AssistantMessage(
        content=(),
        stop_reason="error" if failed else "length" if body.get("stop_reason") == "max_tokens" else "stop",
        api="anthropic-messages" if by_model else None,
        provider="anthropic" if by_model else None,
        model=model if by_model else None,
        usage=usage if usage.tokens else step.reply.usage,  # Each record repeats the count so far.
        error=text_of(step.parts) if failed else None,
        response_id=response_id,
    )


def _add_user(thread: Thread, parent: Place, entry_id: str, record: Record) -> None:
    body = record.data["message"]
    results = [block for block in objects(body.get("content")) if block.get("type") == "tool_result"]
    for index, block in enumerate(results):
        call_id = as_text(block.get("tool_use_id")) or ""
        result = thread.result(call_id, _take_content(block, "content"), bool(block.get("is_error")))
        result_id, records = (made_id(entry_id, index), []) if index else (entry_id, [record.data])
        thread.trail(unlinked.message(result_id, record, result, records))
    command = _COMMAND.fullmatch(as_text(body.get("content")) or "")
    content = (Text(" ".join(filter(None, command.groups()))),) if command else _take_content(body, "content")
    if results:
        if content:
            thread.interject(unlinked.message(made_id(entry_id, "text"), record, UserMessage(content), []))
    elif record.data.get("isMeta"):
        thread.interject(unlinked.notice(entry_id, record, ORIGIN, content), parent)
    elif text_of(content).startswith("<local-command-"):
        thread.say(unlinked.notice(entry_id, record, ORIGIN, content), parent)
    else:
        thread.say(unlinked.message(entry_id, record, UserMessage(content)), parent)


def _queued(entry_id: str, record: Record) -> UnlinkedEntry:
    """What arrived while the agent was busy: the user's words, or news of a background task."""
    attachment = record.data["attachment"]
    content = _take_content(attachment, "prompt")
    if attachment.get("isMeta") or attachment.get("commandMode", "prompt") != "prompt":
        return unlinked.notice(entry_id, record, ORIGIN, content)
    return unlinked.message(entry_id, record, UserMessage(content))


def _take_content(holder: JsonObject, key: str) -> tuple[Content, ...]:
    if text := take_text(holder, key):
        return (Text(text),)
    return tuple(_content_part(block) for block in objects(holder.get(key)) if block.get("type") != "tool_result")


def _content_part(block: JsonObject) -> Content:
    match block:
        case {"type": "text"}:
            return Text(take_text(block, "text"))
        case {"type": "image", "source": {"data": str(), "media_type": str(mime_type)} as source}:
            return Image(take_text(source, "data"), mime_type)
    return unlinked.placeholder(block)


def _reply_part(block: JsonObject) -> Text | Thinking | ToolCall | None:
    match block:
        case {"type": "text"}:
            return Text(take_text(block, "text"))
        case {"type": "thinking"}:
            return Thinking(take_text(block, "thinking"), take_text(block, "signature") or None)
        case {"type": "redacted_thinking"}:
            return Thinking("", take_text(block, "data"), redacted=True)
        case {"type": "tool_use"}:
            arguments = block.pop("input") if isinstance(block.get("input"), dict) else {}
            return ToolCall(take_text(block, "id"), take_text(block, "name"), arguments)
    return None
