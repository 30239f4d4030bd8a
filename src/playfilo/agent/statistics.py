"""What a session has used."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.history.messages import AssistantMessage, Usage, total_usage
from playfilo.history.nodes import Node
from playfilo.history.totals import Totals, totals, usage_of
from playfilo.store import graph, sessions
from playfilo.store.base import Store, StoreError
from playfilo.store.sessions import SessionInfo
from playfilo.store.tasks import tasks_of

_Spending = tuple[str, Usage | None]
"""A model's name, and what one node used of it."""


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


def statistics(runtime: Runtime) -> Statistics:
    session, store = runtime.session, runtime.services.store
    try:
        session.require_store()
        on_path = totals(graph.ancestors(store, session.info.head))
        in_session, spent = _of_session(store, session.info)
    except StoreError:
        on_path = in_session = totals(session.path)
        spent = _by_model(map(_spending, session.path))
    window = runtime.window if runtime.model_info else None
    return Statistics(on_path, in_session, Run.of(runtime).context_tokens(), window, spent)


def _of_session(store: Store, info: SessionInfo) -> tuple[Totals, dict[str, Usage]]:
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
    return replace(in_session, usage=total_usage(usages)), _by_model(spending)


def _spending(node: Node) -> _Spending:
    reply = node.message
    if isinstance(reply, AssistantMessage) and reply.provider and reply.model:
        return f"{reply.provider}/{reply.model}", usage_of(node)
    return node.settings.model_name or "unknown", usage_of(node)


def _by_model(spending: Iterable[_Spending]) -> dict[str, Usage]:
    usages = defaultdict(list)
    for model, usage in spending:
        usages[model].append(usage)
    return {model: total for model, each in usages.items() if (total := total_usage(each))}
