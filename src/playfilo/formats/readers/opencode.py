"""opencode's sessions: a database of version 1 or 2, the JSON files that came before it, or `opencode export`."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from playfilo.formats.parsing import database
from playfilo.formats.parsing.chain import Chain
from playfilo.formats.parsing.records import EPOCH, Record, parse, read_document
from playfilo.formats.parsing.unlinked import arguments_of, image_at, objects, time_of, token_count, without
from playfilo.formats.readers import pi
from playfilo.formats.source import NotASession, Report, Source
from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Content, Text, Thinking, ToolCall, Usage, UserMessage, text_of

ORIGIN = "opencode"

_Messages = Iterator[tuple[JsonObject, list[JsonObject]]]
"""Each with its parts."""

_VERSION_1 = """SELECT m.id, m.data, p.data AS part FROM message m LEFT JOIN part p ON p.message_id = m.id
    WHERE m.session_id = ? ORDER BY m.time_created, m.id, p.id"""
_VERSION_2 = "SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq"
_UNNAMED = ("New session - ", "Child session - ")


def recognises(path: Path, record: Record) -> bool:
    match record.data:
        case {"tables": list(tables)}:
            return "session_v2" in tables or all(table in tables for table in ("session", "message", "part"))
        case {"info": {"id": str()}, "messages": list()}:
            return True
        case {"id": str(session_id), "time": dict()}:
            return session_id.startswith("ses_")
    return False


def read(path: Path, first: Record, report: Report) -> Iterator[Source]:
    match first.data:
        case {"info": dict(session), "messages": list(messages)}:
            pairs = ((as_object(each.get("info")), objects(each.get("parts"))) for each in objects(messages))
            yield _source(path, session, pairs)
        case {"tables": list(tables)}:
            sessions = {
                row["id"]: (row, reader)
                for table, reader in (("session", _version_1), ("session_v2", _version_2))
                if table in tables
                for row in database.rows(path, f"SELECT * FROM {table} ORDER BY time_created")
            }
            for row, reader in sessions.values():
                session = row | {"parentID": row.get("parent_id"), "time": {"created": row["time_created"]}}
                yield _source(path, session, reader(path, row["id"], report))
        case session:
            yield _source(path, session, _from_files(path.absolute().parent.parent.parent, session["id"], report))


def _version_1(path: Path, session_id: str, report: Report) -> _Messages:
    for message_id, group in groupby(database.rows(path, _VERSION_1, session_id), lambda row: row["id"]):
        rows = list(group)
        texts = [rows[0]["data"], *filter(None, (row["part"] for row in rows))]
        info, *parts = (_parsed(text, f"{path}, message {message_id}", report) for text in texts)
        yield {"id": message_id} | info, parts


def _version_2(path: Path, session_id: str, report: Report) -> _Messages:
    for row in database.rows(path, _VERSION_2, session_id):
        info = _parsed(row["data"], f"{path}, message {row['id']}", report)
        parts = [{"type": "text", "text": info.pop("text")}] if "text" in info else objects(info.pop("content", None))
        parts += [file | {"type": "file"} for file in objects(info.pop("files", None))]
        yield {"id": row["id"], "role": row["type"]} | info, parts


def _parsed(text: object, where: str, report: Report) -> JsonObject:
    try:
        return parse(f"{text}\n".encode(), "a row")
    except ValueError as error:
        report(f"{where}: {error}")
        return {}


def _from_files(storage: Path, session_id: str, report: Report) -> _Messages:
    def documents(kind: str, owner: object) -> Iterator[JsonObject]:
        # An id is a folder's name, and must not lead to another place.
        for file in sorted((storage / kind / str(owner)).glob("*.json")) if str(owner).isidentifier() else ():
            try:
                yield read_document(file)
            except NotASession as error:
                report(str(error))

    for info in sorted(documents("message", session_id), key=_created):
        yield info, list(documents("part", info.get("id")))


def _created(info: JsonObject, otherwise: str = EPOCH) -> str:
    return time_of(as_object(info.get("time")).get("created"), otherwise)


def _source(path: Path, session: JsonObject, messages: _Messages) -> Source:
    cwd, parent_id = as_text(session.get("directory")), as_text(session.get("parentID"))
    header = pi.header(str(session["id"]), _created(session), cwd, parent_id)
    return Source(path, ORIGIN, header, _entries(session, messages))


def _entries(session: JsonObject, messages: _Messages) -> Iterator[JsonObject]:
    chain, record, kept_from = Chain(ORIGIN), Record({}, 0, _created(session)), None
    firsts: dict[str | None, str] = {}
    for info, parts in messages:
        others = [part for part in parts if part.get("type") not in ("text", "reasoning", "tool", "file")]
        record = Record(info | {"parts": others}, 0, _created(info, record.time))
        kept_from = next((firsts.get(as_text(part.get("tail_start_id"))) for part in others), None) or kept_from
        for entry in _convert(chain, record, parts, kept_from):
            firsts.setdefault(as_text(info.get("id")) or "", entry["id"])
            kept_from = None if entry["type"] == "compaction" else kept_from
            yield entry
    if firsts and (title := as_text(session.get("title"))) and not title.startswith(_UNNAMED):
        yield chain.title(record.leaving({}), title)


def _convert(chain: Chain, record: Record, parts: list[JsonObject], kept_from: str | None) -> Iterator[JsonObject]:
    info, content = record.data, _content(parts)
    match info:
        case {"role": "assistant", "summary": True} if content and info.get("finish") and not info.get("error"):
            yield chain.compaction(record, text_of(content), first_kept=kept_from)
        case {"role": "compaction", "summary": str(summary)} if info.get("status", "completed") == "completed":
            summary = "\n\n".join(filter(None, (summary, as_text(info.get("recent")))))
            yield chain.compaction(record.leaving(without(info, "summary", "recent")), summary)
        case {"role": "assistant"}:
            yield chain.message(record, _reply(info, parts))
            yield from (_result(chain, record, part) for part in parts if _has_result(part))
        case {"role": "user"} if content and not all(part.get("synthetic") for part in parts):
            yield chain.message(record, UserMessage(content))
        case {"role": "user" | "synthetic" | "skill"} if content:
            yield chain.notice(record, content)
        case _:
            yield chain.verbatim(record.leaving(info | {"parts": parts}))


def _content(parts: list[JsonObject]) -> tuple[Content, ...]:
    found: list[Content] = []
    for part in parts:
        if part.get("type") == "text" and (text := as_text(part.get("text"))):
            found.append(Text(text))
        elif part.get("type") == "file":
            name = as_text(part.get("filename") or part.get("name") or part.get("mime")) or "file"
            found.append(image_at(part.get("url") or part.get("uri")) or Text(f"[{name}]"))
    return tuple(found)


def _reply(info: JsonObject, parts: list[JsonObject]) -> AssistantMessage:
    content: list[Text | Thinking | ToolCall] = []
    for part in parts:
        if part.get("type") == "tool":
            name = as_text(part.get("tool") or part.get("name")) or ""
            content.append(ToolCall(_call_id(part), name, arguments_of(as_object(part.get("state")).get("input"))))
        elif part.get("type") in ("text", "reasoning") and (text := as_text(part.get("text"))):
            content.append(Text(text) if part["type"] == "text" else Thinking(text))
    tokens, model, error = (as_object(info.get(key)) for key in ("tokens", "model", "error"))
    output = token_count(tokens.get("output")) + token_count(tokens.get("reasoning"))
    cache_read, cache_write = (token_count(as_object(tokens.get("cache")).get(key)) for key in ("read", "write"))
    stop_reason = "length" if info.get("finish") == "length" else "stop"
    if error and not any(map(_has_result, parts)):  # The calls of a failed reply would count as never run.
        stop_reason = "aborted" if "abort" in str(error.get("name") or error.get("type")).lower() else "error"
    return AssistantMessage(
        tuple(content),
        stop_reason,
        provider=as_text(info.get("providerID") or model.get("providerID")),
        model=as_text(info.get("modelID") or model.get("id")),
        usage=Usage(token_count(tokens.get("input")), output, cache_read, cache_write),
        error=as_text(as_object(error.get("data", error)).get("message") or error.get("name")),
    )


def _call_id(part: JsonObject) -> str:
    return as_text(part.get("callID") or part.get("id")) or ""


def _has_result(part: JsonObject) -> bool:
    return part.get("type") == "tool" and as_object(part.get("state")).get("status") in ("completed", "error")


def _result(chain: Chain, record: Record, part: JsonObject) -> JsonObject:
    state = part["state"]
    text = state.get("output") or as_object(state.get("error")).get("message") or state.get("error")
    pieces = [{"type": "text", "text": text}, *as_list(state.get("content")), *as_list(state.get("attachments"))]
    failed = state["status"] == "error" or bool(as_object(state.get("metadata")).get("exit"))
    rest = record.leaving(part | {"state": without(state, "input", "output", "content", "attachments")})
    return chain.result(rest, _call_id(part), _content(objects(pieces)), failed)
