"""What a session has used."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.history.messages import AssistantMessage, Usage, total_usage
from playfilo.history.nodes import Node
from playfilo.history.totals import Totals, totals, usage_of
from playfilo.store import graph, sessions
from playfilo.store.base import Store, StoreError
from playfilo.store.sessions import SessionInfo
from playfilo.store.tasks import tasks_of


class _Spending(NamedTuple):
    """What one node used."""

    model: str
    usage: Usage | None
    is_unpriced: bool = False
    is_stopped: bool = False


@dataclass(frozen=True)
class Statistics:
    path: Totals
    """From the root to the head, compacted messages included."""
    session: Totals
    """With the branches that were left, since they were paid for too. Its `usage` has that of its tasks."""
    context_tokens: int
    context_window: int | None
    spent: Mapping[str, Usage] = field(default_factory=dict)
    """By model: what this session and its tasks used themselves. `session` also counts what a fork inherited."""
    unpriced_replies: int = 0
    """Of its own and its tasks', those whose cost is unknown."""
    stopped_replies: int = 0
    """Likewise, those stopped before the provider had said what they used. It may bill them all the same."""


def statistics(runtime: Runtime) -> Statistics:
    session, store = runtime.session, runtime.services.store
    try:
        session.require_store()
        on_path = totals(graph.ancestors(store, session.info.head))
        in_session, own = _of_session(store, session.info)
    except StoreError:
        on_path = in_session = totals(session.path)
        own = [_spending(node) for node in session.path]
    window = runtime.window if runtime.model_info else None
    unpriced, stopped = sum(each.is_unpriced for each in own), sum(each.is_stopped for each in own)
    return Statistics(on_path, in_session, Run.of(runtime).context_tokens(), window, _by_model(own), unpriced, stopped)


def _of_session(store: Store, info: SessionInfo) -> tuple[Totals, list[_Spending]]:
    held: set[str] = set()
    spending: list[_Spending] = []

    def nodes() -> Iterator[Node]:
        for record in sessions.records(store, info.id):
            held.add(record.node.id)
            if not record.copied:
                spending.append(_spending(record.node))
            yield record.node

    in_session = totals(nodes())
    usages = [in_session.usage]
    for record in (record for task in tasks_of(store, info) for record in sessions.records(store, task.id)):
        if not record.copied:
            spending.append(_spending(record.node))
            if record.node.id not in held:  # The session makes a task's nodes its own by going there.
                usages.append(usage_of(record.node))
    return replace(in_session, usage=total_usage(usages)), spending


def _spending(node: Node) -> _Spending:
    reply, usage, model = node.message, usage_of(node), node.settings.model_name or "unknown"
    if not isinstance(reply, AssistantMessage):
        return _Spending(model, usage)
    return _Spending(
        f"{reply.provider}/{reply.model}" if reply.provider and reply.model else model,
        usage,
        is_unpriced=not (reply.failed or (usage and usage.cost)),
        is_stopped=reply.stop_reason == "aborted" and not usage,
    )


def _by_model(spending: Iterable[_Spending]) -> dict[str, Usage]:
    usages = defaultdict(list)
    for each in spending:
        usages[each.model].append(each.usage)
    return {model: total for model, each in usages.items() if (total := total_usage(each))}
