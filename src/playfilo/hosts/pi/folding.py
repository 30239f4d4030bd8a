"""Compacting after a jump. Pi's own compaction would summarise the branch that was left."""

from collections.abc import Sequence
from dataclasses import replace

from playfilo.agent.compaction.budget import Budget
from playfilo.agent.compaction.folding import Fold, fold
from playfilo.agent.compaction.summary import Summariser
from playfilo.agent.runtime import CompactionSettings
from playfilo.config import Config
from playfilo.history.context import context
from playfilo.history.entries import as_object, read_message
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import AssistantMessage
from playfilo.history.nodes import Node
from playfilo.history.tokens import BYTES_PER_TOKEN, context_tokens
from playfilo.hosts.pi.link import Link
from playfilo.llm.model import UNKNOWN_WINDOW, Request


def summariser(link: Link, config: Config, model: JsonObject) -> Summariser:
    """Pi's model."""

    async def complete(request: Request) -> AssistantMessage:
        text = request.messages[0].text
        reply = read_message(link.ask("complete", system=request.system_prompt, text=text, maxTokens=request.room))
        assert isinstance(reply, AssistantMessage)
        return reply

    return Summariser(complete, lambda: budget_of(config, model))


def budget_of(config: Config, model: JsonObject) -> Budget:
    """With Pi's compaction settings where its event has them."""
    settings = config.section("compaction", CompactionSettings)
    if theirs := as_object(model.get("settings")):
        settings = replace(settings, enabled=True, reserve_tokens=theirs["reserveTokens"])
        settings = replace(settings, keep_recent_tokens=theirs["keepRecentTokens"])
    return Budget(model.get("window") or UNKNOWN_WINDOW, model["promptLength"] // BYTES_PER_TOKEN, settings)


async def fold_past(
    path: Sequence[Node], arrival: str, model: Summariser, instructions: str, *, overflow: bool
) -> Fold:
    """Folds at least up to the jump's `arrival`, since Pi can keep only entries that it wrote after the jump."""
    shown = context(path)
    ids = [node.id for node in path]
    keepable = set(ids[ids.index(arrival) + 1 :])
    budget = model.budget()
    tokens = max(context_tokens(path, budget.overhead), budget.window * overflow)
    return await fold(path, model, tokens, instructions, at_least=sum(node.id not in keepable for node, _ in shown))
