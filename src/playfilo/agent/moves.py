"""Changing session, label or thinking level by hand. The caller sees to it that no run is under way."""

import typing

from playfilo.agent.hooks import AfterSwitch
from playfilo.agent.runtime import Runtime
from playfilo.errors import UsageError
from playfilo.history.messages import ThinkingLevel
from playfilo.history.nodes import Node
from playfilo.session.session import Session
from playfilo.store.actions import SESSION_SWITCH

THINKING_LEVELS: tuple[ThinkingLevel, ...] = typing.get_args(ThinkingLevel)


async def enter(runtime: Runtime, session: Session) -> None:
    """The end of a switch: log it where the head moves, tell extensions, then take on the session's settings."""
    previous, runtime.session = runtime.session, session
    previous.close()
    update = session.begin_update()
    if update.head is None:
        update.settle(runtime.settings)
    update.log(SESSION_SWITCH, previous.info.head, trigger="human", session=session.info.file)
    session.apply(update)
    await runtime.dispatcher.hook(AfterSwitch(previous.info.id, session.info.id))
    if runtime.chosen_model:
        runtime.chosen_model = runtime.model_of_session()
    restore_thinking(runtime)


def restore_thinking(runtime: Runtime) -> None:
    if (head := runtime.session.head) and head.settings.thinking in THINKING_LEVELS:
        runtime.thinking = head.settings.thinking


def label(runtime: Runtime, target: Node, text: str | None) -> None:
    update = runtime.session.begin_update()
    update.bring(target.id)
    update.append("label", {"targetId": target}, **({"label": text} if text else {}))
    runtime.session.apply(update)


def thinking_level(name: str) -> ThinkingLevel:
    for level in THINKING_LEVELS:
        if level == name.lower():
            return level
    raise UsageError(f"The thinking levels are {', '.join(THINKING_LEVELS)}, not {name!r}.")
