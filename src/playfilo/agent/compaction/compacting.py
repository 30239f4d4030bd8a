"""Compacting an agent's session."""

import asyncio

from playfilo.agent.compaction.budget import Budget
from playfilo.agent.compaction.folding import fold
from playfilo.agent.compaction.summary import Summariser
from playfilo.agent.events import CompactionEnd, CompactionReason, CompactionStart
from playfilo.agent.hooks import BeforeCompact
from playfilo.agent.retry import with_retries
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.errors import PlayfiloError
from playfilo.history.context import context
from playfilo.history.messages import AssistantMessage
from playfilo.history.nodes import Node
from playfilo.llm.model import ModelError, Request

_SMALLEST_WINDOW = 4096


def learn_window(runtime: Runtime, overflow: ModelError, sent_tokens: int) -> None:
    if overflow.window or not overflow.too_many_bytes:
        known = overflow.window or max(sent_tokens, _SMALLEST_WINDOW)
        runtime.learned_windows[runtime.model.info.name] = min(known, runtime.window)


async def compact_if_nearly_full(run: Run) -> None:
    if run.may_compact_early and budget_of(run).is_exceeded_by(run.context_tokens()):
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


def budget_of(run: Run) -> Budget:
    return Budget(run.runtime.window, run.overhead, run.runtime.compaction)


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

    model = Summariser(complete, lambda: budget_of(run))
    folded = await fold(context(session.path), model, before, wanted.instructions, wanted.summary, squeeze=squeeze)
    update = session.begin_update()
    node = folded.append_to(update)
    session.apply(update)
    if folded.first_kept is None and wanted.reason != "manual":
        runtime.dispatcher.warn("The last message was too large for the window, so the model has only a summary of it.")
    return node
