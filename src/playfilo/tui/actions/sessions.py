"""The commands that are about whole sessions."""

from contextlib import suppress
from pathlib import Path

from rich.text import Text

from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.describe import age, is_shown, preview, speaker
from playfilo.history.messages import total_usage
from playfilo.history.nodes import short
from playfilo.text import count, one_line
from playfilo.tui.actions.travel import offer_restore
from playfilo.tui.app import App
from playfilo.tui.drawing.cards import facts_card
from playfilo.tui.drawing.footer import tilde
from playfilo.tui.drawing.paint import Line, clipped, dollars, plain
from playfilo.tui.picker import Picker, Row, matching
from playfilo.types import SessionInfo

_REPLAYED = 30
_PREVIEWED = 6


async def new(app: App, _: str) -> None:
    app.hand_back(await app.agent.new_session())
    app.spawn(app.footer.count_session())
    app.arrive("New session", 0)


async def resume(app: App, name: str) -> None:
    if chosen := name or await _pick_session(app):
        app.hand_back(await app.agent.switch(chosen))
        show_resumed(app)
        with suppress(PlayfiloError):  # The footer shows that there is no model.
            app.agent.warm_up()


def show_resumed(app: App) -> None:
    app.spawn(app.footer.count_session())
    app.arrive(f"Resumed: {one_line(_title(app.agent.session), 50)}", _REPLAYED)
    app.spawn(offer_restore(app))


async def name(app: App, text: str) -> None:
    if not text:
        raise UsageError("Give the name, as in /name login bug.")
    app.agent.set_name(text)
    app.screen.say(f"This session is now called {app.agent.session.name}.")


async def label(app: App, text: str) -> None:
    if not text:
        raise UsageError("Give the label, as in /label tests pass.")
    if not (node := next((node for node in reversed(app.agent.path) if is_shown(node, "default")), None)):
        raise PlayfiloError("Nothing has been said yet, so there is nothing to label.")
    app.agent.label(text, node.id)
    app.screen.say(f"{short(node.id)} is now labelled {text}.")


async def describe(app: App, _: str) -> None:
    info, stats = app.agent.session, app.agent.stats()
    path, usage, unpriced = stats.path, total_usage(stats.spent.values()), stats.unpriced_replies
    counts = (
        count(path.user_messages, "prompt"),
        count(path.replies, "reply", "replies"),
        count(path.tool_calls, "call"),
    )
    cost = dollars(usage.cost.total) if usage and usage.cost else None
    facts = {
        "name": info.name,
        "id": info.id,
        "file": tilde(Path(info.file)) if info.file else "none (--no-session)",
        "head": info.head and short(info.head),
        "path": ", ".join(counts),
        "context": f"{stats.context_tokens:,}" + (f" of {window:,}" if (window := stats.context_window) else ""),
        "tokens": usage and f"{usage.tokens - usage.output:,} in ({usage.cache_read:,} cached), {usage.output:,} out",
        "cost": cost + f", and {count(unpriced, 'reply', 'replies')} of unknown cost" * bool(unpriced)
        if cost
        else "unknown" * bool(unpriced),
    }
    rows = [(key, plain(value)) for key, value in facts.items() if value]
    app.screen.block(facts_card("Session", rows, app.screen.width, "cyan").lines)


def _title(info: SessionInfo) -> str:
    return info.name or info.title or info.id


async def _pick_session(app: App) -> str | None:
    history, project, current = app.agent.history, app.agent.project, app.agent.session_id
    everyone = [each for each in history.sessions(all_projects=True) if each.title is not None and each.id != current]
    everyone = [each for each in everyone if "parentSessionId" not in each.header]
    if not everyone:
        raise PlayfiloError(
            "There is no other session yet. /import brings in those of Pi, Claude Code, Codex and others."
        )
    titles = history.titles(everyone, max(app.screen.width - 20, 40))
    here = [each for each in everyone if each.project == project]

    def words(each: SessionInfo) -> str:
        return f"{titles[each.id]} {each.name or ''} {each.title} {each.id} {each.cwd or ''}"

    def row(each: SessionInfo) -> Row:
        facts = (
            one_line(Path(each.cwd).name, 20) if each.cwd and each.project != project else "",
            each.origin if each.origin != "playfilo" else "",
            f"{age(each.updated):>4}",
        )
        return plain(titles[each.id], "yellow" * bool(each.name)), plain(" ".join(facts).lstrip(), "dim")

    def ending(each: SessionInfo, width: int) -> list[Line]:
        said = (node for node in (history.ancestors(each.head) if each.head else ()) if is_shown(node, "no-tools"))
        last = [node for _, node in zip(range(_PREVIEWED), said, strict=False)][::-1]
        rows = [plain(each.id, "yellow") + plain(f" {one_line(each.cwd or '', 200)}", "dim")]
        rows += [plain(f"{speaker(node)}: ", "dim") + plain(preview(node, width)) for node in last]
        return [clipped(Text("  ") + text, width) for text in rows]

    views = {"this project": matching(here, words)} if here else {}
    views["all projects"] = matching(everyone, words)
    chosen = await app.window.pick(Picker("Resume", views, row, preview=ending))
    return chosen.id if chosen else None
