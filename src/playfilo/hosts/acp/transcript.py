"""The conversation as session updates, as it happens or from the history."""

import asyncio
import uuid
from pathlib import Path

from acp import schema

from playfilo import AssistantMessage, Node, Text, ToolResultMessage, UserMessage, events
from playfilo.history.nodes import short
from playfilo.history.notes import carryover, is_instruction, is_note
from playfilo.hosts.acp import steps
from playfilo.hosts.acp.content import block, prose, verbatim
from playfilo.hosts.acp.editor import Editor
from playfilo.text import count, one_line, well_formed
from playfilo.types import PermissionAnswer, PermissionRequest, Thinking, ToolCall

_PROGRESS_TAIL = 8000
_PROGRESS_SECONDS = 0.1
"""Each update replaces the output that is shown, so they are spaced out."""


class Transcript:
    def __init__(self, editor: Editor, cwd: Path) -> None:
        self._editor, self._cwd = editor, cwd
        self._message_id = ""
        self._has_streamed = False
        self._open: dict[str, tuple[str, ToolCall]] = {}
        """By call id, with the step's id. Some providers use a call id again, and an editor needs each to be new."""
        self._last_step = ""
        self._output: dict[str, str] = {}
        self._due: dict[str, asyncio.TimerHandle] = {}

    def on_event(self, event: events.Event) -> None:
        editor = self._editor
        match event:
            case events.ReplyStart():
                self._message_id, self._has_streamed = str(uuid.uuid4()), False
            case events.ReplyDelta(delta) if delta.kind != "toolcall" and delta.text:
                self._has_streamed = True
                self._chunk(Text(delta.text) if delta.kind == "text" else Thinking(delta.text))
            case events.MessageEnd(node) if not (is_note(node) or is_instruction(node)):
                self._show(node)
            case events.ToolStart(call) if call.id in self._open:
                editor.update(schema.ToolCallProgress(tool_call_id=self._open[call.id][0], status="in_progress"))
            case events.ToolProgress(call, text) if call.id in self._open:
                self._progress(self._open[call.id][0], text)
            case events.Jumped():
                editor.update(_jump(self._last_step, event))
            case events.CompactionEnd(node=Node() as node):
                self._show(node)
            case events.CompactionEnd(error=str(error)) if event.reason != "manual":
                editor.warn(f"The conversation could not be compacted. {error}")
            case events.RetryStart(attempt, attempts, seconds, error):
                editor.warn(f"{error} The reply starts again in {seconds:.0f} s (attempt {attempt} of {attempts}).")
            case events.TaskStart(task):
                editor.update(
                    schema.ToolCallStart(
                        tool_call_id=task.id,
                        title=well_formed(f"{task.name.capitalize()}: {one_line(task.text, 150)}"),
                        kind="think",
                        status="in_progress",
                    )
                )
            case events.TaskUpdate(task, events.ToolStart()):
                editor.update(schema.ToolCallProgress(tool_call_id=task.id, content=[verbatim(task.activity)]))
            case events.TaskEnd(task):
                editor.update(
                    schema.ToolCallProgress(
                        tool_call_id=task.id,
                        status="completed" if task.state == "done" else "failed",
                        content=[prose(task.error or task.answer)],
                    )
                )
            case events.JobEnded(job):
                editor.warn(f"Job {job.id} has ended ({job.state}): {one_line(job.command, 120)}")
            case events.Notice(text):
                editor.warn(text)

    async def replay(self, path: tuple[Node, ...]) -> None:
        for node in path:
            self._message_id, self._has_streamed = node.id, False
            self._show(node)
            await self._editor.caught_up()
        for step_id, _ in self._open.values():  # The process ended while they ran.
            self._editor.update(schema.ToolCallProgress(tool_call_id=step_id, status="failed"))
        self._open.clear()

    async def approve(self, request: PermissionRequest) -> PermissionAnswer:
        """It shows the call as hooks have left it, and all of it: the answer is for all of it."""
        call = ToolCall(request.call_id, request.tool, request.arguments)
        known = None if request.asker else self._open.get(call.id)
        step_id = known[0] if known else self._begin(f"asked-{uuid.uuid4().hex[:12]}", call)
        reasons = [request.why and f"{request.why}.", request.reason and f"The model's reason: {request.reason}"]
        shown = steps.diffs(request.subject, request.diff) or [verbatim(request.subject)]
        step = schema.ToolCallUpdate(
            tool_call_id=step_id,
            title=f"From {request.asker}: " * bool(request.asker) + steps.title_of(call),
            kind=steps.kind_of(call),
            status="pending",
            content=[*shown, *map(verbatim, filter(None, reasons))],
            locations=steps.places(call, self._cwd, request.diff),
        )
        always = well_formed(f"Always in this project: {', '.join(request.rules)}")
        options = [
            schema.PermissionOption(option_id="once", name="Yes, once", kind="allow_once"),
            *[schema.PermissionOption(option_id="always", name=always, kind="allow_always")] * bool(request.rules),
            schema.PermissionOption(option_id="no", name="No", kind="reject_once"),
        ]
        chosen = await self._editor.choose(step, options)
        if is_allowed := chosen in ("once", "always"):
            self._editor.update(
                schema.ToolCallProgress(tool_call_id=step_id, status="in_progress" if known else "completed")
            )
        elif not known:  # A task's call, whose result does not come this way.
            self._editor.update(schema.ToolCallProgress(tool_call_id=step_id, status="failed"))
        return PermissionAnswer("always" if chosen == "always" else "once" if is_allowed else "no")

    def _show(self, node: Node) -> None:
        match node.message:
            case AssistantMessage() as reply:
                for part in () if self._has_streamed else reply.content:
                    if isinstance(part, Text | Thinking) and part.text:
                        self._chunk(part)
                for index, call in enumerate(reply.calls):
                    self._open[call.id] = self._begin(f"{short(node.id)}-{index}", call), call
            case ToolResultMessage() as result if result.call_id in self._open:
                self._finish(*self._open.pop(result.call_id), result)
            case UserMessage() if is_note(node):
                self._aside(node, "Jumped here", carryover(node))
            case UserMessage(content) if is_instruction(node):
                for each in content:
                    self._editor.update(schema.UserMessageChunk(content=block(each), message_id=node.id))
            case UserMessage() as message if node.kind in ("compaction", "branch_summary"):
                self._aside(node, "Summed up earlier messages", str(node.entry.get("summary") or message.text))
            case UserMessage() as message if node.kind == "bashExecution":
                self._aside(node, "Your command", message.text)

    def _chunk(self, part: Text | Thinking) -> None:
        chunk = schema.AgentMessageChunk if isinstance(part, Text) else schema.AgentThoughtChunk
        self._editor.update(chunk(content=block(Text(part.text)), message_id=self._message_id))

    def _begin(self, step_id: str, call: ToolCall) -> str:
        self._editor.update(
            schema.ToolCallStart(
                tool_call_id=step_id,
                title=steps.title_of(call),
                kind=steps.kind_of(call),
                status="pending",
                locations=steps.places(call, self._cwd),
                raw_input=call.arguments,
            )
        )
        return step_id

    def _progress(self, step_id: str, text: str) -> None:
        def show() -> None:
            del self._due[step_id]
            if not self._editor.is_behind:
                output = verbatim(self._output[step_id])
                self._editor.update(schema.ToolCallProgress(tool_call_id=step_id, content=[output]))

        self._output[step_id] = (self._output.get(step_id, "") + text)[-_PROGRESS_TAIL:]
        if step_id not in self._due:
            self._due[step_id] = asyncio.get_running_loop().call_later(_PROGRESS_SECONDS, show)

    def _finish(self, step_id: str, call: ToolCall, result: ToolResultMessage) -> None:
        self._output.pop(step_id, None)
        if due := self._due.pop(step_id, None):
            due.cancel()
        self._last_step = step_id
        self._editor.update(
            schema.ToolCallProgress(
                tool_call_id=step_id,
                status="failed" if result.is_error else "completed",
                content=[*steps.outcome(call, result, self._cwd)],
                locations=steps.places(call, self._cwd, steps.patch_of(result)),
            )
        )

    def _aside(self, node: Node, title: str, text: str) -> None:
        self._editor.update(
            schema.ToolCallStart(
                tool_call_id=short(node.id), title=title, kind="think", status="completed", content=[prose(text)]
            )
        )


def _jump(step_id: str, jump: events.Jumped) -> schema.ToolCallProgress:
    restored = f"Restored {count(len(jump.restored), 'file')}:\n" + "\n".join(jump.restored[:50])
    return schema.ToolCallProgress(
        tool_call_id=step_id,
        title=f"Jumped to {short(jump.target)} (context {jump.tokens_before:,} → {jump.tokens_after:,} tokens)",
        content=[prose(jump.note), *[verbatim(restored)] * bool(jump.restored)],
    )
