"""Store raw, repair when sending: any history becomes a request that every provider accepts."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import chain, count
from typing import TypeGuard

from playfilo.history.images import acceptable
from playfilo.history.jsontext import dumps, map_strings
from playfilo.history.messages import (
    AssistantMessage,
    Binding,
    Content,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    UserMessage,
)
from playfilo.text import MASK, well_formed

INTERRUPTED = (
    "Interrupted, outcome unknown: this call may have run in full, in part or not at all. Check before repeating it."
)
STOPPED = "[Your reply was stopped here, before it was finished.]"
STOPPED_EARLY = "[You were stopped here, before you had replied.]"

_UNSAFE = re.compile(r"[^a-zA-Z0-9_-]")
_KIMIS_ID = re.compile(r"[ -~]{1,128}")
_MISTRALS_MODELS = re.compile("stral|xtral")
_MAX_NAME = 64
_MAX_IMAGES, _IMAGES_AT_ONCE = 100, 25  # Anthropic takes no more in one request.


@dataclass(frozen=True)
class Audience:
    """The model that will read a request, and the blob ids of that request's system prompt and tool set."""

    provider: str
    api: str
    model: str
    system_prompt: str
    tools: str
    images: bool = True


def repair(messages: Sequence[Message], audience: Audience) -> tuple[list[Message], Binding]:
    """The messages to send, and the binding to record in the reply."""
    sendable = list(_paired(_cleaned(messages, audience), audience))
    if not sendable or isinstance(sendable[0], AssistantMessage):
        sendable.insert(0, UserMessage((Text("(The start of this conversation is not available.)"),)))
    if isinstance(sendable[-1], AssistantMessage):
        sendable.append(UserMessage((Text("Continue."),)))

    # A signature covers all that came before it, and only the oldest reasoning may be left out. So it is withheld up
    # to the last reply whose surroundings changed, be it by another model or prompt, a compaction, an edit or a mask.
    history, withheld = sha256(), 0
    for index, message in enumerate(sendable):
        if _may_have_reasoning(message) and not _is_intact(message, audience, history.hexdigest()[:16]):
            withheld = index + 1
        history.update(_visible(message).encode())
    sendable[:withheld] = map(_without_reasoning, sendable[:withheld])
    return sendable, Binding(audience.system_prompt, audience.tools, history.hexdigest()[:16])


def _cleaned(messages: Sequence[Message], audience: Audience) -> Iterator[Message]:
    # Old images go many at a time, since each change costs the prompt cache.
    images = sum(isinstance(part, Image) for message in messages for part in message.content)
    too_old = iter(range(math.ceil((images - _MAX_IMAGES) / _IMAGES_AT_ONCE) * _IMAGES_AT_ONCE))
    for message in messages:
        if isinstance(message, AssistantMessage) and message.stop_reason == "aborted":
            yield from _as_stopped(message)
            continue
        if isinstance(message, AssistantMessage):
            parts = tuple(filter(None, map(_clean_reply_part, message.content)))
            if message.failed or not any(map(_is_visible, parts)):
                continue
            if parts != message.content:
                signed_parts_kept = all(part in parts for part in message.content if part.signature)
                message = replace(message, content=parts, made_with=message.made_with if signed_parts_kept else None)
            yield message
            continue
        content = tuple(filter(None, [_clean_content(part, audience, too_old) for part in message.content]))
        if content or isinstance(message, ToolResultMessage):
            content = content or (Text("(no output)"),)
            yield message if content == message.content else replace(message, content=content)


def _as_stopped(reply: AssistantMessage) -> Iterator[Message]:
    """Only its words: reasoning that broke off has no signature, and its calls never ran."""
    if said := _clean_text(Text(reply.text)):
        yield AssistantMessage((said,), "aborted", reply.api, reply.provider, reply.model)
    yield UserMessage((Text(STOPPED if said else STOPPED_EARLY),))


def _clean_content(part: Content, audience: Audience, too_old: Iterator[int]) -> Content | None:
    if isinstance(part, Text):
        return _clean_text(part)
    if next(too_old, None) is not None:
        return Text("(An old image was left out, to make room for newer ones.)")
    if not audience.images:
        return Text("(An image was left out: this model reads none.)")
    return acceptable(part) or Text("(An image was left out: it is damaged or too large.)")


def _clean_reply_part(part: Text | Thinking | ToolCall) -> Text | Thinking | ToolCall | None:
    if isinstance(part, Text):  # A blank one that is signed must return with the reasoning around it.
        return _clean_text(part) or (part if part.signature else None)
    if isinstance(part, Thinking):
        return part
    name = _UNSAFE.sub("_", part.name)[:_MAX_NAME] or "unnamed"
    arguments = map_strings(part.arguments, well_formed)
    unchanged = (name, arguments, None) == (part.name, part.arguments, part.malformed)
    return part if unchanged else ToolCall(part.id, name, arguments, part.signature)


def _is_visible(part: Text | Thinking | ToolCall) -> bool:
    return isinstance(part, ToolCall) or (isinstance(part, Text) and bool(part.text.strip()))


def _clean_text(part: Text) -> Text | None:
    if not part.text or part.text.isspace():
        return None
    return part if (text := well_formed(part.text)) is part.text else replace(part, text=text)


def _paired(messages: Iterable[Message], audience: Audience) -> Iterator[Message]:
    """Each call gets a safe, unique id and one result, straight after its reply and in the order of the calls."""
    used: set[str] = set()
    for reply, following in _by_reply(messages):
        if reply:
            parts, answers = list(reply.content), []
            results = [message for message in following if isinstance(message, ToolResultMessage)]
            for index, call in enumerate(parts):
                if isinstance(call, ToolCall):
                    call_id = _fresh_id(call, reply, used, audience)
                    parts[index] = call if call_id == call.id else replace(call, id=call_id)
                    answers.append(_take_result(results, call, call_id))
            yield reply if tuple(parts) == reply.content else replace(reply, content=tuple(parts))
            yield from answers
        yield from (message for message in following if isinstance(message, UserMessage))


def _by_reply(messages: Iterable[Message]) -> list[tuple[AssistantMessage | None, list[Message]]]:
    groups: list[tuple[AssistantMessage | None, list[Message]]] = [(None, [])]
    for message in messages:
        if isinstance(message, AssistantMessage):
            groups.append((message, []))
        else:
            groups[-1][1].append(message)
    return groups


def _take_result(results: list[ToolResultMessage], call: ToolCall, call_id: str) -> ToolResultMessage:
    for index, result in enumerate(results):
        if result.call_id == call.id:
            del results[index]
            return ToolResultMessage(call_id, call.name, result.content, result.is_error)
    return ToolResultMessage(call_id, call.name, (Text(INTERRUPTED),), is_error=True)


def _fresh_id(call: ToolCall, reply: AssistantMessage, used: set[str], audience: Audience) -> str:
    # Derived from earlier messages alone, so that every request agrees and the prompt cache holds.
    call_id, name = call.id, f"{audience.provider}/{audience.model}".lower()
    if audience.api == "openai-completions" and "kimi" in name:
        # Its template has no place for a call's name but the id, and it imitates the ids that it sees.
        own = (reply.provider, reply.model) == (audience.provider, audience.model) and _KIMIS_ID.fullmatch(call_id)
        numbered = (f"functions.{call.name}:{number}" for number in count(len(used)))
        call_id = next(each for each in chain([call_id] if own else [], numbered) if each not in used)
    else:
        nine = audience.api == "openai-completions" and _MISTRALS_MODELS.search(name)
        pattern = "[a-zA-Z0-9]{9}" if nine else f"[a-zA-Z0-9_-]{{1,{64 if audience.api == 'openai-responses' else 40}}}"
        while not re.fullmatch(pattern, call_id) or call_id in used:
            digest = sha256(dumps([call_id, len(used)]).encode()).hexdigest()
            call_id = digest[:9] if nine else f"call_{digest[:24]}"
    used.add(call_id)
    return call_id


def _may_have_reasoning(message: Message) -> TypeGuard[AssistantMessage]:
    """A stopped reply is sent without any, and must not cost the replies before it theirs."""
    return isinstance(message, AssistantMessage) and message.stop_reason != "aborted"


def _is_intact(reply: AssistantMessage, audience: Audience, history: str) -> bool:
    reasoning = [(part.text if isinstance(part, Thinking) else "") + (part.signature or "") for part in reply.content]
    return (
        (reply.provider, reply.api, reply.model) == (audience.provider, audience.api, audience.model)
        and reply.made_with == Binding(audience.system_prompt, audience.tools, history)
        and all(MASK not in text and well_formed(text) is text for text in reasoning)
    )


def _visible(message: Message) -> str:
    pieces = [type(message).__name__]
    for part in message.content:
        if isinstance(part, Text):
            pieces.append(part.text)
        elif isinstance(part, Image):
            pieces.append(part.data)
        elif isinstance(part, ToolCall):
            pieces += [part.id, part.name, dumps(part.arguments)]
    return "\0".join(pieces)


def _without_reasoning(message: Message) -> Message:
    if not isinstance(message, AssistantMessage):
        return message
    visible = filter(_is_visible, message.content)
    parts = tuple([replace(part, signature=None) if part.signature else part for part in visible])
    return message if parts == message.content else replace(message, content=parts)
