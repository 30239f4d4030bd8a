"""`/tasks`, `/try` and `/btw`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from rich.text import Text

from playfilo.errors import PlayfiloError, UsageError
from playfilo.history.nodes import Node, short
from playfilo.history.tasks import task_mark
from playfilo.text import one_line
from playfilo.tui.actions.sharing import show_diffs
from playfilo.tui.app import App
from playfilo.tui.drawing import cards
from playfilo.tui.drawing.diffs import file_names
from playfilo.tui.drawing.markdown import render_markdown
from playfilo.tui.drawing.paint import Line, clipped, paint, plain, rule
from playfilo.tui.drawing.task_rows import MARKS
from playfilo.tui.picker import Picker, Row, matching
from playfilo.tui.task_figures import figures, left_behind, smallest_passing, table
from playfilo.tui.transcript import Transcript
from playfilo.types import FileDiff, MergeConflict, SessionInfo, TaskInfo

_OPTION = re.compile(r"""(-n(?=[\s\d=])|--check\b|--model\b)[\s=]*("[^"]*"|'[^']*'|\S+)\s*""")
_USAGE = 'Write it as in: /try -n 3 --check "pytest -q" PROMPT. --model may be given several times.'
_STEPS_SHOWN = 60
_CHECK_LINES = 6


async def btw(app: App, question: str) -> None:
    if not question:
        raise UsageError("Ask something, as in: /btw why did that test fail?")
    question, images = app.with_images(question)

    async def ask() -> None:
        if (task := await app.agent.btw(question, images)) and task.state != "stopped":
            width, bar = app.screen.width, Text("│ ", "cyan")
            heading = paint(Text.assemble(("btw ", "bold cyan"), plain(question, "bold")), width, Text("╭─ ", "cyan"))
            answer = (
                paint(plain(task.error, "red"), width - 2) if task.error else render_markdown(task.answer, width - 2)
            )
            foot = clipped(
                Text.assemble(("╰─ ", "cyan"), (f"{short(task.head)} · not in the main context", "dim")), width
            )
            app.screen.block([*heading, *(clipped(bar, 2) + line for line in answer), foot])

    await app.work(ask())


async def attempt(app: App, line: str) -> None:
    options: dict[str, list[str]] = {"-n": [], "--check": [], "--model": []}
    while option := _OPTION.match(line):
        options[option[1]].append(option[2][1:-1] if option[2][0] in "\"'" else option[2])
        line = line[option.end() :]
    if not line or line.startswith("-") or not all(each.isdecimal() and len(each) < 9 for each in options["-n"]):
        raise UsageError(_USAGE)
    if app.agent.is_running:
        raise UsageError("/try starts from where the agent stands still. Wait for it, or stop it with esc.")
    text, images = app.with_images(line)
    n, check = (next(reversed(options[name]), None) for name in ("-n", "--check"))

    async def run() -> None:
        app.screen.block(paint(plain(f"/try {text}", "bold"), app.screen.width, Text("> ", "bold cyan")))
        attempts = await app.agent.attempt(
            text, images, n=int(n) if n else None, models=options["--model"], check=check
        )
        app.hand_back(app.agent.take_queued())
        if attempts:
            heading, *rows = table(attempts)
            lines = [plain(f"  {heading}", "dim"), *(plain(f"  {row}") for row in rows)]
            app.screen.block([clipped(each, app.screen.width) for each in lines])
        for warning in left_behind(attempts):
            app.screen.say(warning, "yellow")
        if any(each.state == "done" for each in attempts):
            app.spawn(_choose(app, attempts))

    await app.work(run())


async def _choose(app: App, attempts: Sequence[TaskInfo]) -> None:
    rows, best = dict(zip((each.id for each in attempts), table(attempts)[1:], strict=True)), smallest_passing(attempts)
    while True:
        picker = Picker(
            "Take one, with its files and conversation",
            {"": lambda typed: attempts},
            lambda each: (plain(rows[each.id]), Text()),
            preview=_preview,
            in_full=lambda each: _show_attempt(app, each),
            start=lambda _: attempts.index(best) if best else 0,
            hint="",
        )
        if not (chosen := await app.window.pick(picker)):
            return app.screen.say("None was taken. /tasks has them all.")
        try:
            return await _adopt(app, chosen.head, conversation=True)
        except MergeConflict as conflict:
            app.screen.say(str(conflict), "red")


def _preview(attempt: TaskInfo, width: int) -> list[Line]:
    said = clipped(plain(f"  {one_line(attempt.error or attempt.answer, width)}", "red" * bool(attempt.error)), width)
    patches = (each.patch[:20_000].decode(errors="replace") for each in attempt.changes[:3])
    names = [clipped(plain(f"  {one_line(each.change.path, width)}", "bold"), width) for each in attempt.changes[:3]]
    shown = ([name, *cards.diff_card(patch, width, 8).lines] for name, patch in zip(names, patches, strict=True))
    return [said, *(line for lines in shown for line in lines)]


def _show_attempt(app: App, attempt: TaskInfo) -> None:
    width = app.screen.width
    app.screen.block([rule(width, "cyan", plain(attempt.name, "bold")), *render_markdown(attempt.answer, width)])
    show_diffs(app, attempt.changes)
    if attempt.passed is False:
        app.screen.block(cards.output_card(attempt.check_output, width, _CHECK_LINES, end=True).lines)


async def browse(app: App, query: str) -> None:
    if not (found := app.agent.history.tasks()[::-1]):
        app.screen.say("This session has no tasks. The model starts them with `delegate`, and you with /try or /btw.")
        return

    def row(task: SessionInfo) -> Row:
        info, mark = app.transcript.tasks.latest.get(task.id), task_mark(next(app.agent.history.records(task.id)).node)
        left = plain(f"{mark.name} ", "bold") + plain(mark.text) if mark else plain(task.title or "")
        if not info:
            return Text("  ") + left, Text(short(task.head), "dim")
        return Text.assemble(MARKS[info.state], " ", left), Text(figures(info), "dim")

    if task := await app.window.pick(
        Picker("Tasks", {"": matching(found, lambda task: task.title or "")}, row, query=query)
    ):
        await _open(app, next(each for each in app.agent.history.tasks() if each.id == task.id))


async def _open(app: App, task: SessionInfo) -> None:
    """As far as it has got."""
    history, info, width = app.agent.history, app.transcript.tasks.latest.get(task.id), app.screen.width
    path: list[Node] = list(takewhile(lambda node: node.id != task.start, history.ancestors(task.head or "")))[::-1]
    own = path[next((index for index, node in enumerate(path) if node.kind == "user"), len(path)) :]
    app.screen.block([rule(width, "cyan", plain(one_line(task.title or "Not begun", 200), "bold"))])
    Transcript(app.screen, str).replay(own, _STEPS_SHOWN)
    is_running = bool(info and info.state in ("waiting", "running"))
    app.screen.block(
        [rule(width, "cyan", plain("still running" if is_running else f"ends at {short(task.head)}", "dim"))]
    )
    head, changes = info.head if info else task.head or "", list[FileDiff]()
    with suppress(PlayfiloError):  # It could only read.
        changes = history.task_diff(head)
    if changes and not (is_running or app.agent.is_running):
        choices = ["Leave it", diff := "Show its diff", files := "Adopt its files", "Take its files and conversation"]
        question = f"It changed {file_names(each.change.path for each in changes)}."
        while (answer := await app.window.ask(question, choices)) == diff:
            show_diffs(app, changes)
        if answer in choices[2:]:
            await _adopt(app, head, conversation=answer != files)


async def _adopt(app: App, head: str, *, conversation: bool) -> None:
    await app.stop()
    move = await app.agent.adopt(head, conversation=conversation)
    if conversation:
        app.arrive(f"Took the branch at {short(head)}", 2)
    app.screen.say(move.summary + " /undo takes it back." * bool(conversation or move.restored))
