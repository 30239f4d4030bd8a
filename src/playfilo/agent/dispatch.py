"""Calling subscribers and hooks, so that no fault of theirs ends a session."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from playfilo.agent import hooks
from playfilo.agent.events import Event, Notice
from playfilo.errors import PlayfiloError, UsageError, describe_failure
from playfilo.history.messages import Image, Message, Text, Thinking, ToolCall

E = TypeVar("E")

HOOKS: dict[str, type] = {
    "session_start": hooks.SessionStart,
    "session_shutdown": hooks.SessionShutdown,
    "before_agent_start": hooks.BeforeRun,
    "agent_end": hooks.AfterRun,
    "before_request": hooks.BeforeRequest,
    "tool_call": hooks.BeforeTool,
    "tool_result": hooks.AfterTool,
    "before_jump": hooks.BeforeJump,
    "session_before_compact": hooks.BeforeCompact,
    "session_before_switch": hooks.BeforeSwitch,
    "session_switch": hooks.AfterSwitch,
}
_GATES = (hooks.BeforeTool, hooks.BeforeJump)
_BLOCKABLE = (*_GATES, hooks.BeforeRun, hooks.BeforeCompact, hooks.BeforeSwitch)

_log = logging.getLogger("playfilo")


class Blocked(PlayfiloError):
    """A hook said no, and nothing has changed."""


class Dispatcher:
    def __init__(self) -> None:
        self.listeners: list[Callable[[Event], object]] = []
        self.handlers: list[tuple[type, Callable[[Any], Any]]] = []

    def emit(self, event: Event) -> None:
        if not self.listeners and isinstance(event, Notice):
            _log.warning("%s", event.text)
        for listener in tuple(self.listeners):
            try:
                listener(event)
            except Exception as error:
                _log.warning("The subscriber %s failed: %s", _name(listener), describe_failure(error))

    def warn(self, text: str) -> None:
        self.emit(Notice(text))

    def on(self, name: str, handler: Callable[[Any], Any]) -> None:
        if name not in HOOKS:
            raise UsageError(f"There is no hook {name!r}. The hooks are {', '.join(HOOKS)}.")
        self.handlers.append((HOOKS[name], handler))

    def has_handler(self, kind: type) -> bool:
        return any(handled is kind for handled, _ in self.handlers)

    async def hook(self, event: E) -> E:
        """The event as the handlers leave it. Raises `Blocked`."""
        for handler in [handler for kind, handler in self.handlers if kind is type(event)]:
            try:
                answer = await settled(handler(event))
                if not isinstance(answer, (type(event), type(None), *[hooks.Block] * isinstance(event, _BLOCKABLE))):
                    raise TypeError(f"it may not return {type(answer).__name__}")
                if isinstance(answer, type(event)):
                    _check_changes(event, answer)
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
                    raise
                failure = f"The hook {_name(handler)} failed: {describe_failure(error)}"
                self.warn(failure)
                answer = hooks.Block(failure) if isinstance(event, _GATES) else None
            if isinstance(answer, hooks.Block):
                raise Blocked(f"Blocked by an extension: {answer.reason}")
            if isinstance(event, hooks.BeforeTool) and answer:
                answer = replace(answer, call_id=event.call_id)
            event = answer or event
        return event


def check_parts(parts: Iterable[object], kinds: tuple[type, ...]) -> None:
    """Of a message that came from an extension. Raises `TypeError`."""
    for part in parts:
        if not isinstance(part, kinds):
            raise TypeError(f"a message's content must be Text or Image, not {type(part).__name__}")
        texts = (part.data, part.mime_type) if isinstance(part, Image) else (getattr(part, "text", ""),)
        if not all(isinstance(text, str) for text in texts):
            raise TypeError("Text takes a str, and Image its data as a str in base64")


def _check_changes(before: object, after: object) -> None:
    for name, old in vars(before).items():
        allowed = (str, type(None)) if old is None else (tuple, list) if isinstance(old, tuple) else type(old)
        if not isinstance(new := getattr(after, name), allowed):
            raise TypeError(f"{name} may not be {type(new).__name__}")
    for message in after.messages if isinstance(after, hooks.BeforeRequest) else ():
        if not isinstance(message, Message):
            raise TypeError(f"a message may not be {type(message).__name__}")
        check_parts(message.content, (Text, Image, Thinking, ToolCall))


async def settled(value: Any) -> Any:
    """Lets users write plain and async functions alike."""
    return await value if inspect.isawaitable(value) else value


def _name(function: object) -> str:
    return f"{getattr(function, '__module__', '')}.{getattr(function, '__qualname__', function)}"
