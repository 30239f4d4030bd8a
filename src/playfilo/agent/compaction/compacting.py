"""Compacting an agent's session."""

import asyncio
from collections.abc import Sequence

from playfilo.agent.compaction.budget import Budget
from playfilo.agent.compaction.clearing import clear_old_results
from playfilo.agent.compaction.folding import fold
from playfilo.agent.compaction.summary import Summariser
from playfilo.agent.events import CompactionEnd, CompactionReason, CompactionStart
from playfilo.agent.hooks import BeforeCompact
from playfilo.agent.request import make_request
from playfilo.agent.retry import with_retries
from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.errors import PlayfiloError
from playfilo.history.context import Shown
from playfilo.history.messages import AssistantMessage, UserMessage
from playfilo.history.nodes import Node
from playfilo.llm.model import ModelError, Request

_SMALLEST_WINDOW = 4096


def _learn_window(runtime: Runtime, overflow: ModelError, sent_tokens: int) -> None:
    if overflow.window or not overflow.too_many_bytes:
        known = overflow.window or max(sent_tokens, _SMALLEST_WINDOW)
        runtime.learned_windows[runtime.model.info.name] = min(known, runtime.window)


async def make_room(run: Run) -> None:
    """Before a request. A summary is the last resort."""
    clear_old_results(run, _budget(run))
    if run.may_compact_early and _budget(run).is_exceeded_by(run.context_tokens()):
        try:
            await compact(run, "threshold")
        except PlayfiloError:  # It was reported. The request may still fit, and an overflow tries again.
            run.may_compact_early = False


async def recover_from_overflow(run: Run, overflow: ModelError, earlier: int) -> None:
    """`earlier` counts the overflows of this same request. Each halves what is kept."""
    _learn_window(run.runtime, overflow, run.context_tokens())
    if earlier or not clear_old_results(run, _budget(run), overflowed=True):
        try:
            await compact(run, "overflow", squeeze=2**earlier)
        except PlayfiloError as failure:
            raise ModelError(f"{overflow} Compaction did not help: {failure}") from failure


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


def _budget(run: Run) -> Budget:
    return Budget(run.runtime.window, run.overhead, run.runtime.compaction)


async def _compact(run: Run, wanted: BeforeCompact, before: int, squeeze: float) -> Node:
    runtime, session = run.runtime, run.runtime.session

    async def complete(request: Request) -> AssistantMessage:
        try:
            return await with_retries(run, lambda: runtime.model.complete(request, lambda delta: None))
        except ModelError as error:
            if error.kind == "overflow":
                _learn_window(runtime, error, runtime.window)
            raise

    async def extend(shown: Sequence[Shown], room: int, last: UserMessage) -> Request:
        return (await make_request(run, shown, room, last))[0]

    model = Summariser(complete, lambda: _budget(run), extend)
    folded = await fold(
        session.path,
        model,
        before,
        wanted.instructions,
        wanted.summary,
        squeeze=squeeze,
        refused=wanted.reason == "overflow",
    )
    update = session.begin_update()
    node = folded.append_to(update, **run.tag(run.overhead + folded.tokens_left))
    session.apply(update)
    if folded.first_kept is None and wanted.reason != "manual":
        runtime.dispatcher.warn("The last message was too large for the window, so the model has only a summary of it.")
    return node
