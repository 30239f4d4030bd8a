"""Gemini's streamGenerateContent, with the rules of Gemini 3."""

import json
import re

from tests.support.fake_server.request import Seen
from tests.support.fake_server.steps import Call
from tests.support.fake_server.wire import BREAK, digest, from_base64, image, require, seal, unseal, words

NAME = "google-generative-ai"

_PLACEHOLDER = "skip_thought_signature_validator"
_STOPS = {"length": "MAX_TOKENS", "refusal": "SAFETY", "window": "MAX_TOKENS"}


def read(request):
    body = request.body
    request.model = re.search(r"models/([^:]+)", request.path)[1]
    request.system = "\n".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", []))
    request.tools = [function["name"] for tool in body.get("tools", []) for function in tool["functionDeclarations"]]
    for content in body["contents"]:
        role = "assistant" if content["role"] == "model" else "user"
        seen = Seen(role)
        for part in content["parts"]:
            if response := part.get("functionResponse"):
                values = response["response"].values()
                text = "\n".join(value if isinstance(value, str) else json.dumps(value) for value in values)
                images = [_image(inner) for inner in response.get("parts", [])]
                request.messages.append(Seen("tool", text, images=images, call_id=response.get("id")))
            elif call := part.get("functionCall"):
                seen.calls.append(Call(call["name"], call.get("args", {}), call.get("id")))
            elif part.get("thought"):
                seen.thinking.append(part["text"])
            elif "text" in part:
                seen.add_text(part["text"])
            else:
                seen.images.append(_image(part))
        if seen != Seen(role):
            request.messages.append(seen)


def _image(part):
    # The API takes both spellings, and Google's SDK uses both.
    blob = part.get("inlineData") or part["inline_data"]
    return image(blob.get("mimeType") or blob["mime_type"], blob["data"])


def check(request, issued):
    owed, unsigned = [], False
    for content in request.body["contents"]:
        parts = content["parts"]
        require(parts, "contents.parts must not be empty")
        answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
        require(len(answers) == len(owed), "the turn after function calls needs as many function responses")
        require(list(map(_identity, answers)) == owed, "function responses must be in the order of their calls")
        calls = [part for part in parts if "functionCall" in part]
        owed = [_identity(part["functionCall"]) for part in calls]
        if content["role"] == "user" and not answers:
            unsigned = False  # A new turn begins, and only the current one is checked.
        unsigned |= bool(calls) and "thoughtSignature" not in calls[0]
        for part in parts:
            _check_signature(part)
    require(not owed, "the turn after function calls needs as many function responses")
    require(not unsigned, "function call is missing a thought_signature")


def _identity(call):
    return call["name"], call.get("id")


def _check_signature(part):
    signature = part.get("thoughtSignature", _PLACEHOLDER)
    if signature != _PLACEHOLDER and from_base64(signature) != _PLACEHOLDER.encode():
        require(unseal(NAME, signature) == [_signed(part)], "invalid signature: it belongs to another part")


def _signed(part):
    return digest(part.get("functionCall", {}).get("name"))


def stream(reply, request, issued):
    head = {"modelVersion": request.model, "responseId": issued.new_id("response")}

    def chunk(part, **fields):
        return {**head, "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, **fields}]}

    def signed(part):
        return {**part, "thoughtSignature": seal(NAME, _signed(part))}

    if reply.thinking:
        yield from words(reply.thinking, lambda word: chunk({"text": word, "thought": True}))
    if reply.text:
        yield from words(reply.text, lambda word: chunk({"text": word}))
    for index, call in enumerate(reply.calls):
        part = {"functionCall": {"name": call.name, "args": call.arguments, **({"id": call.id} if call.id else {})}}
        yield BREAK
        yield chunk(part if index else signed(part))
    usage = {
        "promptTokenCount": reply.usage.prompt,
        "cachedContentTokenCount": reply.usage.cache_read,
        "candidatesTokenCount": reply.usage.output,
        "totalTokenCount": reply.usage.prompt + reply.usage.output,
    }
    # Without a call, the signature comes last, on an empty text.
    last = {"text": ""} if reply.calls or not reply.text else signed({"text": ""})
    yield {**chunk(last, finishReason=_STOPS.get(reply.stop, "STOP")), "usageMetadata": usage}


def error(failure, request):
    too_long = (
        f"The input token count ({max(request.tokens, failure.window + 1)}) exceeds "
        f"the maximum number of tokens allowed ({failure.window})."
    )
    code, status, message = {
        "invalid": (400, "INVALID_ARGUMENT", failure.message),
        "overloaded": (503, "UNAVAILABLE", "The model is overloaded."),
        "rate_limit": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
        "quota": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
        "overflow": (400, "INVALID_ARGUMENT", too_long),
        "bad_key": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
        "unknown_model": (404, "NOT_FOUND", f"models/{request.model} is not found for API version v1beta."),
    }[failure.kind]
    details = []
    if code == 429:
        quota = f"GenerateRequestsPer{'Day' if failure.kind == 'quota' else 'Minute'}PerProjectPerModel"
        details.append({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]})
    if failure.retry_after is not None:
        details.append({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{failure.retry_after}s"})
    if failure.kind == "bad_key":
        details.append({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"})
    return code, {"error": {"code": code, "message": message, "status": status, "details": details}}


STREAM_ERROR = {"error": {"code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE"}}
