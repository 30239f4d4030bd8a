"""From a context to the entry that folds its older part into a summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from playfilo.agent.compaction.budget import choose_cut
from playfilo.agent.compaction.summary import Summariser, Task, summarise
from playfilo.history.context import context
from playfilo.history.entries import usage_json
from playfilo.history.folding import ledger
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node
from playfilo.history.plan import plan_field, plan_on
from playfilo.history.tokens import BYTES_PER_TOKEN, message_tokens, text_tokens
from playfilo.session.update import SessionUpdate


@dataclass(frozen=True)
class Fold:
    first_kept: Node | None
    fields: JsonObject
    """The rest of the compaction entry."""
    tokens_left: int
    """An estimate, without the system prompt and the tools."""

    def append_to(self, update: SessionUpdate, **more: Any) -> Node:
        return update.append("compaction", {"firstKeptEntryId": self.first_kept}, **self.fields, **more)


async def fold(
    path: Sequence[Node],
    model: Summariser,
    before: int,
    instructions: str = "",
    summary: str | None = None,
    *,
    squeeze: float = 1,
    at_least: int = 0,
    refused: bool = False,
) -> Fold:
    """`before` is the context's size in tokens. With a `summary`, the model is not asked for one.

    `refused` says that the server has just found it too large, whatever our count says.
    """
    shown, plan = context(path), plan_on(path)
    cut = choose_cut(shown, model.budget(), before, squeeze=squeeze, at_least=at_least)
    record, usage = ledger(shown, cut.index, cut.record_tokens * BYTES_PER_TOKEN, plan), None
    if summary is None:
        task = Task(instructions, cut.summary_tokens, cut.squeeze)
        summary, usage = await summarise(model, shown, cut.index, model.budget().window if refused else before, task)
    fields = {"summary": f"{summary}{record.text}", "tokensBefore": before, "details": record.details}
    fields |= plan_field(plan) if plan else {}
    first_kept = shown[cut.index].node if cut.index < len(shown) else None
    tokens_left = text_tokens(summary + record.text) + sum(message_tokens(kept) for _, kept in shown[cut.index :])
    return Fold(first_kept, fields | ({"usage": usage_json(usage)} if usage else {}), tokens_left)
