"""Running the calls of one reply. Whatever happens, each gets one result."""

import asyncio
import copy
import json
from collections.abc import Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from playfilo.agent.arguments import checked
from playfilo.agent.dispatch import check_parts
from playfilo.agent.events import ToolEnd, ToolProgress, ToolStart
from playfilo.agent.hooks import AfterTool, BeforeTool
from playfilo.agent.run import Run
from playfilo.agent.tool import ToolError, ToolResult, file_to_change
from playfilo.errors import describe_failure
from playfilo.history.jsontext import dumps, loads
from playfilo.history.messages import Image, Text, ToolCall, ToolResultMessage
from playfilo.text import clip_middle, one_line
from playfilo.travel.jump import Jump, refusal

MAX_RESULT = 200_000
"""Characters in one part of a result. Our own tools stop well short of it."""

_ABORT_TAIL = 4000
_MAX_AT_ONCE = 8

CURRENT_CALL: ContextVar[tuple[Run, ToolCall]] = ContextVar("current call")
"""For a tool that works with the run itself, as `delegate` does."""


async def run_batch(run: Run, calls: Sequence[ToolCall]) -> tuple[ToolCall, Jump] | None:
    """Returns the jump that a call asked for. That call's result is the jump's to write."""
    batch = _Batch(run, calls)
    if calls:
        try:
            async with run.runtime.files.batch(run.runtime.session):
                try:
                    await batch.run_all()
                except asyncio.CancelledError:
                    batch.answer_the_rest()  # Before the snapshot, which is then of the files at the last result.
                    raise
        except asyncio.CancelledError:
            batch.answer_the_rest()
            raise
    return batch.jump


def result_of(call: ToolCall, text: str, *, is_error: bool = False) -> ToolResultMessage:
    return ToolResultMessage(call.id, call.name, (Text(text),), is_error)


def answer(run: Run, call: ToolCall, result: ToolResultMessage) -> None:
    run.runtime.dispatcher.emit(ToolEnd(call, result))
    run.record(result)


class _Batch:
    def __init__(self, run: Run, calls: Sequence[ToolCall]) -> None:
        self.jump: tuple[ToolCall, Jump] | None = None
        self._run = run
        self._open = dict(enumerate(calls))
        self._output: dict[int, str] = {}
        self._finished: dict[int, ToolResultMessage] = {}
        self._edited: dict[int, Path | None] = {}

    def writes(self, call: ToolCall) -> bool:
        return call.name in self._run.tools and self._run.tools[call.name].writes

    async def run_all(self) -> None:
        """In the order given, but neighbours that only read go side by side."""
        for writes, group in groupby(list(self._open), lambda index: self.writes(self._open[index])):
            indexes, width = list(group), 1 if writes else _MAX_AT_ONCE
            for start in range(0, len(indexes), width):
                async with asyncio.TaskGroup() as tasks:
                    started = {index: tasks.create_task(self._call(index)) for index in indexes[start : start + width]}
                    self._run.runtime.inner_tasks.update(started.values())
                    for index, task in started.items():
                        self._settle(index, await asyncio.shield(task))

    def answer_the_rest(self) -> None:
        aborted = "Stopped at the run's time limit" if self._run.is_out_of_time else "Aborted by the user"
        for index, call in self._open.items():
            if index in self._output:
                text = f"{self._output[index]}\n\n{aborted} before it finished.".lstrip()
            else:
                text = f"{aborted}; this call did nothing."
            answer(self._run, call, self._finished.get(index) or result_of(call, text, is_error=True))
        self._open.clear()

    def _settle(self, index: int, outcome: ToolResultMessage | Jump) -> None:
        call = self._open[index]
        if isinstance(outcome, Jump):
            jumps, limit = self._run.jumps, self._run.runtime.limits.jumps
            if not (refused := self.jump and refusal(in_reply=1, in_prompt=jumps, limit=limit)):
                self.jump = call, outcome
                return
            outcome = result_of(call, refused, is_error=True)
        answer(self._run, self._open.pop(index), outcome)

    async def _call(self, index: int) -> ToolResultMessage | Jump:
        call, dispatcher = self._open[index], self._run.runtime.dispatcher
        CURRENT_CALL.set((self._run, call))
        dispatcher.emit(ToolStart(call))
        try:
            returned = await self._execute(index, call)
            if returned._jump:
                del self._output[index]
                return returned._jump
            result = _storable(
                ToolResultMessage(call.id, call.name, returned.content, returned.is_error, returned.details)
            )
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from error
            result = result_of(call, clip_middle(describe_failure(error), MAX_RESULT), is_error=True)
        self._finished[index] = result
        changed = (await dispatcher.hook(AfterTool(call, result))).result
        if changed is not result:
            try:
                self._finished[index] = _storable(replace(changed, call_id=call.id, tool_name=call.name))
            except (TypeError, ValueError) as error:
                dispatcher.warn(f"A tool_result hook gave no usable result: {error}")
        return self._finished[index]

    async def _execute(self, index: int, call: ToolCall) -> ToolResult:
        runtime, tools = self._run.runtime, self._run.tools
        if call.name not in tools:
            raise ToolError(f"There is no tool {one_line(call.name, 80)!r}. You have: {', '.join(tools) or 'none'}.")
        if call.malformed is not None:
            raise ToolError(f"The arguments are not one whole JSON object; cut off? {clip_middle(call.malformed, 300)}")
        # A copy, since the call's own arguments are part of the history.
        arguments = checked(tools[call.name], copy.deepcopy(call.arguments))
        # Any handler may wait for the user, even a plain function, and their edits meanwhile are not the model's.
        async with runtime.files.waiting() if runtime.dispatcher.has_handler(BeforeTool) else nullcontext():
            arguments = (await runtime.dispatcher.hook(BeforeTool(call.name, arguments, call.id))).arguments

        def progress(text: str) -> None:
            self._output[index] = (self._output[index] + text)[-_ABORT_TAIL:]
            runtime.dispatcher.emit(ToolProgress(call, text))

        tool, context = tools[call.name], runtime.tool_context(progress)
        self._refuse_blind_write(index, call, file_to_change(tool, arguments, context) if tool.writes else None)
        context = await runtime.permissions.admit(tool, call.id, arguments, context, runtime.session.path)
        writing = runtime.files.writing(file_to_change(tool, arguments, context)) if tool.writes else nullcontext(False)
        async with writing as is_private:
            self._output[index] = ""
            returned = await tool.run(arguments, context)
        result = returned if isinstance(returned, ToolResult) else ToolResult.of(str(returned))
        # The details hold a diff, and an ignored file's old text must not reach an export or a push.
        return replace(result, details=None) if is_private else result

    def _refuse_blind_write(self, index: int, call: ToolCall, file: Path | None) -> None:
        if call.name == "edit":
            self._edited[index] = file
        elif file and any(path == file and self._finished[at].is_error for at, path in self._edited.items()):
            raise ToolError(
                "Not run: your edit of this file has just failed, so you do not know what is in it. "
                "Read the results, then edit."
            )


def _storable(result: ToolResultMessage) -> ToolResultMessage:
    """Raises `TypeError` or `ValueError` for what cannot be made into JSON."""
    check_parts(result.content, (Text, Image))
    content = [Text(clip_middle(part.text, MAX_RESULT)) if isinstance(part, Text) else part for part in result.content]
    details = json.loads(dumps(loads(json.dumps(result.details, default=str))))
    return replace(result, content=tuple(content), is_error=bool(result.is_error), details=details)
