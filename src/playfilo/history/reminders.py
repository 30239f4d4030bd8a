"""Noticing that a jump would help, or that the model goes round in circles."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from playfilo.history.describe import call_summary
from playfilo.history.messages import AssistantMessage, Image, Message, ToolCall, ToolResultMessage
from playfilo.history.nodes import Node, short
from playfilo.history.notes import is_instruction
from playfilo.history.tags import FAILING, FULL, stops, was_reminded
from playfilo.history.tokens import context_tokens, message_tokens

FULL_SHARE = 0.6
SAME_FAILURES = 3

_LOOK_BACK = 400
"""Nodes. It keeps the work of a step the same however long the prompt has run."""

# What differs between two runs of a command that end alike: durations, clock times, addresses, temporary names.
# A number is tried only from its first digit, or a long one would take quadratic time.
_NOISE = re.compile(r"(?<!\d)\d++((\.\d++)? ?(m?s|sec|seconds)\b|:\d\d:\d\d(\.\d+)?)|0x[0-9a-f]+|/tmp/\S+|/output/\S+")
_EDITING = ("write", "edit")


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
            and self.images == other.images
        )

    @property
    def images(self) -> list[Image]:
        return [part for part in self.result.content if isinstance(part, Image)]


def reminders(path: Sequence[Node], last: Message, share: float) -> dict[str, str]:
    """By kind, for the tag of a message that is being added. After the user's, there is no work to leave yet."""
    if not isinstance(last, ToolResultMessage):
        return {}
    found = {FAILING: _on_failing(path, last), FULL: share > FULL_SHARE and _on_full(path, last)}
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


def _on_full(path: Sequence[Node], last: Message) -> str | None:
    if was_reminded(path, FULL):
        return None
    opening = f"your context has passed {FULL_SHARE:.0%} of its window."
    half = (context_tokens(path) + message_tokens(last)) // 2
    for passed, index in enumerate(_prompts_since_summary(path)):
        if context_tokens(path[: index + 1]) <= half:
            return (
                f"{opening} Once the work since node {short(path[index].id)} has given its answer, fold it: call "
                f"`tobe` with your findings and {'that target' if passed else 'no target'}, and `keep` the lines that "
                "you still need."
            )
    return f"{opening} Fold finished work: call `tobe` with your findings, to the node before that work began."


def _prompts_since_summary(path: Sequence[Node]) -> Iterator[int]:
    """The indexes of user messages and notes, newest first. A jump to an older one would undo the summary."""
    since = takewhile(lambda index: path[index].kind != "compaction", reversed(range(len(path))))
    return (index for index in since if path[index].kind == "user")


def _on_failing(path: Sequence[Node], result: ToolResultMessage) -> str | None:
    batches = _batches(path, result)
    if not (last := _failures(next(batches, []))):
        return None
    earlier = [step for batch in batches for step in batch]
    for step in last:
        before = [other for other in earlier if step.is_like(other)]
        if len(before) < SAME_FAILURES <= len(before) + sum(map(step.is_like, last)):
            first = _start_of_attempt([step, *before][-1], earlier)
            target = "".join(f" to {short(node.id)}" for node in list(stops(path[:first]))[-1:])
            return (
                f"`{call_summary(step.call, 80)}` has failed the same way {SAME_FAILURES} times. If this is a dead "
                f'end, call `tobe`{target} with files "restore" and what you learned, and try another way.'
            )
    return None


def _start_of_attempt(failure: _Step, newest_first: list[_Step]) -> int:
    """The reply that began the edits which this call was the first command to try. A restore must undo those too."""
    if failure.call.name != "bash":
        return failure.reply_index
    older = (step for step in newest_first if step.reply_index < failure.reply_index)
    tried = max((step.reply_index for step in older if step.call.name == "bash"), default=-1)
    edits = (step.reply_index for step in newest_first if step.call.name in _EDITING and not step.result.is_error)
    return min((index for index in edits if tried < index < failure.reply_index), default=failure.reply_index)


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
