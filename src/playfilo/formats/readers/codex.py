"""Codex's rollout files: a log of what the model was sent (`response_item`), mixed with events for the screen."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from playfilo.formats.parsing import unlinked
from playfilo.formats.parsing.records import Record, made_id, read_records
from playfilo.formats.parsing.thread import Place, Thread
from playfilo.formats.parsing.unlinked import objects, take_text, token_count
from playfilo.formats.readers import pi
from playfilo.formats.source import Report, Source
from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps, loads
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

ORIGIN = "codex"

_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_TEXTS = ("input_text", "output_text", "text", "summary_text", "reasoning_text")
_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")
# Codex writes these in the user's role. The first kind describes its own set-up, which a continued session replaces.
_SETUP = re.compile(r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|recommended_plugins)>)")
_NOTICE = re.compile(
    r"\s*<(skill|turn_aborted|user_shell_command|subagent_notification|goal_context|codex_internal_context)[\s>]"
)
# Codex keeps about 20,000 tokens of the user's latest messages beside a summary.
_KEPT_CHARACTERS = 80_000


def is_header(data: JsonObject) -> bool:
    """The first releases wrote the header and the items bare, with no `payload` around them."""
    bare = "type" not in data and {"id", "timestamp", "instructions"} <= data.keys()
    return bare or (data.get("type") == "session_meta" and isinstance(data.get("payload"), dict))


def read(path: Path, first: Record, report: Report) -> Source:
    meta = as_object(first.data.get("payload", first.data))
    spawn = as_object(as_object(as_object(meta.get("source")).get("subagent")).get("thread_spawn"))
    parent_id = as_text(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))
    header = pi.header(as_text(meta.get("id")) or first.made_id, first.time, as_text(meta.get("cwd")), parent_id)
    rollout = _Rollout(as_text(meta.get("model_provider")) or "openai")
    return Source(path, ORIGIN, header, rollout.entries(read_records(path, report, first.time)))


class _Rollout:
    def __init__(self, provider: str) -> None:
        self._out: list[JsonObject] = []
        self._thread = Thread(self._out)
        self._blank_reply = AssistantMessage((), api="openai-responses", provider=provider)
        self._turns: list[tuple[Place, str]] = []
        """Where each turn began, and the user's words."""
        self._awaits_echo: str | None = None
        self._total: Any = None
        self._tokens = 0
        self._early_usage: Usage | None = None

    def entries(self, records: Iterator[Record]) -> Iterator[JsonObject]:
        for record in records:
            entry_id = record.made_id
            if not self._convert(entry_id, record):
                self._thread.trail(unlinked.verbatim(entry_id, record, ORIGIN))
            yield from self._out
            self._out.clear()
        self._thread.close_step()
        yield from self._out

    def _convert(self, entry_id: str, record: Record) -> bool:
        """Whether the record became an entry of Pi's. If not, it is left whole."""
        kind, payload = record.data.get("type"), as_object(record.data.get("payload", record.data))
        if kind == "event_msg":
            return self._event(entry_id, record, payload)
        if kind == "compacted":
            return self._compact(entry_id, record, payload)
        if kind == "turn_context":
            self._blank_reply = replace(self._blank_reply, model=as_text(payload.get("model")))
        is_item = kind == "response_item" or "payload" not in record.data
        return is_item and self._item(entry_id, record, payload)

    def _item(self, entry_id: str, record: Record, item: JsonObject) -> bool:
        kind, role, thread = item.get("type"), item.get("role"), self._thread
        if kind in _OUTPUTS:
            content = (Text(dumps(item["tools"])),) if "tools" in item else _take_content(item, "output")
            thread.trail(unlinked.message(entry_id, record, thread.result(as_text(item.get("call_id")) or "", content)))
        elif kind in (*_CALLS, "reasoning") or (kind, role) == ("message", "assistant"):
            self._add_reply(entry_id, record, item)
        elif kind == "agent_message":
            self._turns.append((thread.place, ""))
            self._awaits_echo = None
            thread.say(unlinked.notice(entry_id, record, ORIGIN, _take_content(item, "content")))
        elif (kind, role) != ("message", "user") or _SETUP.match(text := _text(item)) or self._is_echo("item", text):
            return False
        elif _NOTICE.match(text):
            thread.interject(unlinked.notice(entry_id, record, ORIGIN, _take_content(item, "content")))
        else:
            self._begin_turn(entry_id, record, _take_content(item, "content"), echo="event")
        return True

    def _event(self, entry_id: str, record: Record, event: JsonObject) -> bool:
        match event:
            case {"type": "user_message", "message": str(text)} if not self._is_echo("event", text):
                images = [_image({"image_url": url}) for url in as_list(event.get("images"))]
                self._begin_turn(entry_id, record, (Text(event.pop("message")), *images), echo="item")
                return True
            case {"type": "thread_name_updated", "thread_name": str(name)}:
                self._thread.trail(unlinked.title(entry_id, record, name))
                return True
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0 and self._turns:
                self._thread.go_to(self._turns[-turns:][0][0])
                del self._turns[-turns:]
                self._awaits_echo = None
            case {"type": "token_count", "info": {"last_token_usage": dict(counts)} as info}:
                # The event is sent again, with the same total, when only the rate limits changed.
                if (total := info.get("total_token_usage", counts)) != self._total:
                    self._total = total
                    self._count(entry_id, record, _usage(counts))
        return False

    def _is_echo(self, kind: str, text: str) -> bool:
        """The user's words are logged as an item and as an event, in either order, or as only one of the two."""
        if self._awaits_echo != kind:
            return False
        said = self._turns[-1][1]
        if not (text.strip() in said if kind == "event" else said.strip() in text):
            return False
        self._awaits_echo = None
        return True

    def _begin_turn(self, entry_id: str, record: Record, content: tuple[Content, ...], echo: str) -> None:
        self._turns.append((self._thread.place, text_of(content)))
        self._thread.say(unlinked.message(entry_id, record, UserMessage(content)))
        self._awaits_echo, self._early_usage = echo, None

    def _add_reply(self, entry_id: str, record: Record, item: JsonObject) -> None:
        step = self._thread.step
        # Tools run while a reply streams, so a batch of calls can go on after its first result.
        if step is None or (step.answered and (item["type"] not in _CALLS or step.answered == step.calls)):
            step = self._thread.begin_reply(record)
            step.reply = replace(self._blank_reply, usage=self._early_usage)
        self._thread.add_to_reply(step, entry_id, record, _reply_parts(item))
        self._awaits_echo = self._early_usage = None

    def _count(self, entry_id: str, record: Record, usage: Usage) -> None:
        """A reply's usage follows it. Early releases logged it first."""
        step, self._tokens = self._thread.step, usage.tokens
        if step and step.reply.usage is None:
            step.id, step.record = made_id(entry_id, "reply"), replace(step.record, position=record.position)
            step.reply = replace(step.reply, usage=usage)
        else:
            self._early_usage = usage

    def _compact(self, entry_id: str, record: Record, payload: JsonObject) -> bool:
        # A summary made on OpenAI's servers is encrypted. The history that it replaced is then the best context.
        if not (summary := take_text(payload, "message")):
            self._thread.close_step()
            return False
        if history := objects(payload.get("replacement_history")):
            texts = [_text(item) for item in history if item.get("role") == "user"]
        else:
            texts = [text for _, text in self._turns]
        said = "\n\n".join(text for text in texts if text and text != summary and not _SETUP.match(text))
        if said:
            summary = f"The user's latest messages:\n\n{said[-_KEPT_CHARACTERS:]}\n\n---\n\n{summary}"
        self._thread.say(unlinked.compaction(entry_id, record, summary, self._tokens))
        self._early_usage = None
        return True


def _usage(counts: JsonObject) -> Usage:
    keys = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    all_input, output, cache_read, cache_write = (token_count(counts.get(key)) for key in keys)
    return Usage(max(all_input - cache_read - cache_write, 0), output, cache_read, cache_write)


def _reply_parts(item: JsonObject) -> list[Text | Thinking | ToolCall]:
    if item["type"] == "message":
        return [Text(take_text(block, "text")) for block in objects(item.get("content")) if block.get("type") in _TEXTS]
    if item["type"] == "reasoning":
        blocks = objects(item.get("summary")) + objects(item.get("content"))
        text = "\n\n".join(filter(None, [take_text(block, "text") for block in blocks]))
        return [Thinking(text)] if text else []
    call_id = take_text(item, "call_id") or as_text(item.get("id")) or ""
    return [ToolCall(call_id, take_text(item, "name") or item["type"].removesuffix("_call"), _take_arguments(item))]


def _take_arguments(call: JsonObject) -> JsonObject:
    arguments: Any = next((call.pop(key) for key in ("arguments", "input", "action") if key in call), {})
    if call["type"] == "function_call" and isinstance(arguments, str):
        with suppress(ValueError):
            arguments = loads(arguments)
    return arguments if isinstance(arguments, dict) else {"input": arguments}


def _text(item: JsonObject) -> str:
    content = item.get("content")
    return as_text(content) or "\n".join(filter(None, (as_text(block.get("text")) for block in objects(content))))


def _take_content(holder: JsonObject, key: str) -> tuple[Content, ...]:
    if text := take_text(holder, key):
        return (Text(text),)
    return tuple(map(_content_part, objects(holder.get(key))))


def _content_part(block: JsonObject) -> Content:
    if block.get("type") in _TEXTS:
        return Text(take_text(block, "text"))
    return _image(block) if block.get("type") == "input_image" else unlinked.placeholder(block)


def _image(block: JsonObject) -> Content:
    if match := _DATA_URL.match(as_text(block.get("image_url")) or ""):
        return Image(block.pop("image_url")[match.end() :], match[1])
    return Text("[image]")
