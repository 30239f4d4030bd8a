"""An extension that failed to load may have been a gate, so nothing writes until the user says to go on."""

from collections.abc import Callable, Sequence

from playfilo.agent.hooks import BeforeJump, BeforeTool, Block
from playfilo.extensions.registry import Registry

WAY_OUT = "Nothing that may write runs until you agree to go on without it, or pass --skip-broken-extensions."

_NOT_NOW, _GO_ON = "Not now", "Go on"


def hold_writes(registry: Registry, broken: Sequence[str]) -> Callable[[], None]:
    """Returns what lifts the hold."""
    runtime, names = registry.runtime, ", ".join(broken)

    def lift() -> None:
        runtime.dispatcher.handlers = [each for each in runtime.dispatcher.handlers if each[1] is not gate]

    async def gate(event: BeforeTool | BeforeJump) -> Block | None:
        if isinstance(event, BeforeTool):
            step, writes = event.name, runtime.tools[event.name].writes
        else:
            step, writes = "a restore", event.restore_files
        if not writes:
            return None
        question = f"{names} failed to load, and may have guarded {step}. Go on without that, from now on?"
        if await registry.ask(question, (_NOT_NOW, _GO_ON)) == _GO_ON:
            lift()
            return None
        return Block(
            f"{names} failed to load, so nothing that may write runs. "
            "Only the user can mend it, agree to go on without it, or pass --skip-broken-extensions."
        )

    # Before the others, whose own questions would be in vain.
    runtime.dispatcher.handlers[:0] = [(BeforeTool, gate), (BeforeJump, gate)]
    return lift
