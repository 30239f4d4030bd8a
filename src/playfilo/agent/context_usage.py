"""What fills the model's window, by kind."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, pairwise

from playfilo.agent.compaction.budget import Budget, choose_cut
from playfilo.agent.request import as_sent
from playfilo.agent.run import Run
from playfilo.errors import PlayfiloError
from playfilo.history.context import context
from playfilo.history.jsontext import dumps
from playfilo.history.messages import Image, Message, Part, Text, Thinking, ToolCall, ToolResultMessage, UserMessage
from playfilo.history.notes import is_instruction, is_note
from playfilo.history.tokens import last_counted, message_tokens, part_tokens, text_tokens
from playfilo.store import review
from playfilo.store.base import StoreError

_KINDS = (
    *("system prompt", "instructions", "skills", "tools", "MCP tools"),
    *("summaries", "prompts", "replies", "reasoning", "tool calls", "tool results", "images", "other"),
)


@dataclass(frozen=True)
class ContextUsage:
    """All in tokens."""

    tokens: int
    window: int
    parts: Mapping[str, int]
    """By kind, without the empty ones. They are estimates, scaled so that they add up to `tokens`."""
    foldable: int
    """What `compact` would replace by a summary."""
    freed: int
    """What it would free, if the summary took all the room that it is given."""
    compacts_at: int | None
    """`None` if compaction is off."""


def context_usage(run: Run) -> ContextUsage:
    runtime, tokens = run.runtime, max(run.context_tokens() + _growth_of_overhead(run), 1)
    shown, budget = context(runtime.session.path), Budget(runtime.window, run.overhead, runtime.compaction)
    sizes = _overhead(run)
    if shown:
        for message in as_sent(run, shown, [message for _, message in shown])[0]:
            for part in message.content:
                sizes[_kind_of(message, part)] += part_tokens(part)
    # To the model these are all the user's words, like the briefing, tags and notices that remain as "other".
    for node, message in shown:
        if (is_summary := "summary" in node.entry or is_note(node)) or is_instruction(node):
            size = min(text_tokens(message.text), sizes["other"])
            sizes.update({"summaries" if is_summary else "prompts": size, "other": -size})

    # Providers count an image by its size, which we only guess, so a count below our estimate is put down to that.
    sizes["images"] -= min(max(sizes.total() - tokens, 0), sizes["images"] * 19 // 20)
    scale, foldable, summary = tokens / max(sizes.total(), 1), 0, 0
    with suppress(PlayfiloError):  # There is nothing to fold, or no room to fold it into.
        cut = choose_cut(shown, budget, tokens)
        estimate = [message_tokens(message) for _, message in shown]
        foldable = round(sum(estimate[: cut.index]) * tokens / (sum(estimate) + run.overhead))
        summary = cut.summary_tokens
    parts = dict(zip(_KINDS, _rounded(sizes[kind] * scale for kind in _KINDS), strict=True))
    return ContextUsage(
        tokens,
        runtime.window,
        {kind: size for kind, size in parts.items() if size},
        foldable,
        max(foldable - summary, 0),
        budget.ceiling if runtime.compaction.enabled else None,
    )


def _growth_of_overhead(run: Run) -> int:
    """Instructions or tools may have changed since the provider last counted, as after a reload."""
    if (reply := last_counted(run.runtime.session.path)) and (made := reply.made_with):
        with suppress(StoreError):
            then = review.blob_contents(run.runtime.services.store, [made.system_prompt, made.tools])
            return run.overhead - sum(map(text_tokens, then)) if then else 0
    return 0


def _overhead(run: Run) -> Counter[str]:
    resources = run.runtime.resources
    sizes = Counter(
        instructions=text_tokens(replace(resources, skills=()).prompt_section()),
        skills=text_tokens(replace(resources, instructions=()).prompt_section()),
    )
    sizes["system prompt"] = max(text_tokens(run.system_prompt) - sizes.total(), 0)
    for spec in run.specs:
        sizes["MCP tools" if spec.name.startswith("mcp__") else "tools"] += text_tokens(dumps(asdict(spec)))
    return sizes


def _kind_of(message: Message, part: Part) -> str:
    match message, part:
        case _, Image():
            return "images"
        case _, Thinking():
            return "reasoning"
        case _, ToolCall():
            return "tool calls"
        case ToolResultMessage(), Text():
            return "tool results"
    return "other" if isinstance(message, UserMessage) else "replies"


def _rounded(numbers: Iterable[float]) -> list[int]:
    """So that their sum stays."""
    return [after - before for before, after in pairwise(map(round, accumulate(numbers, initial=0.0)))]
