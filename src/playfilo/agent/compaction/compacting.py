"""Folding the older part of a context into a summary. Nothing is deleted: it is one more entry on the path."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from playfilo.agent.events import CompactionEnd, CompactionReason, CompactionStart
from playfilo.agent.hooks import BeforeCompact
from playfilo.agent.retry import with_retries
from playfilo.agent.run import Run
from playfilo.agent.runtime import CompactionSettings, Runtime
from playfilo.agent.summary import Summariser, Task, summarise
from playfilo.errors import PlayfiloError
from playfilo.history.context import Shown, context
from playfilo.history.entries import usage_json
from playfilo.history.folding import first_kept, ledger
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import (
    AssistantMessage,
)
from playfilo.history.nodes import Node
from playfilo.history.tokens import BYTES_PER_TOKEN, message_tokens
from playfilo.llm.model import ModelError, Request
from playfilo.session.update import SessionUpdate

_MAX_SUMMARY_TOKENS = 6000
_MAX_LEDGER_TOKENS = 6000
_SMALLEST_WINDOW = 4096
_MAX_MISCOUNT = 3


@dataclass(frozen=True)
class Fold:
    first_kept: Node | None
    fields: JsonObject
    """The rest of the compaction entry."""

    def append_to(self, update: SessionUpdate) -> Node:
        return update.append("compaction", {"firstKeptEntryId": self.first_kept}, **self.fields)


def learn_window(runtime: Runtime, overflow: ModelError, sent_tokens: int) -> None:
    if overflow.window or not overflow.too_many_bytes:
        known = overflow.window or max(sent_tokens, _SMALLEST_WINDOW)
        runtime.learned_windows[runtime.model.info.name] = min(known, runtime.window)


async def compact_if_nearly_full(run: Run) -> None:
    runtime = run.runtime
    limit = ceiling(runtime.window, runtime.compaction)
    if runtime.compaction.enabled and run.may_compact_early and run.overhead < limit < run.context_tokens():
        try:
            await compact(run, "threshold")
        except PlayfiloError:  # It was reported. The request may still fit, and an overflow tries again.
            run.may_compact_early = False


async def compact(run: Run, reason: CompactionReason, instructions: str = "", *, squeeze: float = 1) -> Node:
    """With a `squeeze` over 1, less is kept. A failure leaves the session as it was."""
    runtime, emit = run.runtime, run.runtime.dispatcher.emit
    emit(CompactionStart(reason))
    before = run.context_tokens()
    try:
        node = await _compact(run, await runtime.dispatcher.hook(BeforeCompact(reason, instructions)), before, squeeze)
    except (PlayfiloError, asyncio.CancelledError) as error:
        emit(CompactionEnd(reason, error=str(error) or None))
        raise
    emit(CompactionEnd(reason, node, before, run.context_tokens()))
    return node


def ceiling(window: int, settings: CompactionSettings) -> int:
    return window - min(settings.reserve_tokens, window // 4)


async def _compact(run: Run, wanted: BeforeCompact, before: int, squeeze: float) -> Node:
    runtime, session = run.runtime, run.runtime.session

    async def complete(request: Request) -> AssistantMessage:
        try:
            reply = await with_retries(runtime, lambda: runtime.model.complete(request, lambda delta: None))
        except ModelError as error:
            if error.kind == "overflow":
                learn_window(runtime, error, runtime.window)
            raise
        run.charge(reply.usage)
        return reply

    model = Summariser(complete, lambda: runtime.window, runtime.compaction, run.overhead)
    folded = await fold(context(session.path), model, before, wanted.instructions, wanted.summary, squeeze=squeeze)
    update = session.begin_update()
    node = folded.append_to(update)
    session.apply(update)
    if folded.first_kept is None and wanted.reason != "manual":
        runtime.dispatcher.warn("The last message was too large for the window, so the model has only a summary of it.")
    return node


async def fold(
    shown: Sequence[Shown],
    model: Summariser,
    before: int,
    instructions: str = "",
    summary: str | None = None,
    *,
    squeeze: float = 1,
    at_least: int = 0,
) -> Fold:
    """`before` is the context's size in tokens. The first `at_least` messages are folded whatever their size."""
    if not any(node.kind != "compaction" for node, _ in shown):
        raise PlayfiloError("There is nothing to compact.")
    if (room := ceiling(model.window(), model.settings) - model.overhead) <= 0:
        raise PlayfiloError("The system prompt and tools alone fill this model's window. Use fewer, or another model.")
    # Budgets are in our estimate of tokens, which the provider's count may have shown to be too low.
    estimate = sum(message_tokens(message) for _, message in shown)
    squeeze *= min(max(before / (estimate + model.overhead), 1), _MAX_MISCOUNT)
    room = int(room / squeeze)
    keep = min(model.settings.keep_recent_tokens, room * 3 // 10, estimate // 2)
    cut = max(first_kept(shown, keep, room * 4 // 5), at_least)
    share = min(room // 5, (room - sum(message_tokens(message) for _, message in shown[cut:])) // 3)
    record = ledger(shown, cut, min(_MAX_LEDGER_TOKENS, share) * BYTES_PER_TOKEN)
    usage = None
    if summary is None:
        task = Task(instructions, min(_MAX_SUMMARY_TOKENS, max(share, 100)), squeeze)
        summary, usage = await summarise(model, shown[:cut], task)
    fields = {"summary": f"{summary}{record.text}", "tokensBefore": before, "details": record.details}
    return Fold(shown[cut].node if cut < len(shown) else None, fields | ({"usage": usage_json(usage)} if usage else {}))
