"""A rollout: a log of what the model was sent (`response_item`), mixed with events for the screen."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from playfilo.formats.parsing import unlinked
from playfilo.formats.parsing.records import Record, made_id
from playfilo.formats.parsing.thread import Place, Thread
from playfilo.formats.parsing.unlinked import objects, take_text
from playfilo.formats.readers.codex import items
from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps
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
_HOSTED = ("web_search_call", "image_generation_call")
# Codex writes these in the user's role. The first kind describes its own set-up, which a continued session replaces.
_SETUP = re.compile(r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|recommended_plugins)>)")
_NOTICE = re.compile(
    r"\s*<(skill|turn_aborted|user_shell_command|subagent_notification|goal_context|codex_internal_context)[\s>]"
)
# Codex keeps about 20,000 tokens of the user's latest messages beside a summary.
_KEPT_CHARACTERS = 80_000


class Rollout:
    def __init__(self) -> None:
        self._out: list[JsonObject] = []
        self._thread = Thread(self._out)
        self._blank_reply = AssistantMessage((), api="openai-responses")
        self._turns: list[tuple[Place, str]] = []
        """Where each turn began, and the user's words."""
        self._awaits_echo: str | None = None
        self._total: Any = None
        self._tokens = 0
        self._early_usage: Usage | None = None
        self._failed_calls: set[str] = set()
        self._error: str | None = None
        self._lacks_images = False
        self._compacted: set[str] = set()
        """Hashes of the items that compactions have held."""

    def entries(self, records: Iterator[Record], provider: str) -> Iterator[JsonObject]:
        """Of one file. Those of the next go on from them."""
        self._blank_reply = replace(self._blank_reply, provider=provider)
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
            content = (Text(dumps(item["tools"])),) if "tools" in item else items.take_content(item, "output")
            call_id = as_text(item.get("call_id")) or ""
            failed = call_id in self._failed_calls or items.is_failure(text_of(content))
            thread.trail(unlinked.message(entry_id, record, thread.result(call_id, content, failed)))
        elif kind in _HOSTED:
            self._add_hosted_call(entry_id, record, item)
        elif kind in (*_CALLS, "reasoning") or (kind, role) == ("message", "assistant"):
            self._add_reply(entry_id, record, items.reply_parts(item), is_call=kind in _CALLS)
        elif kind == "agent_message":
            self._turns.append((thread.place, ""))
            self._awaits_echo = None
            thread.say(unlinked.notice(entry_id, record, ORIGIN, items.take_content(item, "content")))
        elif (kind, role) != ("message", "user") or _SETUP.match(text := items.text_in(item)):
            return False
        elif self._is_echo("item", text):
            return self._add_images(entry_id, record, item)
        elif _NOTICE.match(text):
            thread.interject(unlinked.notice(entry_id, record, ORIGIN, items.take_content(item, "content")))
        else:
            self._begin_turn(entry_id, record, items.take_content(item, "content"), echo="event")
        return True

    def _event(self, entry_id: str, record: Record, event: JsonObject) -> bool:
        if call_id := items.failed_call(event):
            self._failed_calls.add(call_id)
        match event:
            # An error that ends a turn may be logged both ways.
            case {"type": "error", "message": str(text)} | {
                "error": {"message": str(text)},
                "type": "task_complete",
            } if text != self._error:
                self._error = text
                self._thread.say(
                    unlinked.message(entry_id, record, replace(self._blank_reply, stop_reason="error", error=text))
                )
                return True
            case {"type": "user_message", "message": str(text)} if not self._is_echo("event", text):
                images = [items.image({"image_url": url}) for url in as_list(event.get("images"))]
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
                    self._count(entry_id, record, items.usage(counts))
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
        self._awaits_echo, self._early_usage, self._error = echo, None, None
        self._lacks_images = not any(isinstance(part, Image) for part in content)

    def _add_images(self, entry_id: str, record: Record, item: JsonObject) -> bool:
        """The event that came first had only the paths of the user's images."""
        blocks = [block for block in objects(item.get("content")) if unlinked.image_at(block.get("image_url"))]
        if adding := bool(blocks and self._lacks_images):
            self._thread.say(unlinked.message(entry_id, record, UserMessage(tuple(map(items.image, blocks)))))
        return adding

    def _add_hosted_call(self, entry_id: str, record: Record, item: JsonObject) -> None:
        """One record is both call and result. The model goes on after it, as in a new reply."""
        call, output = items.take_hosted_call(item, as_text(item.get("id")) or entry_id)
        self._add_reply(made_id(entry_id, "call"), record, [call], is_call=True)
        result = self._thread.result(call.id, (output,), item.get("status") == "failed")
        self._thread.trail(unlinked.message(entry_id, record, result, []))

    def _add_reply(self, entry_id: str, record: Record, parts: list[Text | Thinking | ToolCall], is_call: bool) -> None:
        step = self._thread.step
        # Tools run while a reply streams, so a batch of calls can go on after its first result.
        if step is None or (step.answered and (not is_call or step.answered == step.calls)):
            step = self._thread.begin_reply(record)
            step.reply = replace(self._blank_reply, usage=self._early_usage)
        self._thread.add_to_reply(step, entry_id, record, parts)
        self._awaits_echo = self._early_usage = None

    def _count(self, entry_id: str, record: Record, usage: Usage) -> None:
        """A reply's usage follows it. Early releases logged it first."""
        step, self._tokens = self._thread.step, usage.tokens
        if step and step.reply.usage is None:
            step.id, step.record = made_id(entry_id, "reply"), replace(step.record, position=record.position)
            step.reply = replace(step.reply, usage=usage)
        else:
            self._early_usage = usage

    def _drop_repeats(self, payload: JsonObject) -> None:
        """Each compaction repeats what the last one kept, so a file grows as the square of its session."""
        held = set()
        for key, value in list(payload.items()):
            if isinstance(value, list):
                hashes = [made_id(as_object(item).get("content") or item) for item in value]
                payload[key] = [item for item, hash_ in zip(value, hashes, strict=True) if hash_ not in self._compacted]
                held.update(hashes)
        self._compacted |= held

    def _compact(self, entry_id: str, record: Record, payload: JsonObject) -> bool:
        history = objects(payload.get("replacement_history"))
        self._drop_repeats(payload)
        # A summary made on OpenAI's servers is encrypted. The history that it replaced is then the best context.
        if not (summary := take_text(payload, "message")):
            self._thread.close_step()
            return False
        if history:
            texts = [items.text_in(item) for item in history if item.get("role") == "user"]
        else:
            texts = [text for _, text in self._turns]
        said = "\n\n".join(text for text in texts if text and text != summary and not _SETUP.match(text))
        if said:
            summary = f"The user's latest messages:\n\n{said[-_KEPT_CHARACTERS:]}\n\n---\n\n{summary}"
        self._thread.say(unlinked.compaction(entry_id, record, summary, self._tokens))
        self._early_usage = None
        return True
