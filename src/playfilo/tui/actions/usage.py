"""`/context` and `/cost`."""

from collections.abc import Sequence

from rich.text import Text

from playfilo.history.messages import Usage, total_usage
from playfilo.text import count, one_line
from playfilo.tui.app import App
from playfilo.tui.drawing.paint import Line, clipped, compact_number, dollars, paint, plain, spread
from playfilo.types import ContextUsage

_TABLE_WIDTH = 30
_BAR_CELLS = 30


async def context(app: App, _: str) -> None:
    usage, width = app.agent.context_usage(), app.screen.width
    share = f"{usage.tokens:,} of {usage.window:,} tokens ({usage.tokens / usage.window:.0%})"
    cells, largest = min(width - _TABLE_WIDTH - 1, _BAR_CELLS), max(usage.parts.values(), default=1)
    lines = paint(Text.assemble(("Context", "bold"), " ", share), width)
    for kind, tokens in usage.parts.items():
        figures = f"  {kind:14}{tokens:>9,}{tokens / usage.tokens:>5.0%} "
        lines.append(clipped(Text.assemble(figures, ("▰" * round(cells * tokens / largest), "cyan")), width))
    app.screen.block([*lines, *paint(plain(_outlook(usage), "dim"), width)])


def _outlook(usage: ContextUsage) -> str:
    foldable, freed = compact_number(usage.foldable), compact_number(usage.freed)
    fold = f"/compact would fold {foldable} into a summary, and free about {freed} or more."
    when = f"It runs by itself at {compact_number(usage.compacts_at)}." if usage.compacts_at else ""
    return f"The parts are estimates. {fold if usage.freed else '/compact would free little or nothing.'} {when}"


async def cost(app: App, _: str) -> None:
    stats, width = app.agent.stats(), app.screen.width
    spent, everything = total_usage(stats.spent.values()), stats.session.usage
    notes = []
    if spent:
        total = dollars(spent.cost.total) if spent.cost else "unknown"
        lines = paint(Text.assemble(("Cost", "bold"), f" {total}", (", with all branches and tasks", "dim")), width)
        for model, usage in stats.spent.items():
            lines += _model_lines(model, usage, min(width, 50))
        app.screen.block(lines)
    else:
        app.screen.say("No tokens have been counted in this session yet.")
    if unpriced := stats.unpriced_replies:
        notes.append(f"Not in the sum: {count(unpriced, 'reply', 'replies')} of unknown price.")
    if stopped := stats.stopped_replies:
        notes.append(f"Not in the sum: {count(stopped, 'stopped reply', 'stopped replies')}, which may be billed.")
    if (inherited := _price(everything) - _price(spent)) > 1e-9:
        notes.append(f"What it took over from other sessions had cost {dollars(inherited)} there.")
    app.screen.write(line for note in notes for line in paint(plain(note, "dim"), width))


def _model_lines(model: str, usage: Usage, width: int) -> Sequence[Line]:
    price = dollars(usage.cost.total) if usage.cost else "no price"
    lines = [spread(plain(f"  {one_line(model, 200)}", "cyan"), Text(price), width)]
    for field in ("input", "cache_read", "cache_write", "output"):
        if tokens := getattr(usage, field):
            part = dollars(amount) if usage.cost and (amount := getattr(usage.cost, field)) else ""
            lines.append(spread(Text(f"    {field.replace('_', ' '):12}{tokens:>12,}"), Text(part, "dim"), width))
    return lines


def _price(usage: Usage | None) -> float:
    return usage.cost.total if usage and usage.cost else 0
