"""Choosing the model and how hard it thinks."""

import asyncio
from collections.abc import Sequence

from rich.text import Text

from playfilo.text import one_line
from playfilo.tui.app import App
from playfilo.tui.drawing.paint import compact_number, plain
from playfilo.tui.picker import Picker, Row, choice_picker, matching
from playfilo.types import THINKING_LEVELS


async def model(app: App, name: str) -> None:
    if chosen := name if "/" in name else await _pick_model(app, name):
        app.screen.say(f"The model is {app.agent.set_model(chosen).name}.")
        app.agent.warm_up()


async def thinking(app: App, level: str) -> None:
    if chosen := level or await app.window.pick(choice_picker("Thinking", THINKING_LEVELS, app.agent.thinking)):
        app.agent.set_thinking(chosen)
        app.screen.say(f"Thinking is {app.agent.thinking}.")


async def next_thinking(app: App) -> None:
    app.agent.set_thinking(THINKING_LEVELS[(THINKING_LEVELS.index(app.agent.thinking) + 1) % len(THINKING_LEVELS)])


async def _pick_model(app: App, query: str) -> str | None:
    listed = {each.info.name: each for each in await asyncio.to_thread(app.agent.list_models)}
    current = [info.name] if (info := app.agent.model) else []
    names = list(dict.fromkeys([*current, *listed]))

    def find(typed: str) -> Sequence[str]:
        found = matching(names, str)(typed)
        return [*found, typed] if "/" in typed.strip("/") and typed not in found else found

    def row(name: str) -> Row:
        """In a narrow window the price goes first, and then the start of the name, since its end tells it apart."""
        each, label, is_narrow = listed.get(name), one_line(name, 200), app.screen.width < 60
        if len(label) > (room := max(app.screen.width - (11 if is_narrow else 28), 8)):
            label = f"…{label[1 - room :]}"
        left = plain(label, "dim" if each and not each.usable else "") + plain(" ✓" * (name in current), "green")
        if not each:
            return left, Text()
        window = compact_number(each.info.context_window)
        if is_narrow:
            return left, Text(window if each.usable else "no key", "dim")
        price = f"${each.prices.input:g} / ${each.prices.output:g}" if each.prices else ""
        return left, Text(f"{price if each.usable else 'no key'}  {window:>5}", "dim")

    return await app.window.pick(Picker("Model", {"": find}, row, query=query, hint="type to filter, or PROVIDER/ID"))
