"""What a run without the terminal app shows on stderr."""

import shutil
import sys

import click

from playfilo import events
from playfilo.cli.output import styled, tell, warn
from playfilo.history.describe import call_summary
from playfilo.history.messages import AssistantMessage
from playfilo.history.nodes import short
from playfilo.text import count, one_line, printable
from playfilo.types import Delta

_ERASE_LINE = "\r\x1b[K"


def report_notices(event: events.Event) -> None:
    """What the user must see, terminal or not."""
    match event:
        case events.Notice(text):
            warn(text)
        case events.RetryStart(attempt, attempts, seconds, error):
            warn(f"{error} Retry {attempt} of {attempts} in {seconds:.0f} s.")
        case events.TaskUpdate(task, events.RetryStart(attempt, attempts, seconds, error)):
            warn(f"{task.name.capitalize()}: {error} Retry {attempt} of {attempts} in {seconds:.0f} s.")
        case events.CompactionEnd(error=str(error)):
            warn(f"Compaction failed, and nothing was changed. {error}")
        case events.Jumped(left, target, note, before, after, restored):
            files = f", {count(len(restored), 'file')} restored" * bool(restored)
            tell(
                f"↩ jumped from [{short(left)}] to [{short(target)}]: {before:,} → {after:,} tokens{files}",
                fg="magenta",
            )
            tell("\n".join(f"  │ {line}" for line in note.splitlines()), fg="magenta")


class Progress:
    """With `verbose`, a line for each step, and on a terminal a last one that shows what is streaming."""

    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self._live = verbose and sys.stderr.isatty()
        self._stream = ""
        self._unshown: list[str] = []

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.ReplyStart():
                self._stream = ""
                self._status("waiting for the model")
            case events.ReplyDelta(delta=Delta(text=text)) | events.ToolProgress(text=text):
                self._stream = (self._stream + text)[-400:]
                self._status(self._stream)
            case events.TaskUpdate(task, inner) if not isinstance(inner, events.ToolStart | events.RetryStart):
                self._status(f"{task.name} is at step {task.steps + 1}")
            case _:
                self._status("")
                self._step(event)
                report_notices(event)

    def _step(self, event: events.Event) -> None:
        match event:
            case events.MessageEnd(node) if isinstance(node.message, AssistantMessage) and node.message.calls:
                self._unshown += filter(None, [node.message.text.strip()])
            case events.ToolStart(call) if self._verbose:
                self._stream = ""
                tell(f"● {call_summary(call, self._width)}", fg="cyan")
            case events.ToolEnd(_, result) if self._verbose and result.is_error:
                lines = [line for line in result.text.splitlines() if line.strip()]
                tell("\n".join(f"  {one_line(line, self._width)}" for line in lines[-2:]), fg="red")
            case events.TaskUpdate(task, events.ToolStart(call)) if self._verbose:
                tell(f"  {task.name}: {call_summary(call, self._width - len(task.name) - 2)}", dim=True)
            case events.TaskEnd(task) if self._verbose:
                said = one_line(task.error or task.answer, max(self._width - 40, 20))
                tell(f"  {task.name} {task.state} [{short(task.head)}] {said}", fg="red" if task.error else None)
            case events.CompactionStart():
                self._status("compacting")
            case events.CompactionEnd(_, node, before, after) if self._verbose and node:
                tell(f"● compacted: {before:,} → {after:,} tokens", fg="cyan")
            case events.ResultsCleared(number, before, after) if self._verbose:
                tell(f"● cleared {count(number, 'old result')}: {before:,} → {after:,} tokens", dim=True)
        # A jump's note tells the model that the user saw what it said, so that must be so.
        if self._unshown and (self._verbose or isinstance(event, events.Jumped)):
            tell("\n".join(self._unshown))
            self._unshown.clear()

    @property
    def _width(self) -> int:
        return shutil.get_terminal_size().columns - 3

    def _status(self, text: str) -> None:
        if self._live:
            tail = printable(" ".join(text.split()))
            tail = tail[-(self._width if tail.isascii() else self._width // 2) :]  # Wide characters must not wrap.
            click.echo(_ERASE_LINE + (styled(f"… {tail}", dim=True) if text else ""), err=True, nl=False)
