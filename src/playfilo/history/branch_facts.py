"""What the calls on a branch did, for the note of the jump that leaves it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from playfilo.history.describe import preview
from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.messages import AssistantMessage, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.text import count, one_line

_MAX_FILES = 30
_MAX_COMMANDS = 6
_MAX_TASKS = 16

JOB_ENDED = "playfilo-job"
"""The `customType` of the message that tells the model so."""


class Answered(NamedTuple):
    call: ToolCall
    result: Node
    failed: bool


def answered_calls(oldest_first: Iterable[Node]) -> Iterator[Answered]:
    calls: dict[str, ToolCall] = {}
    for node in oldest_first:
        if isinstance(message := node.message, AssistantMessage):
            calls = {call.id: call for call in message.calls}
        elif isinstance(message, ToolResultMessage) and (call := calls.get(message.call_id)):
            yield Answered(call, node, message.is_error)


def branch_facts(branch: Sequence[Node]) -> list[str]:
    """`branch` is oldest first."""
    read: dict[str, None] = {}
    failed: dict[str, list[Node]] = {}
    passed_later: set[str] = set()
    tasks: list[str] = []
    for call, result, is_error in answered_calls(branch):
        if call.name == "read" and not is_error and (path := as_text(call.arguments.get("path"))):
            read[one_line(path, 200)] = None
        elif call.name == "bash" and (command := as_text(call.arguments.get("command"))):
            if is_error:
                failed[command] = [*failed.pop(command, []), result]
                passed_later.discard(command)
            else:
                passed_later.add(command)
        elif call.name == "delegate":
            tasks += _tasks(call, result)
    lines = [f"Files that you read there: {_listed(list(read), _MAX_FILES, ', ')}."] if read else []
    if failures := [_failure(command, nodes, command in passed_later) for command, nodes in failed.items()]:
        lines.append("Commands that failed there, newest first:\n" + _listed(failures[::-1], _MAX_COMMANDS, "\n"))
    if tasks:
        lines.append("Tasks that you delegated there, newest first:\n" + _listed(tasks[::-1], _MAX_TASKS, "\n"))
    if news := [f"- [{short(node.id)}] {preview(node, 160)}" for node in reversed(branch) if _is_news(node)]:
        lines.append("You were also told there, newest first:\n" + _listed(news, _MAX_COMMANDS, "\n"))
    return lines


def _tasks(call: ToolCall, result: Node) -> Iterator[str]:
    """With the nodes that `adopt` and `recall` take."""
    details = as_object(result.message.details) if isinstance(result.message, ToolResultMessage) else {}
    for text, task in zip(as_list(call.arguments.get("tasks")), as_list(details.get("tasks")), strict=False):
        if head := as_text(as_object(task).get("head")):
            yield f"- [{short(head)}] {one_line(str(text), 80)}"


def _is_news(node: Node) -> bool:
    """A job's end or a command of the user's. The model hears of each only once."""
    return node.entry.get("customType") == JOB_ENDED or (node.kind == "bashExecution" and node.message is not None)


def _failure(command: str, results: Sequence[Node], passed_later: bool) -> str:
    outcome = f"{count(len(results), 'time')}, then passed" if passed_later else count(len(results), "time")
    return f"- `{one_line(command, 120)}` ({outcome}; output: {short(results[-1].id)})"


def _listed(items: Sequence[str], most: int, separator: str) -> str:
    return separator.join([*items[:most], *[f"and {len(items) - most:,} more"] * (len(items) > most)])
