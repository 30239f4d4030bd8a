"""Anthropic Messages."""

import functools
import json
import re

from tests.support.fake_server.request import Seen
from tests.support.fake_server.steps import Call
from tests.support.fake_server.wire import arguments_of, digest, halves, image, require, seal, unseal, words

NAME = "anthropic-messages"

_REASONING = ("thinking", "redacted_thinking")
_STOPS = {"length": "max_tokens", "refusal": "refusal", "window": "model_context_window_exceeded"}


def read(request):
    body = request.body
    request.model = body.get("model") or re.search(r"models/([^:]+)", request.path)[1]  # The second at Vertex AI.
    request.system = "\n".join(block["text"] for block in _blocks(body.get("system", [])))
    request.tools = [tool["name"] for tool in body.get("tools", [])]
    for message in body["messages"]:
        seen = Seen(message["role"])
        for block in _blocks(message["content"]):
            if block["type"] == "tool_result":
                request.messages.append(result := Seen("tool", call_id=block["tool_use_id"]))
                for inner in _blocks(block.get("content") or []):
                    _read_block(inner, result)
            else:
                _read_block(block, seen)
        if seen != Seen(message["role"]):
            request.messages.append(seen)


def _read_block(block, seen):
    match block["type"]:
        case "text":
            require(block["text"].strip(), "text content blocks must contain non-whitespace text")
            seen.add_text(block["text"])
        case "image":
            seen.images.append(image(block["source"]["media_type"], block["source"]["data"]))
        case "tool_use":
            require(isinstance(block["input"], dict), "tool_use.input must be an object")
            seen.calls.append(Call(block["name"], block["input"], block["id"]))
        case kind:
            require(kind in _REASONING, f"unknown block type {kind}")
            seen.thinking.append(block.get("thinking", ""))


def check(request, issued):
    body = request.body
    require(all(message["content"] for message in body["messages"]), "all messages must have non-empty content")
    require(body["messages"][-1]["role"] == "user", "the conversation must end with a user message")
    budget = body.get("thinking", {}).get("budget_tokens")
    require(budget is None or 1024 <= budget < body["max_tokens"], "budget_tokens must be from 1024 to max_tokens")
    for tool in body.get("tools", []):
        schema = tool["input_schema"]
        require(not schema.keys() & {"oneOf", "anyOf", "allOf"}, "input_schema does not support oneOf at the top level")
        require(_is_modern(json.dumps(schema)), "input_schema: JSON schema is invalid. It must match draft 2020-12")
    ids = [call.id for message in request.messages for call in message.calls]
    require(len(ids) == len(set(ids)), "tool_use ids must be unique")
    require(all(re.fullmatch(r"[a-zA-Z0-9_-]+", id) for id in ids), "tool_use.id must match [a-zA-Z0-9_-]+")
    owed = []
    for _, blocks in _turns(body):
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(set(results) <= set(owed), f"unexpected tool_use_id in tool_result blocks: {results}")
        require(sorted(results) == sorted(owed), f"each tool_use needs exactly one tool_result next: {owed}")
        require(all(block["type"] == "tool_result" for block in blocks[: len(owed)]), "tool_result blocks come first")
        owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
    _follow_reasoning(body, issued)


@functools.cache
def _is_modern(schema):
    from jsonschema import Draft202012Validator

    return Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(json.loads(schema))


def _follow_reasoning(body, issued):
    """Check each signature. Returns the digests of the whole conversation and of its newest reasoning."""
    prefix = digest(_content(_blocks(body.get("system", []))), _content(body.get("tools", [])))
    previous = None
    for message in body["messages"]:
        blocks = _blocks(message["content"])
        reasoning = [block for block in blocks if block["type"] in _REASONING]
        for block in reasoning:
            signature = block["signature"] if block["type"] == "thinking" else block["data"]
            text, made_after, follows = unseal(NAME, signature)
            require(text == digest(block.get("thinking")), "thinking blocks cannot be modified")
            require(made_after == prefix, "invalid signature: the system prompt, tools or earlier messages changed")
            require(previous in (None, follows), "thinking blocks are out of order, or a middle one is missing")
            previous = digest(signature)
        prefix = _extend(prefix, message["role"], blocks)
        dropped = previous and not reasoning and issued.reasoned.get(prefix)
        require(not dropped, "only the oldest thinking blocks may be dropped")
    return prefix, previous


def _extend(prefix, role, blocks):
    for block in blocks:
        if block["type"] not in _REASONING:
            prefix = digest(prefix, role, _content([block]))
    return prefix


def _content(blocks):
    return [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _turns(body):
    """Neighbours of one role count as one message."""
    turns = []
    for message in body["messages"]:
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(_blocks(message["content"]))
    return turns


def stream(reply, request, issued):
    usage = {
        "input_tokens": reply.usage.input,
        "cache_read_input_tokens": reply.usage.cache_read,
        "cache_creation_input_tokens": reply.usage.cache_write,
        "output_tokens": 1,
    }
    message = {"id": issued.new_id("msg"), "type": "message", "role": "assistant", "model": request.model}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
    for index, (block, deltas) in enumerate(_reply_blocks(reply, request, issued)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta} if isinstance(delta, dict) else delta
        yield {"type": "content_block_stop", "index": index}
    stop = _STOPS.get(reply.stop, "tool_use" if reply.calls else "end_turn")
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": reply.usage.output}}
    yield {"type": "message_stop"}


def _reply_blocks(reply, request, issued):
    prefix, previous = _follow_reasoning(request.body, issued)
    visible = []
    if reply.thinking:
        signature = seal(NAME, digest(reply.thinking), prefix, previous)
        previous = digest(signature)
        deltas = words(reply.thinking, lambda word: {"type": "thinking_delta", "thinking": word})
        deltas.append({"type": "signature_delta", "signature": signature})
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if reply.redacted:
        yield {"type": "redacted_thinking", "data": seal(NAME, digest(None), prefix, previous)}, []
    if reply.text:
        visible.append({"type": "text", "text": reply.text})
        yield {"type": "text", "text": ""}, words(reply.text, lambda word: {"type": "text_delta", "text": word})
    for call in reply.calls:
        block = {"type": "tool_use", "id": call.id or issued.new_id("toolu"), "name": call.name, "input": {}}
        visible.append({**block, "input": arguments_of(call.raw)})
        yield block, halves(call.raw, lambda half: {"type": "input_json_delta", "partial_json": half})
    if visible:
        issued.reasoned[_extend(prefix, "assistant", visible)] = bool(reply.thinking) + reply.redacted


def error(failure, request):
    status, kind, message = {
        "invalid": (400, "invalid_request_error", failure.message),
        "overloaded": (529, "overloaded_error", "Overloaded"),
        "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
        "quota": (429, "rate_limit_error", "You have reached your API usage limits."),
        "overflow": (400, "invalid_request_error", f"prompt is too long: {{}} tokens > {failure.window} maximum"),
        "bad_key": (401, "authentication_error", "invalid x-api-key"),
        "unknown_model": (404, "not_found_error", f"model: {request.model}"),
    }[failure.kind]
    if failure.kind == "overflow":
        message = message.format(max(request.tokens, failure.window + 1))
    details = {"details": {"error_code": "enforced_spend_limit_reached"}} if failure.kind == "quota" else {}
    return status, {"type": "error", "error": {"type": kind, "message": message, **details}}


STREAM_ERROR = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
