"""Our agent's events as Pi's."""

import asyncio
import time
from dataclasses import replace

from playfilo import Agent, events
from playfilo.history.entries import as_list, as_object, message_json, part_json, pi_message, usage_json
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage, Text, ToolCall, ToolResultMessage, Usage
from playfilo.history.nodes import Node
from playfilo.hosts.rpc.lines import Writer
from playfilo.types import Delta, JobInfo, TaskInfo

OUTPUT_TAIL = 50_000


class EventStream:
    """Pi's clients count on every start having its end, also after a failure or an abort."""

    def __init__(self, agent: Agent, writer: Writer) -> None:
        self.is_compacting = self.is_waiting_to_retry = self.is_ending = False
        self.last_compaction: JsonObject = {}
        self._agent = agent
        self._writer = writer
        self._run: list[JsonObject] = []
        self._turn: list[JsonObject] | None = None
        self._reply: _Reply | None = None
        self._calls: dict[str, tuple[float, str]] = {}
        """When each running call began, and the end of its output."""

    def follow(self) -> None:
        self._agent.subscribe(self._translate)
        self._agent.on("before_request", lambda _: self._writer.room())

    def _translate(self, event: events.Event) -> None:
        send = self._send
        match event:
            case events.AgentStart():
                self._run = []
                send("agent_start")
            case events.AgentEnd():
                self._end_turn()
                self._settle_when_idle(event)
            case events.TurnStart():
                self._turn = []
                send("turn_start")
            case events.TurnEnd():
                self._end_turn()
            case events.ReplyStart():
                self.is_waiting_to_retry, self._reply = False, _Reply(self._agent)
                send("message_start", message=self._reply.empty("pending"))
            case events.ReplyDelta(delta) if self._reply:
                self._update(self._reply.add(delta))
            case events.MessageEnd(node):
                self._end_message(node)
            case events.ToolStart(call):
                self._start_call(call)
            case events.ToolProgress(call, text):
                self._show_progress(call, text)
            case events.ToolEnd(call, result):
                self._end_call(call, result)
            case events.Jumped(left, target, note, before, after, restored):
                send(
                    "jump",
                    left=left,
                    target=target,
                    note=note,
                    tokensBefore=before,
                    tokensAfter=after,
                    restored=restored,
                )
            case events.RetryStart(attempt, attempts, seconds, error):
                self._void_reply(error)
                self.is_waiting_to_retry = True
                kind = "summarization_retry_scheduled" if self.is_compacting else "auto_retry_start"
                send(kind, attempt=attempt, maxAttempts=attempts, delayMs=round(seconds * 1000), errorMessage=error)
            case events.RetryEnd(attempt, error):
                self.is_waiting_to_retry = False
                kind = "summarization_retry_finished" if self.is_compacting else "auto_retry_end"
                send(kind, success=error is None, attempt=attempt, finalError=error)
            case events.CompactionStart(reason):
                self._void_reply("The request did not fit the model's window.")
                self.is_compacting = True
                send("compaction_start", reason=reason)
            case events.CompactionEnd():
                self._end_compaction(event)
            case events.ResultsCleared(number, before, after):
                send("results_cleared", count=number, tokensBefore=before, tokensAfter=after)
            case events.JobEnded(job):
                send("job_end", job=job_json(job))
            case events.TaskStart(task):
                send("task_start", task=task_json(task))
            case events.TaskUpdate(task, events.MessageEnd(node)):
                send("task_update", task=task_json(task), message=pi_message(node.entry), node=node.id)
            case events.TaskUpdate(task, events.ToolStart() | events.RetryStart()):
                send("task_update", task=task_json(task))
            case events.TaskEnd(task):
                send("task_end", task=task_json(task))
            case events.QueueChanged(steering, follow_ups):
                send("queue_update", steering=[m.text for m in steering], followUp=[m.text for m in follow_ups])

    def _send(self, kind: str, /, **fields: object) -> None:
        self._writer.send({"type": kind} | present(**fields))

    def _settle_when_idle(self, end: events.AgentEnd) -> None:
        """Hooks still run after `AgentEnd`, and a client answers `agent_end` with its next prompt."""

        def settle(_: object) -> None:
            self.is_ending = False
            self._send("agent_end", messages=messages, willRetry=False, errorMessage=end.error)
            self._writer.send(_settled_json(end))

        messages, self._run, self.is_ending, task = self._run, [], True, asyncio.current_task()
        assert task
        task.add_done_callback(settle)

    def _end_turn(self) -> None:
        messages, self._turn = self._turn or [], None
        if replies := [message for message in messages if message.get("role") == "assistant"]:
            results = [message for message in messages if message.get("role") == "toolResult"]
            self._send("turn_end", message=replies[-1], toolResults=results)

    def _update(self, updates: list[JsonObject]) -> None:
        for update in updates:
            self._send("message_update", usage=usage_json(None), assistantMessageEvent=update)

    def _void_reply(self, error: str) -> None:
        if reply := self._reply:
            self._reply = None
            self._send("message_end", message=reply.empty("error") | {"errorMessage": error})

    def _end_message(self, node: Node) -> None:
        message = as_object(pi_message(node.entry))
        if node.kind == "assistant" and (reply := self._reply):
            self._reply = None
            self._update(reply.ends(message))
        else:
            self._send("message_start", message=message)
        self._send("message_end", message=message, node=node.id)
        if self._turn is not None:
            self._turn.append(message)
            self._run.append(message)

    def _start_call(self, call: ToolCall) -> None:
        self._calls[call.id] = time.monotonic(), ""
        self._send("tool_execution_start", **_naming(call), args=call.arguments)

    def _show_progress(self, call: ToolCall, text: str) -> None:
        began, output = self._calls[call.id]
        self._calls[call.id] = began, (output := (output + text)[-OUTPUT_TAIL:])
        if not self._writer.is_behind:  # Each update replaces the one before, so a slow reader can do without some.
            partial = {"content": [part_json(Text(output))], "details": {}}
            self._send("tool_execution_update", **_naming(call), args=call.arguments, partialResult=partial)

    def _end_call(self, call: ToolCall, result: ToolResultMessage) -> None:
        if not (ran := call.id in self._calls):
            self._start_call(call)
        milliseconds = round((time.monotonic() - self._calls.pop(call.id)[0]) * 1000) if ran else None
        shown = {"content": [*map(part_json, result.content)], "details": result.details or {}}
        self._send(
            "tool_execution_end", **_naming(call), result=shown, isError=result.is_error, durationMs=milliseconds
        )

    def _end_compaction(self, end: events.CompactionEnd) -> None:
        self.is_compacting = False
        if end.node:
            keys = ("summary", "firstKeptEntryId", "tokensBefore", "usage", "details")
            kept = present(**{key: end.node.entry.get(key) for key in keys})
            self.last_compaction = kept | {"estimatedTokensAfter": end.tokens_after}
        self._send(
            "compaction_end",
            reason=end.reason,
            result=self.last_compaction if end.node else None,
            aborted=not (end.node or end.error),
            willRetry=bool(end.node) and end.reason == "overflow",
            errorMessage=end.error,
        )


class _Reply:
    """One attempt at a reply, while it streams."""

    def __init__(self, agent: Agent) -> None:
        info = agent.model
        assert info
        self._blank = AssistantMessage((), api=info.api, provider=info.provider, model=info.id)
        self._blocks: dict[int, tuple[str, list[str]]] = {}

    def empty(self, stop_reason: str) -> JsonObject:
        return message_json(replace(self._blank, stop_reason=stop_reason), time.time_ns() // 1_000_000)

    def add(self, delta: Delta) -> list[JsonObject]:
        updates = []
        if delta.index not in self._blocks:
            self._blocks[delta.index] = delta.kind, []
            call = {"id": delta.call_id, "toolName": delta.tool_name} if delta.kind == "toolcall" else {}
            updates.append({"type": f"{delta.kind}_start", "contentIndex": delta.index, **call})
        if delta.text:
            self._blocks[delta.index][1].append(delta.text)
            updates.append({"type": f"{delta.kind}_delta", "contentIndex": delta.index, "delta": delta.text})
        return updates

    def ends(self, message: JsonObject) -> list[JsonObject]:
        """Providers interleave blocks, so none is known to be whole before the message is."""
        calls = (part for part in as_list(message.get("content")) if part["type"] == "toolCall")
        updates = []
        for index, (kind, pieces) in self._blocks.items():
            whole = present(toolCall=next(calls, None)) if kind == "toolcall" else {"content": "".join(pieces)}
            if whole:
                updates.append({"type": f"{kind}_end", "contentIndex": index, **whole})
        return updates


def present(**fields: object) -> JsonObject:
    """Where JavaScript has `undefined`, its JSON has no key."""
    return {key: value for key, value in fields.items() if value is not None}


def tokens_json(usage: Usage | None) -> JsonObject:
    counted = usage_json(usage)
    return {key: counted[key] for key in ("input", "output", "cacheRead", "cacheWrite")} | {
        "total": counted["totalTokens"]
    }


def _settled_json(end: events.AgentEnd) -> JsonObject:
    """What is unknown is `null`."""
    return {
        "type": "agent_settled",
        "aborted": end.aborted,
        "reason": end.reason,
        "steps": end.steps,
        "tokens": end.usage and tokens_json(end.usage),
        "cost": end.usage and end.usage.cost and end.usage.cost.total,
    } | present(errorMessage=end.error)


def job_json(job: JobInfo) -> JsonObject:
    return present(
        id=job.id,
        command=job.command,
        running=job.running,
        exitCode=job.exit_code,
        durationMs=round(job.seconds * 1000),
        fullOutputPath=job.output_path and str(job.output_path),
    )


def task_json(task: TaskInfo) -> JsonObject:
    return present(
        id=task.id,
        name=task.name,
        text=task.text,
        toolCallId=task.call_id,
        files=task.files,
        model=task.model,
        state=task.state,
        head=task.head,
        activity=task.activity or None,
        steps=task.steps,
        usage=task.usage and usage_json(task.usage),
        durationMs=round(task.seconds * 1000),
        answer=task.answer or None,
        error=task.error,
        changes=[each.to_json(patch=False) for each in task.changes] or None,
    )


def _naming(call: ToolCall) -> JsonObject:
    return {"toolCallId": call.id, "toolName": call.name}
