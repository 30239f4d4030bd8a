"""Questions about calls, the choice of a mode, and planning before working."""

import asyncio
from collections.abc import Sequence

from rich.text import Text

from playfilo import events
from playfilo.tui.app import App
from playfilo.tui.drawing.cards import diff_card, facts_card
from playfilo.tui.drawing.footer import tilde
from playfilo.tui.drawing.paint import paint, plain
from playfilo.tui.picker import Picker, Row, matching
from playfilo.types import PermissionAnswer, PermissionRequest

_MODES = {
    "read-only": "Read, and run commands that write nothing",
    "ask": "Each edit and command is asked",
    "sandbox": "Edit and run in the project; more is asked",
    "full": "Anything, unasked",
}
_GO_AHEAD = "Go ahead with the plan."


async def approve(app: App, request: PermissionRequest) -> PermissionAnswer:
    """All of it is shown, however long: the answer is for all of it."""

    async def ask(question: str, choices: Sequence[str]) -> str | None:
        if (answer := await app.window.ask(question, choices)) is None and choices:
            app.spawn(app.stop())
            await asyncio.Event().wait()  # Until the stop cancels it: an answer would let the run go on meanwhile.
        return answer

    screen = app.screen
    heading = (
        plain(f"{request.asker}: " * bool(request.asker), "cyan")
        + plain(request.tool, "bold")
        + " "
        + plain(request.subject)
    )
    screen.block([*paint(heading, screen.width, Text("○ ", "yellow")), *diff_card(request.diff, screen.width).lines])
    return await request.ask_through(ask, subject_is_shown=True)


async def choose_mode(app: App, name: str) -> None:
    if chosen := name or await _pick_mode(app):
        app.agent.set_permissions(chosen)
        app.stop_planning()
        app.screen.say(f"Permissions: {app.agent.permissions}. {_MODES[app.agent.permissions]}.")


async def _pick_mode(app: App) -> str | None:
    current, rules = app.agent.permissions, app.agent.permission_rules
    listed = {"allow": rules.allow, "deny": rules.deny, "always": rules.answered}
    if facts := [(name, plain(", ".join(texts))) for name, texts in listed.items() if texts]:
        files = [app.agent.home / "config.toml"] * bool(rules.allow or rules.deny)
        where = ", ".join(map(tilde, files + [rules.answers_file] * bool(rules.answered)))
        app.screen.block(facts_card("Rules", [*facts, ("from", plain(where, "dim"))], app.screen.width, "cyan").lines)

    def row(mode: str) -> Row:
        return Text.assemble(f"{mode:10}", ("✓ " if mode == current else "  ", "green"), (_MODES[mode], "dim")), Text()

    views = {"": matching(list(_MODES), str)}
    return await app.window.pick(
        Picker("Permissions", views, row, start=lambda modes: modes.index(current) if current in modes else 0)
    )


async def plan(app: App, task: str) -> None:
    """After each answer the user is asked whether to go ahead."""
    agent, before = app.agent, app.agent.permissions
    if not app.planning:
        after = "ask" if before == "read-only" else before

        def on_event(event: events.Event) -> None:
            if event == events.AgentEnd():
                app.spawn(_offer(app, after))

        agent.set_permissions("read-only")
        app.planning = agent.subscribe(on_event)
    if task:
        await app.send(task)
    else:
        app.screen.say("Planning, read-only. Say what to plan; /permissions leaves without a plan.")


async def _offer(app: App, mode: str) -> None:
    await app.agent.wait()
    accept = f"Yes, in {mode} mode"
    if await app.window.ask("Go ahead with this plan?", [accept, "No, keep planning"]) == accept:
        app.agent.set_permissions(mode)
        app.stop_planning()
        await app.send(_GO_AHEAD)
