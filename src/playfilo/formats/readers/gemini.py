"""Gemini CLI's chats: one JSON document in older releases, and since then a log of changes to that document."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import dropwhile, islice, pairwise, takewhile
from pathlib import Path, PurePosixPath
from typing import TypeVar

from playfilo.formats.parsing import genai
from playfilo.formats.parsing.chain import Chain
from playfilo.formats.parsing.records import Record, read_records
from playfilo.formats.parsing.unlinked import objects, time_of, token_count, without
from playfilo.formats.readers import pi
from playfilo.formats.source import Report, Source
from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import AssistantMessage, Text, Thinking, ToolCall, UserMessage, text_of

ORIGIN = "gemini-cli"

_SETUP = ("<session_context>", "<hook_context>")
_FAILED_COMMAND = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
_ABSOLUTE_PATH = re.compile(r'(?<=[" ])/[^"\\]{1,500}')
_RECORDS_SEARCHED = 200
_Value = TypeVar("_Value")


def recognises(path: Path, record: Record) -> bool:
    return "sessionId" in record.data and ("projectHash" in record.data or "messages" in record.data)


def read(path: Path, first: Record, report: Report) -> Iterator[Source]:
    data, time = first.data, time_of(first.data.get("startTime"), first.time)

    def records(report: Report) -> Iterable[Record]:
        is_document = "messages" in data and path.suffix.lower() != ".jsonl"
        return [Record(data, 0, time)] if is_document else read_records(path, report, time)

    cwd = _marked_folder(path) or _hashed_folder(data.get("projectHash"), records(lambda _: None))
    parent_id = path.absolute().parent.name if data.get("kind") == "subagent" else None
    header = pi.header(as_text(data["sessionId"]) or first.made_id, time, cwd, parent_id)
    yield Source(path, ORIGIN, header, _Chat().entries(records(report)))


def _marked_folder(path: Path) -> str | None:
    for folder in path.absolute().parents[1:3]:
        with suppress(OSError):
            return (folder / ".project_root").read_text(errors="replace").strip()
    return None


def _hashed_folder(project_hash: object, records: Iterable[Record]) -> str | None:
    """Older releases keep only a hash of the project's path. The paths in the chat lead to one that has it."""
    paths = {
        path for record in islice(records, _RECORDS_SEARCHED) for path in _ABSOLUTE_PATH.findall(dumps(record.data))
    }
    folders = {str(folder) for path in map(PurePosixPath, paths) for folder in (path, *path.parents)}
    return next((folder for folder in folders if sha256(folder.encode()).hexdigest() == project_hash), None)


class _Chat:
    def __init__(self) -> None:
        self._chain = Chain(ORIGIN)
        self._messages: dict[str, Record] = {}
        """The document as it is now. A message is written again each time that it grows."""
        self._parents: dict[str, str | None] = {}
        """For the messages that have become entries, in order: the entry before each."""

    def entries(self, records: Iterable[Record]) -> Iterator[JsonObject]:
        record, title = None, None
        for record in records:
            changes = as_object(record.data.get("$set", record.data))
            title = as_text(changes.get("summary")) or title
            if (messages := self._rewritten(record, changes)) is not None:
                yield from self._settle()
                self._replace(messages)
            elif message_id := as_text(record.data.get("id")):
                self._messages[message_id] = record
        yield from self._settle()
        if record and title:
            yield self._chain.title(record.leaving({}), title)
        if record:
            yield from self._chain.end(record)

    def _rewritten(self, record: Record, changes: JsonObject) -> dict[str, Record] | None:
        """The messages after a record that takes some away. Patches to their content only shorten or restate it."""
        if rewound_to := as_text(record.data.get("$rewindTo")):
            return dict(takewhile(lambda item: item[0] != rewound_to, self._messages.items()))
        if removed := set(filter(as_text, as_list(as_object(record.data.get("$patch")).get("removeIds")))):
            return {key: message for key, message in self._messages.items() if key not in removed}
        if "messages" not in changes:
            return None
        return {
            as_text(data.get("id")) or str(index): Record(data, index, time_of(data.get("timestamp"), record.time))
            for index, data in enumerate(objects(changes["messages"]))
        }

    def _replace(self, messages: dict[str, Record]) -> None:
        self._messages = messages
        if summaries := self._summaries():  # What it stands for stays on the path.
            self._messages, self._parents = _since(summaries[-1], messages), _since(summaries[-1], self._parents)
        kept = sum(1 for _ in takewhile(lambda ids: ids[0] == ids[1], zip(self._parents, self._messages, strict=False)))
        while len(self._parents) > kept:
            self._chain.last = self._parents.popitem()[1]

    def _summaries(self) -> list[str]:
        pairs = pairwise(self._messages.items())
        return [key for (key, _), (_, following) in pairs if _text(following) == genai.ACKNOWLEDGEMENT]

    def _settle(self) -> Iterator[JsonObject]:
        chain, summaries = self._chain, set(self._summaries())
        for key, record in islice(self._messages.items(), len(self._parents), None):
            self._parents[key] = chain.last
            data, text, rest = record.data, _text(record), record.leaving(without(record.data, "content"))
            if key in summaries:
                yield chain.compaction(rest, text)
            elif data.get("type") in ("gemini", "model") and text != genai.ACKNOWLEDGEMENT:
                yield from _reply(chain, record)
            elif data.get("type") == "user" and not text.startswith(_SETUP):
                yield from _user(chain, rest, data.get("content"))
            else:
                yield chain.error(rest, text) if data.get("type") == "error" else chain.verbatim(record)


def _since(key: str, items: dict[str, _Value]) -> dict[str, _Value]:
    return dict(dropwhile(lambda item: item[0] != key, items.items()))


def _text(record: Record) -> str:
    return text_of(genai.content(record.data.get("content")))


def _user(chain: Chain, record: Record, parts: object) -> Iterator[JsonObject]:
    responses = genai.responses(parts)
    for response in responses:
        if genai.call_id(response) in chain.unanswered:  # Most are in the reply as well.
            yield chain.result(record, genai.call_id(response), *genai.result(response))
    if not responses:
        yield chain.message(record, UserMessage(genai.content(parts)))


def _reply(chain: Chain, record: Record) -> Iterator[JsonObject]:
    data, calls = record.data, objects(record.data.get("toolCalls"))
    parts = genai.reply_parts(data.get("content"))
    if not any(isinstance(part, Thinking) for part in parts):
        thoughts = (map(thought.get, ("subject", "description")) for thought in objects(data.get("thoughts")))
        texts = ("\n".join(filter(None, map(as_text, thought))) for thought in thoughts)
        parts[:0] = map(Thinking, filter(None, texts))
    if calls:
        parts = [*(part for part in parts if not isinstance(part, ToolCall)), *map(genai.call, calls)]
    tokens = as_object(data.get("tokens"))
    output = token_count(tokens.get("output")) + token_count(tokens.get("thoughts"))
    usage = genai.usage(tokens.get("input"), tokens.get("cached"), output)
    reply = AssistantMessage(tuple(parts), provider="google", model=as_text(data.get("model")), usage=usage)
    yield chain.message(record.leaving(without(data, "content", "thoughts", "toolCalls")), reply)
    for call in calls:
        if call.get("result") or call.get("status") in ("success", "error", "cancelled"):
            yield _result(chain, record.leaving(without(call, "args", "result")), call)


def _result(chain: Chain, record: Record, call: JsonObject) -> JsonObject:
    responses = genai.responses(call.get("result"))  # Once patched, it has those of the whole batch.
    own = [response for response in responses if response.get("id") == call.get("id")] or responses
    content, failed = genai.result(own[0]) if own else ((), False)
    content = content + genai.content(call.get("result")) or (Text(as_text(call.get("resultDisplay")) or ""),)
    failed |= call.get("name") == "run_shell_command" and bool(_FAILED_COMMAND.search(text_of(content)))
    return chain.result(record, genai.call_id(call), content, failed or call.get("status") in ("error", "cancelled"))
