"""The `bash` tool, and the same shell for the user's own commands."""

import asyncio
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from playfilo.agent.tool import Tool, ToolContext, ToolResult, environment_of
from playfilo.history.jsontext import JsonObject
from playfilo.sandbox.effects import Running
from playfilo.sandbox.jobs import Job
from playfilo.sandbox.no_terminal import terminal_remark, with_vim_guarded
from playfilo.text import well_formed
from playfilo.tools.files import MAX_BYTES, MAX_LINES
from playfilo.tools.output import Output
from playfilo.tools.processes import Command

DEFAULT_TIMEOUT = 300
MAX_TIMEOUT = 24 * 3600

_NOT_FOUND = 127
_FIRST_MOMENT = 0.3
"""Seconds. A job that ends within them, as one that cannot start does, is reported with its id."""
_NEXT = "Use `job` to read it, or to wait if you need its result."
_AWAIT_CHILDREN = '\nwait $!; set -- $?; wait; exit "$1"'
_OTHER_TMP = "[Outside the sandbox, /tmp is the machine's own. Hand a file over in the project, or in the command.]"


@dataclass(frozen=True)
class ShellOutcome:
    output: str
    """The end of stdout and stderr together, with secrets masked."""
    exit_code: int | None
    """`None` after a timeout; 128 + N after signal N."""
    truncated: bool = False
    full_output_path: Path | None = None
    notice: str = ""
    """If truncated, a line that says how much there was and where it is."""
    remark: str = ""
    """The environment's, such as that the sandbox may be why it failed."""
    job: Job | None = None
    """What it has become, if the user sent it to the background. `output` then says so."""


class _Shell:
    """A command in a task of its own, which can outlive the call that started it."""

    def __init__(self, text: str, context: ToolContext, *, then: str = "") -> None:
        self._text, self._environment, self._began = well_formed(text), environment_of(context), time.monotonic()
        self._script = (with_vim_guarded(self._text) if self._environment.shell.endswith("bash") else self._text) + then
        self._output = Output(context)
        self._started: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._run())

    async def _run(self) -> tuple[int, str]:
        code = None
        try:
            # With no await between the two, so that no abort falls between starting and guarding.
            command = Command(self._script, self._environment, self._output.add)
            self._started.set_result(command.leader)
            code = await command.wait()
        finally:
            self._output.add(b"", final=True)
            remark = self._environment.finish(self._output.tail(), code)
        return code, "\n".join(filter(None, [terminal_remark(self._output.tail(), code), remark]))

    async def wait(self, timeout: float | None, *others: asyncio.Future[None] | asyncio.Future[int]) -> None:
        """Until it ends or one of the `others` is set. An abort ends every process of the command first."""
        try:
            await asyncio.wait([self._task, *others], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            await self._stop()
            raise

    async def outcome(self) -> ShellOutcome:
        """Stops the command if it still runs."""
        await self._stop()
        output = self._output
        code, remark = (None, terminal_remark(output.tail(), None)) if self._task.cancelled() else self._task.result()
        notice = output.notice() if output.truncated else ""
        return ShellOutcome(output.tail(), code, output.truncated, output.path, notice, remark)

    async def as_job(self) -> Job:
        if not self._started.done():
            await self.wait(None, self._started)
        if not self._started.done():
            self._task.result()  # Raises why it could not start.
        self._output.detach()
        return self._environment.jobs.add(self._text, self._output, self._task, self._started.result(), self._began)

    async def _stop(self) -> None:
        if self._task.cancel():
            try:
                await self._task  # A second abort is passed on to it.
            except asyncio.CancelledError:
                if (current := asyncio.current_task()) and current.cancelling():
                    raise


async def run_shell(
    command: str, context: ToolContext, timeout: float | None = None, *, may_become_job: bool = True
) -> ShellOutcome:
    """A timeout or a cancellation ends every process of the command before this returns."""
    shell, sent_away = _Shell(command, context), asyncio.get_running_loop().create_future()
    foreground = environment_of(context).jobs.foreground
    if may_become_job:
        foreground.add(sent_away)
    try:
        await shell.wait(timeout, sent_away)
    finally:
        foreground.discard(sent_away)
    if not sent_away.done():
        return await shell.outcome()
    job = await shell.as_job()
    text = f"{job.log.unread()}\n[The user sent this command to the background, as job {job.id}. {_NEXT}]"
    return ShellOutcome(text.lstrip(), None, full_output_path=job.log.path, job=job)


async def _run(arguments: JsonObject, context: ToolContext) -> ToolResult:
    if arguments.get("background"):
        environment_of(context).jobs.check_room()
        # With a last `&` the job would end at once, and leave its server where nothing can read or stop it.
        then = _AWAIT_CHILDREN if re.search(r"(?<![&\\])&\Z", arguments["command"].rstrip()) else ""
        job = await _Shell(arguments["command"], context, then=then).as_job()
        await asyncio.wait([job.task], timeout=_FIRST_MOMENT)
        if job.task.done():
            return job_result(job, context)
        return ToolResult.of(f"[Started job {job.id}. {_NEXT}]", _job_details(job))
    timeout = min(arguments.get("timeout") or DEFAULT_TIMEOUT, MAX_TIMEOUT)
    outcome = await run_shell(arguments["command"], context, timeout)
    if arguments.get("outside_sandbox") and outcome.exit_code and _misses_temporary_file(outcome.output):
        outcome = replace(outcome, remark=_OTHER_TMP)
    elif outcome.exit_code == _NOT_FOUND and (hint := _numbered_instead(outcome.output, context.environ)):
        outcome = replace(outcome, remark=hint)
    return ToolResult.of(outcome.output, _job_details(outcome.job)) if outcome.job else _result(outcome, timeout)


def _misses_temporary_file(output: str) -> bool:
    return any("/tmp/" in line and "no such file" in line.lower() for line in output.splitlines())


def _numbered_instead(output: str, environ: Mapping[str, str]) -> str | None:
    """Many systems have `python3` and no `python`, and a model that is not told tries the same name again."""
    if not (missing := re.search(r"([\w+-]+): command not found$", output, re.MULTILINE)):
        return None
    names = (file.name for folder in os.get_exec_path(environ) for file in Path(folder).glob(f"{missing[1]}[0-9]*"))
    with suppress(OSError):  # A folder on the path may be closed to us.
        if found := sorted(name for name in names if name.removeprefix(missing[1]).replace(".", "").isdigit()):
            return f"[There is no `{missing[1]}` here. Try `{found[0]}`.]"
    return None


def job_result(job: Job, context: ToolContext) -> ToolResult:
    output, status = job.report()
    if job.info.exit_code == _NOT_FOUND and (hint := _numbered_instead(output, context.environ)):
        status += f"\n{hint}"
    text = f"{output or '[No new output]'}\n\n{status}"
    return ToolResult.of(text, _job_details(job), is_error=bool(job.info.exit_code))


def _job_details(job: Job) -> JsonObject:
    return {"job": job.id} | ({"fullOutputPath": str(job.log.path)} if job.log.path else {})


def _result(outcome: ShellOutcome, timeout: float) -> ToolResult:
    if outcome.exit_code is None:
        status = f"[Stopped after {timeout:g} s. Give a longer timeout, or run it in the background.]"
    else:
        status = f"[Exit code {outcome.exit_code}]" if outcome.exit_code else ""
    notes = "\n".join(filter(None, [outcome.notice, status, outcome.remark]))
    body = outcome.output if outcome.output.strip() else "[No output]"
    text = body.rstrip("\n") + "\n\n" + notes if notes else body
    details = {"fullOutputPath": str(outcome.full_output_path)} if outcome.full_output_path else None
    return ToolResult.of(text, details, is_error=outcome.exit_code != 0)


def _effect(arguments: JsonObject, context: ToolContext) -> Running:
    return Running(arguments["command"], bool(arguments.get("outside_sandbox")), arguments.get("reason") or "")


BASH = Tool(
    "bash",
    "Run a command in a new bash in the working folder, with no terminal or input; `cd` and variables do not carry "
    f"over. Use it to list, search, build and test. You get the last {MAX_LINES} lines or {MAX_BYTES // 1000} KB of "
    "output; longer output is kept in a file.",
    {
        "type": "object",
        "properties": {
            "command": {"type": "string"},
            "timeout": {"type": "number", "minimum": 0, "description": f"Seconds. Default: {DEFAULT_TIMEOUT}."},
            "background": {"type": "boolean", "description": "Only for a server or a very long run: gives a job id."},
            "outside_sandbox": {"type": "boolean", "description": "Only after a sandbox blocked it. Asks the user."},
            "reason": {"type": "string", "description": "Why outside."},
        },
        "required": ["command"],
    },
    _run,
    _effect=_effect,
)
