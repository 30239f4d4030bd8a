"""Amazon Bedrock's ConverseStream, in AWS's binary framing."""

import json
import struct
import zlib
from itertools import pairwise
from urllib.parse import unquote

from tests.support.fake_server.request import Seen
from tests.support.fake_server.steps import Call
from tests.support.fake_server.wire import digest, halves, image, require, seal, unseal, words

NAME = "bedrock-converse-stream"

_STOPS = {"length": "max_tokens", "refusal": "guardrail_intervened", "window": "model_context_window_exceeded"}


def read(request):
    body = request.body
    request.model = unquote(request.path.split("/")[-2])
    request.system = "\n".join(block["text"] for block in body.get("system", []) if "text" in block)
    request.tools = [
        tool["toolSpec"]["name"] for tool in body.get("toolConfig", {}).get("tools", []) if "toolSpec" in tool
    ]
    for message in body["messages"]:
        seen = Seen(message["role"])
        for block in message["content"]:
            if answer := block.get("toolResult"):
                request.messages.append(result := Seen("tool", call_id=answer["toolUseId"]))
                for inner in answer["content"]:
                    _read_block(inner, result)
            else:
                _read_block(block, seen)
        if seen != Seen(message["role"]):
            request.messages.append(seen)


def _read_block(block, seen):
    match block:
        case {"text": text}:
            require(text.strip(), "the text field in the ContentBlock object is blank")
            seen.add_text(text)
        case {"image": picture}:
            seen.images.append(image(f"image/{picture['format']}", picture["source"]["bytes"]))
        case {"toolUse": use}:
            seen.calls.append(Call(use["name"], use["input"], use["toolUseId"]))
        case {"reasoningContent": {"reasoningText": thought}}:
            require(unseal(NAME, thought["signature"]) == [digest(thought["text"])], "thinking cannot be modified")
            seen.thinking.append(thought["text"])


def check(request, issued):
    roles = [message["role"] for message in request.body["messages"]]
    require(roles[0] == "user" and all(a != b for a, b in pairwise(roles)), "a conversation must alternate")
    calls = [call.id for message in request.messages for call in message.calls]
    require(
        calls == [seen.call_id for seen in request.messages if seen.role == "tool"], "each toolUse needs its result"
    )
    require(request.tools or not calls, "the toolConfig field must be defined when using toolUse")


def stream(reply, request, issued):
    yield _event("messageStart", role="assistant")
    blocks = []
    if reply.thinking:
        signature = {"reasoningContent": {"signature": seal(NAME, digest(reply.thinking))}}
        blocks.append((None, [*words(reply.thinking, lambda word: {"reasoningContent": {"text": word}}), signature]))
    if reply.text:
        blocks.append((None, words(reply.text, lambda word: {"text": word})))
    for call in reply.calls:
        start = {"toolUse": {"toolUseId": call.id or issued.new_id("tooluse"), "name": call.name}}
        blocks.append((start, halves(call.raw, lambda half: {"toolUse": {"input": half}})))
    for index, (start, deltas) in enumerate(blocks):
        if start:
            yield _event("contentBlockStart", contentBlockIndex=index, start=start)
        for delta in deltas:
            yield (
                _event("contentBlockDelta", contentBlockIndex=index, delta=delta) if isinstance(delta, dict) else delta
            )
        yield _event("contentBlockStop", contentBlockIndex=index)
    yield _event("messageStop", stopReason=_STOPS.get(reply.stop, "tool_use" if reply.calls else "end_turn"))
    used = reply.usage
    usage = {"inputTokens": used.input, "outputTokens": used.output, "totalTokens": used.prompt + used.output}
    usage |= {"cacheReadInputTokens": used.cache_read, "cacheWriteInputTokens": used.cache_write}
    yield _event("metadata", usage=usage, metrics={"latencyMs": 1})


def _event(name, kind="event", **payload):
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    content = headers + json.dumps(payload).encode()
    prelude = struct.pack(">II", len(content) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + content
    return message + struct.pack(">I", zlib.crc32(message))


def error(failure, request):
    status, kind, message = {
        "invalid": (400, "ValidationException", failure.message),
        "overloaded": (503, "ServiceUnavailableException", "The model is overloaded."),
        "rate_limit": (429, "ThrottlingException", "Too many tokens, please wait before trying again."),
        "quota": (400, "ServiceQuotaExceededException", "Your request exceeds the service quota for your account."),
        "overflow": (400, "ValidationException", "Input is too long for requested model."),
        "bad_key": (403, "UnrecognizedClientException", "The security token included in the request is invalid."),
        "unknown_model": (404, "ResourceNotFoundException", "Could not resolve the foundation model."),
    }[failure.kind]
    return status, {"__type": kind, "message": message}


STREAM_ERROR = _event("serviceUnavailableException", "exception", message="The model is overloaded.")
