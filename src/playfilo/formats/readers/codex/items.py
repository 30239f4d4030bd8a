"""What one of Codex's items or events says."""

import re
from contextlib import suppress
from typing import Any

from playfilo.formats.parsing import unlinked
from playfilo.formats.parsing.unlinked import image_at, objects, take_text, token_count
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps, loads
from playfilo.history.messages import Content, Image, Text, Thinking, ToolCall, Usage

_TEXTS = ("input_text", "output_text", "text", "summary_text", "reasoning_text")
# An output has no field for success. A command's begins with a few lines of facts, or in early releases is JSON.
_FAILURE = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Exit code:|Process exited with code) -?[1-9]"
    r"|apply_patch verification failed|(?:exec_command|write_stdin) failed|failed (?:in sandbox|to parse function)"
    r"|execution error:|unsupported call:|Script failed|(?:exec command|patch) rejected|(?:Wall time: .*\n)?aborted"
)
_JSON_FAILURE = re.compile(r'"metadata": ?\{"exit_code": ?-?[1-9][^{}]*\}\}\s*$')


def is_failure(output: str) -> bool:
    return bool(_FAILURE.match(output) or (output.startswith('{"output"') and _JSON_FAILURE.search(output[-200:])))


def failed_call(event: JsonObject) -> str | None:
    """The id of the call that an event says has failed."""
    item = as_object(event.get("item", event))
    result = as_object(item.get("result"))
    failed = item.get("exit_code") or item.get("success") is False or item.get("status") in ("failed", "declined")
    failed = failed or "Err" in result or as_object(result.get("Ok", result)).get("isError")
    return as_text(item.get("call_id") or item.get("id")) if failed else None


def take_hosted_call(item: JsonObject, call_id: str) -> tuple[ToolCall, Content]:
    """A tool that ran on OpenAI's servers, and what it gave."""
    if item["type"] == "image_generation_call":
        call, data = (
            ToolCall(call_id, "image_generation", {"prompt": item.get("revised_prompt")}),
            take_text(item, "result"),
        )
        return call, Image(data, "image/png") if data else Text("No image was recorded.")
    call = ToolCall(call_id, "web_search", as_object(item.get("action")))
    return call, Text(dumps(item.pop("results")) if item.get("results") else "The results were not recorded.")


def usage(counts: JsonObject) -> Usage:
    keys = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    all_input, output, cache_read, cache_write = (token_count(counts.get(key)) for key in keys)
    return Usage(max(all_input - cache_read - cache_write, 0), output, cache_read, cache_write)


def reply_parts(item: JsonObject) -> list[Text | Thinking | ToolCall]:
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


def text_in(item: JsonObject) -> str:
    content = item.get("content")
    return as_text(content) or "\n".join(filter(None, (as_text(block.get("text")) for block in objects(content))))


def take_content(holder: JsonObject, key: str) -> tuple[Content, ...]:
    if text := take_text(holder, key):
        return (Text(text),)
    return tuple(map(_content_part, objects(holder.get(key))))


def _content_part(block: JsonObject) -> Content:
    if block.get("type") in _TEXTS:
        return Text(take_text(block, "text"))
    return image(block) if block.get("type") == "input_image" else unlinked.placeholder(block)


def image(block: JsonObject) -> Content:
    if found := image_at(block.get("image_url")):
        del block["image_url"]
    return found or Text("[image]")
