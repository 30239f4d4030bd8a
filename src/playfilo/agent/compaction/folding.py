"""From a context to the entry that folds its older part into a summary."""

from collections.abc import Sequence
from dataclasses import dataclass

from playfilo.agent.compaction.budget import choose_cut
from playfilo.agent.compaction.summary import Summariser, Task, summarise
from playfilo.history.context import Shown
from playfilo.history.entries import usage_json
from playfilo.history.folding import ledger
from playfilo.history.jsontext import JsonObject
from playfilo.history.nodes import Node
from playfilo.history.tokens import BYTES_PER_TOKEN
from playfilo.session.update import SessionUpdate


@dataclass(frozen=True)
class Fold:
    first_kept: Node | None
    fields: JsonObject
    """The rest of the compaction entry."""

    def append_to(self, update: SessionUpdate) -> Node:
        return update.append("compaction", {"firstKeptEntryId": self.first_kept}, **self.fields)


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
    """`before` is the context's size in tokens. With a `summary`, the model is not asked for one."""
    cut = choose_cut(shown, model.budget(), before, squeeze=squeeze, at_least=at_least)
    record, usage = ledger(shown, cut.index, cut.record_tokens * BYTES_PER_TOKEN), None
    if summary is None:
        summary, usage = await summarise(model, shown[: cut.index], Task(instructions, cut.summary_tokens, cut.squeeze))
    fields = {"summary": f"{summary}{record.text}", "tokensBefore": before, "details": record.details}
    first_kept = shown[cut.index].node if cut.index < len(shown) else None
    return Fold(first_kept, fields | ({"usage": usage_json(usage)} if usage else {}))
