"""Clearing old tool results from an agent's context. It needs no model, and loses nothing."""

from playfilo.agent.compaction.budget import Budget, choose_clearing
from playfilo.agent.events import ResultsCleared
from playfilo.agent.run import Run
from playfilo.history.context import context


def clear_old_results(run: Run, budget: Budget, *, overflowed: bool = False) -> bool:
    """Whether any were cleared."""
    session, before = run.runtime.session, run.context_tokens()
    tokens = max(before, budget.window) if overflowed else before
    if not (run.can_recall and (chosen := choose_clearing(context(session.path), budget, tokens))):
        return False
    update, after = session.begin_update(), max(before - sum(clearing.freed for clearing in chosen), 0)
    for clearing in chosen:
        replacement = {"content": [{"type": "text", "text": clearing.line}]}
        tag = run.tag(after) if clearing is chosen[-1] else {}
        update.append("context_edit", {"targetId": clearing.node}, replacement=replacement, **tag)
    session.apply(update)
    run.runtime.dispatcher.emit(ResultsCleared(len(chosen), before, after))
    return True
