"""Briefing an agent's session."""

from playfilo.agent.run import Run
from playfilo.history.briefing import BRIEFING
from playfilo.history.nodes import Node
from playfilo.memory.briefing import briefing_due, briefing_text
from playfilo.memory.view import View


async def brief(run: Run) -> None:
    """Before a prompt."""
    session, services = run.runtime.session, run.runtime.services
    if not run.runtime.briefing.enabled:
        return
    if data := await briefing_due(session.path, services.cwd, services.config.environ, _view(run)):
        update = session.begin_update()
        update.append("custom", customType=BRIEFING, data=data)
        session.apply(update)


def text_for(run: Run, briefing: Node) -> str:
    if briefing.id not in run.briefings:
        run.briefings[briefing.id] = briefing_text(briefing, _view(run))
    return run.briefings[briefing.id]


def _view(run: Run) -> View | None:
    """Other sessions are named only to a model that could read them."""
    return run.runtime.view(for_model=True) if run.can_recall and run.runtime.briefing.sessions else None
