"""What a session has used."""

from dataclasses import dataclass, replace

from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.history.messages import Usage, total_usage
from playfilo.history.totals import Totals, totals, usage_of
from playfilo.store import graph, sessions
from playfilo.store.base import Store, StoreError
from playfilo.store.sessions import SessionInfo
from playfilo.store.tasks import tasks_of


@dataclass(frozen=True)
class Statistics:
    path: Totals
    """From the root to the head, compacted messages included."""
    session: Totals
    """With the branches that were left, since they were paid for too. Its `usage` has that of its tasks."""
    context_tokens: int
    context_window: int | None


def usage_of_tasks(store: Store, parent: SessionInfo) -> Usage | None:
    """Without the nodes that the parent has since made its own, by going there."""
    if not (tasks := tasks_of(store, parent)):
        return None
    own = set(sessions.node_ids(store, parent.id).values())
    records = (record for task in tasks for record in sessions.records(store, task.id))
    return total_usage(usage_of(record.node) for record in records if not (record.copied or record.node.id in own))


def statistics(runtime: Runtime) -> Statistics:
    session, store = runtime.session, runtime.services.store
    try:
        session.require_store()
        on_path = totals(graph.ancestors(store, session.info.head))
        in_session = totals(record.node for record in sessions.records(store, session.info.id))
        in_session = replace(in_session, usage=total_usage([in_session.usage, usage_of_tasks(store, session.info)]))
    except StoreError:
        on_path = in_session = totals(session.path)
    return Statistics(
        on_path, in_session, Run.of(runtime).context_tokens(), runtime.window if runtime.model_info else None
    )
