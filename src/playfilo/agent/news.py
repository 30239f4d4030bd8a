"""What the model must hear before its next request. Each is an entry, so the context stays a function of the path."""

from playfilo.agent.runtime import Runtime
from playfilo.history.branch_facts import JOB_ENDED

_MODE = "playfilo-permissions"

_READ_ONLY = (
    "[This session is now read-only: you can read, and run commands that write nothing. If the task needs changes, "
    "investigate, answer with a plan, and stop. The user will accept or correct it.]"
)
_WRITABLE = "[This session is no longer read-only.]"


def record_news(runtime: Runtime) -> None:
    news = [(JOB_ENDED, text) for text in runtime.environment.jobs.take_news()]
    said = (
        node.entry.get("content") for node in reversed(runtime.session.path) if node.entry.get("customType") == _MODE
    )
    if (now := _READ_ONLY if runtime.permissions.mode == "read-only" else _WRITABLE) != next(said, _WRITABLE):
        news.append((_MODE, now))
    for kind, text in runtime.standing_notes.items():
        entries = (node.entry for node in reversed(runtime.session.path) if node.entry.get("customType") == kind)
        if next(entries, {}).get("content") != runtime.services.redactor.mask(text):
            news.append((kind, text))
    for kind, text in news:
        update = runtime.session.begin_update()
        update.append("custom_message", customType=kind, content=text, display=False)
        runtime.session.apply(update)
