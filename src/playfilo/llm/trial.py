"""One small tool call and its result: the least that shows that a model can work as an agent."""

from dataclasses import replace

from playfilo.history.messages import (
    AssistantMessage,
    Message,
    Text,
    ThinkingLevel,
    ToolResultMessage,
    ToolSpec,
    Usage,
    UserMessage,
    total_usage,
)
from playfilo.history.repair import Audience, repair
from playfilo.llm.model import Model, ModelError, Request
from playfilo.llm.slips import CHECK_THE_PARSER, writes_a_call

_ECHO = ToolSpec(
    "echo", "Repeats a word.", {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
)
_ROOM = 2048


async def try_tool_call(model: Model, thinking: ThinkingLevel) -> Usage | None:
    """Returns what it used. Raises `ModelError`."""
    name = model.info.name
    messages: list[Message] = [UserMessage((Text('Call the echo tool with the word "ready". Then say "done".'),))]
    reply = await _ask(model, messages, thinking)
    if writes_a_call(reply, [_ECHO.name]):
        raise ModelError(f"{name} wrote its tool call as text. {CHECK_THE_PARSER}")
    if not reply.calls:
        what = "ran out of tokens before it made a call" if reply.stop_reason == "length" else "made no tool call"
        raise ModelError(f"{name} {what}. Choose a model that can use tools. {CHECK_THE_PARSER}")
    if any(call.name != _ECHO.name or "word" not in call.arguments for call in reply.calls):
        raise ModelError(f"{name} made a call with the wrong name or arguments. {CHECK_THE_PARSER}")
    # Many servers fail only here, when a call and its reasoning come back.
    results = [ToolResultMessage(call.id, call.name, (Text("ready"),)) for call in reply.calls]
    answer = await _ask(model, [*messages, reply, *results], thinking)
    return total_usage([reply.usage, answer.usage])


async def _ask(model: Model, messages: list[Message], thinking: ThinkingLevel) -> AssistantMessage:
    info = model.info
    sent, binding = repair(messages, Audience(info.provider, info.api, info.id, "", ""))
    request = Request(
        "You are testing a connection.", sent, [_ECHO], thinking, room=min(_ROOM, info.context_window // 2)
    )
    return replace(await model.complete(request, lambda delta: None), made_with=binding)
