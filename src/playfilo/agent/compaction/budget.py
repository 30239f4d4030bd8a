"""When to compact, and what. Pure, so that our loop and the Pi bridge decide alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from playfilo.agent.runtime import CompactionSettings
from playfilo.errors import PlayfiloError
from playfilo.history.clearing import Clearing, clearable
from playfilo.history.context import Shown
from playfilo.history.folding import first_kept
from playfilo.history.tokens import message_tokens

_MAX_SUMMARY_TOKENS = 6000
_MAX_RECORD_TOKENS = 6000
_MAX_MISCOUNT = 3
_LEAST_SHARE_FREED = 0.15
_LEAST_ROOM_GAINED = 0.1


@dataclass(frozen=True)
class Budget:
    """All in tokens."""

    window: int
    overhead: int
    """The system prompt and the tools."""
    settings: CompactionSettings

    @property
    def ceiling(self) -> int:
        return self.window - min(self.settings.reserve_tokens, self.window // 4)

    def is_exceeded_by(self, tokens: int) -> bool:
        return self.settings.enabled and self.overhead < self.ceiling < tokens


@dataclass(frozen=True)
class Cut:
    index: int
    """Of the first message that is kept."""
    summary_tokens: int
    record_tokens: int
    squeeze: float
    """How many real tokens one of our estimate is taken for."""


def choose_cut(shown: Sequence[Shown], budget: Budget, tokens: int, *, squeeze: float = 1, at_least: int = 0) -> Cut:
    """`tokens` is the context's size. The first `at_least` messages are folded whatever their size."""
    if not any(node.kind != "compaction" for node, _ in shown):
        raise PlayfiloError("There is nothing to compact.")
    if (room := budget.ceiling - budget.overhead) <= 0:
        raise PlayfiloError("The system prompt and tools alone fill this model's window. Use fewer, or another model.")
    # Budgets are in our estimate of tokens, which the provider's count may have shown to be too low.
    estimate = sum(message_tokens(message) for _, message in shown)
    squeeze *= min(max(tokens / (estimate + budget.overhead), 1), _MAX_MISCOUNT)
    room = int(room / squeeze)
    keep = min(budget.settings.keep_recent_tokens, room * 3 // 10, estimate // 2)
    index = max(first_kept(shown, keep, room * 4 // 5), at_least)
    share = min(room // 5, (room - sum(message_tokens(message) for _, message in shown[index:])) // 3)
    return Cut(index, min(_MAX_SUMMARY_TOKENS, max(share, 100)), min(_MAX_RECORD_TOKENS, share), squeeze)


def choose_clearing(shown: Sequence[Shown], budget: Budget, tokens: int) -> list[Clearing]:
    """Each clearing has the rest of the context read anew at full price, so it waits until it frees much."""
    settings, room = budget.settings, budget.ceiling - budget.overhead
    if not (settings.enabled and settings.clear_results):
        return []
    found = clearable(shown, settings.keep_replies, room // 3)
    freed = sum(clearing.freed for clearing in found)
    pays = freed >= max(min(settings.clear_step_tokens, room // 2), tokens * _LEAST_SHARE_FREED)
    spares_a_summary = budget.is_exceeded_by(tokens) and tokens - freed <= budget.ceiling - room * _LEAST_ROOM_GAINED
    return found if pays or spares_a_summary else []
