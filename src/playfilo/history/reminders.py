"""Noticing that a jump would help, or that the model goes round in circles."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from playfilo.history.describe import call_summary
from playfilo.history.messages import AssistantMessage, Message, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.history.notes import is_instruction
from playfilo.history.tags import reminders_on, stops

FULL_SHARE = 0.6
SAME_FAILURES = 3

_LOOK_BACK = 400
"""Nodes. It keeps the work of a step the same however long the prompt has run."""

# What differs between two runs of a command that end alike: durations, clock times, addresses, temporary names.
_NOISE = re.compile(r"\d+(\.\d+)? ?(m?s|sec|seconds)\b|\d+:\d\d:\d\d(\.\d+)?|0x[0-9a-f]+|/tmp/\S+|/output/\S+")


class _Step(NamedTuple):
    call: ToolCall
    result: ToolResultMessage
    reply_index: int
    """On the path."""

    def is_like(self, other: "_Step") -> bool:
        return (
            (self.call.name, self.call.arguments) == (other.call.name, other.call.arguments)
            and self.result.is_error == other.result.is_error
            and _NOISE.sub("", self.result.text) == _NOISE.sub("", other.result.text)
        )


def reminders(path: Sequence[Node], last: Message, share: float) -> dict[str, str]:
    """By kind, for the tag of a message that is being added. After the user's, there is no work to leave yet."""
    if not isinstance(last, ToolResultMessage):
        return {}
    found = {"failing": _on_failing(path, last), "full": share > FULL_SHARE and _on_full(path)}
    return {kind: text for kind, text in found.items() if text}


def times_repeated(path: Sequence[Node]) -> int:
    """How many replies running, in this prompt, made the last one's calls and got its results."""
    batches = filter(None, ([step for step in batch if not _waits(step.call)] for batch in _batches(path)))
    last = next(batches, [])

    def is_the_same(batch: list[_Step]) -> bool:
        return len(batch) == len(last) and all(map(_Step.is_like, batch, last))

    return bool(last) + sum(1 for _ in takewhile(is_the_same, batches))


def in_circles(repeats: int) -> str:
    return (
        f"Stopped because the model made the same call with the same result {repeats} times running "
        "(limits.repeats). A new prompt goes on from here."
    )


def _on_full(path: Sequence[Node]) -> str | None:
    if any("full" in reminders_on(node) for node in path):
        return None
    opening = f"your context has passed {FULL_SHARE:.0%} of its window."
    if latest := next((node for node in reversed(path) if node.kind == "user"), None):
        return (
            f"{opening} Once the work since node {short(latest.id)} has given its answer, fold it: call `tobe` with "
            "your findings and no target, and `keep` the lines that you still need."
        )
    return f"{opening} Fold finished work: call `tobe` with your findings, to the node before that work began."


def _on_failing(path: Sequence[Node], result: ToolResultMessage) -> str | None:
    batches = _batches(path, result)
    if not (last := _failures(next(batches, []))):
        return None
    earlier = [step for batch in batches for step in _failures(batch)]
    for step in last:
        before = [other for other in earlier if step.is_like(other)]
        if len(before) < SAME_FAILURES <= len(before) + sum(map(step.is_like, last)):
            first = min(other.reply_index for other in (step, *before))
            target = "".join(f" to {short(node.id)}" for node in list(stops(path[:first]))[-1:])
            return (
                f"`{call_summary(step.call, 80)}` has failed the same way {SAME_FAILURES} times. If this is a dead "
                f'end, call `tobe`{target} with files "restore" and what you learned, and try another way.'
            )
    return None


def _failures(batch: list[_Step]) -> list[_Step]:
    return [step for step in batch if step.result.is_error]


def _waits(call: ToolCall) -> bool:
    return call.name == "job" and call.arguments.get("action") == "wait"


def _batches(path: Sequence[Node], *next_results: ToolResultMessage) -> Iterator[list[_Step]]:
    """Since the user last spoke, newest first."""
    results = {result.call_id: result for result in next_results}
    for index in range(len(path) - 1, max(len(path) - _LOOK_BACK, 0) - 1, -1):
        if is_instruction(path[index]):
            return
        match path[index].message:
            case ToolResultMessage() as result:
                results[result.call_id] = result
            case AssistantMessage(calls=calls) if calls:
                yield [_Step(call, results[call.id], index) for call in calls if call.id in results]
                results = {}
