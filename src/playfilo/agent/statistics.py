"""What a session has used."""

from dataclasses import dataclass

from playfilo.agent.run import Run
from playfilo.agent.runtime import Runtime
from playfilo.history.totals import Totals, totals
from playfilo.store import graph, sessions
from playfilo.store.base import StoreError


@dataclass(frozen=True)
class Statistics:
    path: Totals
    """From the root to the head, compacted messages included."""
    session: Totals
    """With the branches that were left, since they were paid for too."""
    context_tokens: int
    context_window: int | None


def statistics(runtime: Runtime) -> Statistics:
    session, store = runtime.session, runtime.services.store
    try:
        session.require_store()
        on_path = totals(graph.ancestors(store, session.info.head))
        in_session = totals(record.node for record in sessions.records(store, session.info.id))
    except StoreError:
        on_path = in_session = totals(session.path)
    return Statistics(
        on_path, in_session, Run.of(runtime).context_tokens(), runtime.window if runtime.model_info else None
    )
