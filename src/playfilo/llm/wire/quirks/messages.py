"""A request's messages, as the strictest chat template takes them.

Each message is mended by what came before it alone, so that a request stays a prefix of the next.
"""

from typing import Any

from playfilo.history.jsontext import JsonObject

BRIDGE = "I have the results."

_REASONING_FIELDS = ("reasoning_content", "reasoning")


def with_users_joined(messages: list[JsonObject]) -> list[JsonObject]:
    joined: list[JsonObject] = []
    for message in messages:
        if joined and message["role"] == joined[-1]["role"] == "user":
            joined[-1] = joined[-1] | {"content": _joined(joined[-1]["content"], message["content"])}
        else:
            joined.append(message)
    return joined


def with_bridges(messages: list[JsonObject]) -> list[JsonObject]:
    """Where roles must alternate, the user may speak only after a reply, and a reply not after a reply."""
    bridged: list[JsonObject] = []
    for message in messages:
        match bridged[-1]["role"] if bridged else None, message["role"]:
            case "tool", "user":
                bridged.append({"role": "assistant", "content": BRIDGE})
            case "assistant", "assistant":
                bridged.append({"role": "user", "content": "Continue."})
        bridged.append(message)
    return bridged


def with_reasoning_on_calls(messages: list[JsonObject]) -> list[JsonObject]:
    """Kimi and DeepSeek refuse a call that comes without reasoning, and Kimi takes an empty string for none."""
    fields = (*_REASONING_FIELDS, "reasoning_details")
    return [
        message | {"reasoning_content": " "}
        if message.get("tool_calls") and not any(map(message.get, fields))
        else message
        for message in messages
    ]


def without_empty_reasoning(messages: list[JsonObject]) -> list[JsonObject]:
    """pydantic-ai puts it on the current turn's calls and takes it off again later, which would cost the cache."""
    return [
        {key: value for key, value in message.items() if value or key not in _REASONING_FIELDS} for message in messages
    ]


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [part for each in (first, second) for part in _as_parts(each)]


def _as_parts(content: Any) -> list[JsonObject]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
