"""GitHub Copilot CLI's event logs, in which a subagent's events are mixed with the rest."""

from collections.abc import Iterator
from pathlib import Path

from playfilo.formats.parsing.chain import Chain
from playfilo.formats.parsing.records import Record, read_records
from playfilo.formats.parsing.unlinked import arguments_of, objects, token_count, without
from playfilo.formats.readers import pi
from playfilo.formats.source import Report, Source
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Content, Image, Text, Thinking, ToolCall, Usage, UserMessage

ORIGIN = "copilot-cli"

_USAGE_KEYS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_CONVERTED = ("content", "reasoningText", "toolRequests", "summaryContent")


def recognises(path: Path, record: Record) -> bool:
    return record.data.get("type") == "session.start" and isinstance(record.data.get("data"), dict)


def read(path: Path, first: Record, report: Report) -> Iterator[Source]:
    start = first.data["data"]
    cwd = as_text(as_object(start.get("context")).get("cwd"))
    header = pi.header(as_text(start.get("sessionId")) or first.made_id, first.time, cwd, None)
    yield Source(path, ORIGIN, header, _Log().entries(read_records(path, report, first.time)))


class _Log:
    def __init__(self) -> None:
        self._chain = Chain(ORIGIN)
        self._model: str | None = None
        self._counts: JsonObject = {}
        """Those of the next reply, which are logged before it."""
        self._hooked: str | None = None
        """A prompt that a hook was given. Some logs have it nowhere else."""
        self._prompted = False
        self._assets: dict[str | None, JsonObject] = {}

    def entries(self, records: Iterator[Record]) -> Iterator[JsonObject]:
        chain, record = self._chain, None
        tips: dict[str | None, str | None] = {}
        parents: dict[str | None, str | None] = {}
        for record in records:
            data = as_object(record.data.get("data"))
            agent = as_text(record.data.get("agentId") or data.get("parentToolCallId"))
            chain.last = parents[as_text(record.data.get("id"))] = tips.get(agent)
            if record.data.get("type") == "session.snapshot_rewind":
                chain.last = parents.get(as_text(data.get("upToEventId")), chain.last)
            if agent is None and (prompt := self._missing_prompt(record.data.get("type"), data)):
                yield chain.message(record.leaving({}), UserMessage((Text(prompt),)))
            yield self._convert(record, data) or chain.verbatim(record)
            tips[agent] = chain.last
        if record:
            chain.last = tips.get(None)
            yield from chain.end(record)

    def _missing_prompt(self, kind: object, data: JsonObject) -> str | None:
        """The hook may be logged before or after the message, so only the reply shows that there is none."""
        if kind == "hook.start" and data.get("hookType") == "userPromptSubmitted":
            self._hooked = as_text(as_object(data.get("input")).get("prompt"))
        self._prompted |= kind == "user.message"
        if kind != "assistant.message":
            return None
        prompt, self._hooked, self._prompted = None if self._prompted else self._hooked, None, False
        return prompt

    def _convert(self, record: Record, data: JsonObject) -> JsonObject | None:
        chain, rest = self._chain, record.leaving(record.data | {"data": without(data, *_CONVERTED)})
        match record.data.get("type"), data:
            case "user.message", {"content": str(text)}:
                content = (Text(text), *self._images(data.get("attachments")))
                hidden = data.get("isAutopilotContinuation") or str(data.get("source")).startswith("skill")
                return chain.notice(rest, content) if hidden else chain.message(rest, UserMessage(content))
            case "assistant.message", _:
                return chain.message(rest, self._reply(data))
            case "tool.execution_complete", {"toolCallId": str(call_id)} if call_id in chain.unanswered:
                return self._result(record, call_id, data)
            case "system.notification", {"content": str(text)}:
                return chain.notice(rest, (Text(text),))
            case "session.error", {"message": str(text)}:
                return chain.error(record, text)
            case "session.compaction_complete", {"success": True, "summaryContent": str(summary)}:
                return chain.compaction(rest, summary, token_count(data.get("preCompactionTokens")))
            case "session.context_cleared", _:
                return chain.compaction(record, "The conversation was cleared here.")
            case "session.title_changed", {"title": str(name)}:
                return chain.title(record, name)
            case "session.usage_record", {"usage": dict(counts)}:
                self._counts = counts
            case "session.binary_asset", {"assetId": str(asset_id)}:
                self._assets[asset_id] = data
            case _, {"newModel": str(model)} | {"selectedModel": str(model)} if "agentId" not in record.data:
                self._model = model
        return None

    def _reply(self, data: JsonObject) -> AssistantMessage:
        thinking, text = as_text(data.get("reasoningText")), as_text(data.get("content"))
        parts: list[Text | Thinking | ToolCall | None] = [Thinking(thinking) if thinking else None]
        parts.append(Text(text) if text else None)
        for call in objects(data.get("toolRequests")):
            call_id, name = as_text(call.get("toolCallId")) or "", as_text(call.get("name")) or ""
            parts.append(ToolCall(call_id, name, arguments_of(call.get("arguments"))))
        counts, self._counts = self._counts or data, {}
        all_input, output, cache_read, cache_write = (token_count(counts.get(key)) for key in _USAGE_KEYS)
        usage = Usage(max(all_input - cache_read - cache_write, 0), output, cache_read, cache_write)
        model = as_text(data.get("model")) or self._model
        return AssistantMessage(tuple(filter(None, parts)), provider="github-copilot", model=model, usage=usage)

    def _result(self, record: Record, call_id: str, data: JsonObject) -> JsonObject:
        result = as_object(data.get("result"))
        text = as_text(result.get("content")) or as_text(as_object(data.get("error")).get("message")) or ""
        failed = data.get("success") is False or bool(as_object(data.get("shellExecution")).get("exitCode"))
        rest = record.leaving(record.data | {"data": data | {"result": without(result, "content")}})
        return self._chain.result(rest, call_id, (Text(text), *self._images(result.get("binaryResultsForLlm"))), failed)

    def _images(self, binaries: object) -> Iterator[Content]:
        for binary in objects(binaries):
            match self._assets.get(as_text(binary.get("assetId")), binary):
                case {"data": str(data), "mimeType": str(kind)} if kind.startswith("image/"):
                    yield Image(data, kind)
