"""Background jobs: the list, their output, and stopping them."""

import os
from contextlib import suppress

from rich.text import Text

from playfilo.text import one_line
from playfilo.tui.app import App
from playfilo.tui.drawing.cards import output_card
from playfilo.tui.drawing.paint import Line, duration, plain
from playfilo.tui.picker import Picker, Row, matching
from playfilo.types import JobInfo

_TAIL_BYTES = 50_000
_PREVIEW_LINES = 8


async def browse(app: App, _: str) -> None:
    if not (jobs := app.agent.jobs[::-1]):
        app.screen.say("There are no jobs. Ctrl+B makes a running command one.")
        return

    def show(job: JobInfo) -> None:
        app.screen.say(f"Job {job.id} {job.state}. Its output is in {job.output_path}")
        app.screen.write(output_card(_tail(job), app.screen.width, None).lines)

    picker = Picker("Jobs", {"": matching(jobs, lambda job: job.command)}, _row, preview=_preview, in_full=show)
    if not (job := await app.window.pick(picker)):
        return
    question, stop = f"Job {job.id}: {one_line(job.command, 200)}", "Stop it"
    answer = await app.window.ask(question, ["Show its output", stop]) if job.running else "show"
    if answer == stop:
        await app.agent.stop_job(job.id)
    elif answer:
        show(job)


async def send_to_background(app: App) -> None:
    if not app.agent.send_to_background():
        app.window.flash("No command can be sent to the background.", 2)


def _row(job: JobInfo) -> Row:
    mark = Text("○ ", "yellow") if job.running else Text("● ", "green") if job.exit_code == 0 else Text("✗ ", "red")
    state = "running" if job.running else "stopped" if job.exit_code is None else f"exit code {job.exit_code}"
    return mark + plain(f"{job.id} {one_line(job.command, 200)}"), Text(f"{state} · {duration(job.seconds)}", "dim")


def _preview(job: JobInfo, width: int) -> list[Line]:
    return output_card(_tail(job), width, _PREVIEW_LINES, end=True).lines[-_PREVIEW_LINES:]


def _tail(job: JobInfo) -> str:
    if job.output_path:
        with suppress(OSError), job.output_path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return file.read(_TAIL_BYTES).decode(errors="ignore")
    return ""
