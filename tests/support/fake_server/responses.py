"""OpenAI Responses, without stored state."""

import itertools
import re

from tests.support.fake_server import chat
from tests.support.fake_server.request import Seen
from tests.support.fake_server.steps import Call
from tests.support.fake_server.wire import arguments_of, digest, halves, image_at, require, seal, unseal, words

NAME = "openai-responses"

_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter", "window": "max_output_tokens"}
# An id of ours ends with the digest of its item, and has an "r" if reasoning came just before it.
_OUR_ID = re.compile(r"(?:msg|fc|rs)_\d+_(r?)([0-9a-f]{16})")


def read(request):
    body = request.body
    request.model = body["model"]
    request.system = body.get("instructions") or ""
    request.tools = [tool["name"] for tool in body.get("tools", [])]
    for item in body["input"]:
        kind = item.get("type", "message")
        role = item.get("role", "tool" if kind == "function_call_output" else "assistant")
        if role in ("system", "developer"):
            request.system += _read_content(item["content"], Seen(role)).text
            continue
        if role != "assistant" or not request.messages or request.messages[-1].role != role:
            request.messages.append(Seen(role))
        seen = request.messages[-1]
        if kind == "reasoning":
            seen.thinking.append("\n\n".join(part["text"] for part in item["summary"]))
        elif kind == "function_call":
            seen.calls.append(Call(item["name"], arguments_of(item["arguments"]), item["call_id"]))
        else:
            seen.call_id = item.get("call_id")
            _read_content(item["output" if role == "tool" else "content"], seen)


def _read_content(content, seen):
    for part in [{"text": content}] if isinstance(content, str) else content:
        if "text" in part:
            seen.add_text(part["text"])
        else:
            seen.images.append(image_at(part["image_url"]))
    return seen


def check(request, issued):
    require(request.body.get("max_output_tokens", 16) >= 16, "max_output_tokens must be at least 16")
    owed = []
    for message in request.messages:
        owed += [call.id for call in message.calls]
        require(all(len(id) <= 64 for id in owed), "call_id has at most 64 characters")
        if message.role == "tool":
            require(message.call_id in owed, f"no tool call found for the output with call_id {message.call_id}")
            owed.remove(message.call_id)
    require(not owed, f"no tool output found for function calls {owed}")
    items = request.body["input"]
    ids = [item["id"] for item in items if item.get("id")]
    require(len(ids) == len(set(ids)), "duplicate item id")
    for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
        if item.get("type") == "reasoning":
            require(item.get("encrypted_content"), f"item {item.get('id')} not found: items are not stored")
            own_id, next_id = unseal(NAME, item["encrypted_content"])
            require(own_id == item.get("id"), "the encrypted content belongs to another item")
            require(next_id and next_id == after.get("id"), f"{own_id} was provided without its following item")
        if ours := _OUR_ID.fullmatch(item.get("id") or ""):
            require(ours[2] == _digest(item), f"{item['id']} did not return as it was issued")
            lacks_reasoning = ours[1] and item["type"] != "reasoning" and before.get("type") != "reasoning"
            require(not lacks_reasoning, f"{item['id']} was provided without its reasoning item")


def _digest(item):
    texts = [part["text"] for part in item.get("summary") or item.get("content") or []]
    parses = isinstance(arguments_of(item.get("arguments", "")), dict) and item["arguments"] != "{}"
    return digest(texts, item.get("phase"), item.get("name"), item["arguments"] if parses else None)


def _items(reply, issued):
    items = []

    def add(prefix, **item):
        after_reasoning = "r" if items and items[-1]["type"] == "reasoning" else ""
        items.append({**item, "id": f"{issued.new_id(prefix)}_{after_reasoning}{_digest(item)}"})

    if reply.thinking:
        summary = [{"type": "summary_text", "text": text} for text in reply.thinking.split("\n\n")]
        add("rs", type="reasoning", summary=summary)
    if reply.redacted:
        add("rs", type="reasoning", summary=[])
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        phase = "commentary" if reply.calls else "final_answer"
        add("msg", type="message", role="assistant", status="completed", content=content, phase=phase)
    for call in reply.calls:
        add("fc", type="function_call", call_id=call.id or issued.new_id("call"), name=call.name, arguments=call.raw)
    for item, after in itertools.zip_longest(items, items[1:], fillvalue={}):
        if item["type"] == "reasoning":
            item["encrypted_content"] = seal(NAME, item["id"], after.get("id"))
    return items


def stream(reply, request, issued):
    for number, event in enumerate(_events(reply, request, issued)):
        yield {**event, "sequence_number": number} if isinstance(event, dict) else event


def _events(reply, request, issued):
    response = {"id": issued.new_id("resp"), "object": "response", "created_at": 1, "model": request.model}
    yield {"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}
    items = _items(reply, issued)
    for index, item in enumerate(items):
        yield from _item_events(item, index)
    usage = {
        "input_tokens": reply.usage.prompt,
        "input_tokens_details": {"cached_tokens": reply.usage.cache_read},
        "output_tokens": reply.usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.usage.prompt + reply.usage.output,
    }
    status = "incomplete" if reply.stop else "completed"
    details = {"reason": _INCOMPLETE[reply.stop]} if reply.stop else None
    response |= {"status": status, "incomplete_details": details, "output": items, "usage": usage}
    yield {"type": f"response.{status}", "response": response}


def _item_events(item, index):
    def event(kind, **fields):
        return {"type": f"response.{kind}", "item_id": item["id"], "output_index": index, **fields}

    empty = {"summary": [], "content": [], "arguments": "", "encrypted_content": None, "status": "in_progress"}
    yield event("output_item.added", item={key: empty.get(key, value) for key, value in item.items()})
    for number, part in enumerate(item.get("summary", [])):
        yield event("reasoning_summary_part.added", summary_index=number, part={**part, "text": ""})
        yield from words(
            part["text"], lambda w, n=number: event("reasoning_summary_text.delta", summary_index=n, delta=w)
        )
        yield event("reasoning_summary_text.done", summary_index=number, text=part["text"])
        yield event("reasoning_summary_part.done", summary_index=number, part=part)
    for part in item.get("content", []):
        yield event("content_part.added", content_index=0, part={**part, "text": ""})
        yield from words(part["text"], lambda word: event("output_text.delta", content_index=0, delta=word))
        yield event("output_text.done", content_index=0, text=part["text"])
        yield event("content_part.done", content_index=0, part=part)
    if "arguments" in item:
        yield from halves(item["arguments"], lambda half: event("function_call_arguments.delta", delta=half))
        yield event("function_call_arguments.done", arguments=item["arguments"])
    yield event("output_item.done", item=item)


def error(failure, request):
    status, body = chat.error(failure, request)
    if failure.kind == "overflow":
        body["error"]["message"] = "Your input exceeds the context window of this model."
    return status, body


STREAM_ERROR = {
    "type": "response.failed",
    "response": {
        "id": "resp_failed",
        "status": "failed",
        "output": [],
        "error": {"code": "server_error", "message": "The server is overloaded."},
    },
}
