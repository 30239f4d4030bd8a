"""OpenAI Chat Completions."""

from dataclasses import replace

from tests.support.fake_server.cutting import WAYS
from tests.support.fake_server.request import Seen
from tests.support.fake_server.steps import Call, Failure
from tests.support.fake_server.wire import BREAK, arguments_of, image_at, require, unseal, words

NAME = "openai-completions"

_STOPS = {"length": "length", "refusal": "content_filter", "window": "length", "none": None}


def read(request):
    request.model = request.body["model"]
    request.tools = [tool["function"]["name"] for tool in request.body.get("tools", [])]
    for message in request.body["messages"]:
        seen = Seen(message["role"], call_id=message.get("tool_call_id"))
        content = message.get("content") or []
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if part["type"] == "text":
                seen.add_text(part["text"])
            else:
                require(seen.role == "user", "images are allowed only in user messages")
                seen.images.append(image_at(part["image_url"]["url"]))
        for call in message.get("tool_calls") or []:
            seen.calls.append(Call(call["function"]["name"], arguments_of(call["function"]["arguments"]), call["id"]))
        seen.thinking = [message[field] for field in ("reasoning_content", "reasoning") if message.get(field)]
        if seen.role in ("system", "developer"):
            request.system += seen.text
        else:
            request.messages.append(seen)


def check(request, issued):
    owed = []
    for message in request.messages:
        if message.role == "tool":
            require(message.call_id in owed, f"a tool message must answer a preceding call: {message.call_id}")
            owed.remove(message.call_id)
            continue
        require(not owed, f"tool_calls must be followed by tool messages: {owed}")
        require(message.role == "user" or message.text or message.calls, "an assistant message needs content or calls")
        owed = [call.id for call in message.calls]
        require(all(len(id) <= 40 for id in owed), "a tool call id has at most 40 characters")
    require(not owed, f"tool_calls must be followed by tool messages: {owed}")
    for message in request.body["messages"]:
        for detail in message.get("reasoning_details") or []:
            if signature := detail.get("signature") or detail.get("data"):
                unseal(NAME, signature)


def strict_template(request):
    """The failure from a template that makes roles alternate, as Mistral's does, or `None`."""
    turns = [message.role for message in request.messages if message.role != "tool" and not message.calls]
    if turns != [("user", "assistant")[index % 2] for index in range(len(turns))]:
        return Failure("invalid", "Conversation roles must alternate user/assistant/user/assistant/...")
    return None


def stream(reply, request, issued):
    head = {"id": issued.new_id("chatcmpl"), "object": "chat.completion.chunk", "created": 1, "model": request.model}
    used = reply.usage
    counts = {"prompt_tokens": used.prompt, "completion_tokens": used.output, "total_tokens": used.prompt + used.output}
    usage = counts | {"prompt_tokens_details": {"cached_tokens": used.cache_read}}
    if reply.counted == "in every chunk":
        head["usage"] = usage

    def chunk(finish_reason=None, **delta):
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk(role="assistant", content="")
    if reply.thinking:
        yield from words(reply.thinking, lambda word: chunk(reasoning_content=word))
    if reply.text:
        yield from words(reply.text, lambda word: chunk(content=word))
    calls = [replace(call, id=call.id or issued.new_id("call")) for call in reply.calls]
    for piece in WAYS[reply.cut](calls):
        yield piece if piece is BREAK else chunk(tool_calls=piece if isinstance(piece, list) else [piece])
    natural = "tool_calls" if reply.calls else "stop"
    last = chunk(_STOPS.get(reply.stop, reply.stop or natural))
    if reply.counted == "as Kimi does":
        last["choices"][0]["usage"] = counts | {"cached_tokens": reply.usage.cache_read}
    yield last
    if reply.counted == "at the end" and request.body.get("stream_options", {}).get("include_usage"):
        yield {**head, "choices": [], "usage": usage}
    yield "[DONE]"


def error(failure, request):
    too_long = (
        f"This model's maximum context length is {failure.window} tokens. "
        f"However, your messages resulted in {max(request.tokens, failure.window + 1)} tokens."
    )
    status, kind, code, message = {
        "invalid": (400, "invalid_request_error", None, failure.message),
        "overloaded": (503, "server_error", "server_is_overloaded", "The server is overloaded."),
        "rate_limit": (429, "tokens", "rate_limit_exceeded", "Rate limit reached on tokens per min."),
        "quota": (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota."),
        "overflow": (400, "invalid_request_error", "context_length_exceeded", too_long),
        "bad_key": (401, "invalid_request_error", "invalid_api_key", f"Incorrect API key provided: {request.key}."),
        "unknown_model": (404, "invalid_request_error", "model_not_found", f"`{request.model}` does not exist."),
    }[failure.kind]
    return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}


STREAM_ERROR = {"error": {"message": "The server is overloaded.", "type": "server_error", "code": None}}
