"""What the model must hear before its next request. Each is an entry, so the context stays a function of the path."""

from playfilo.agent.runtime import Runtime
from playfilo.history.branch_facts import JOB_ENDED

_MODE = "playfilo-permissions"
_ROLE = "playfilo-task-role"

_READ_ONLY = (
    "[This session is now read-only: you can read, and run commands that write nothing. If the task needs changes, "
    "investigate, answer with a plan, and stop. The user will accept or correct it.]"
)
_WRITABLE = "[This session is no longer read-only.]"
_NO_ROLE = (
    "[This branch is now the main conversation, in the project's own folder. What you were told of your part as a "
    "task, and of a copy of the files, no longer holds. The task's changes are in the project only if adopted.]"
)


def record_news(runtime: Runtime) -> None:
    news = [(JOB_ENDED, text) for text in runtime.environment.jobs.take_news()]
    mode = _READ_ONLY if runtime.permissions.mode == "read-only" else _WRITABLE
    standing = [
        (_MODE, mode, _WRITABLE),
        *((kind, text, None) for kind, text in runtime.standing_notes.items()),
        (_ROLE, runtime.role or _NO_ROLE, _NO_ROLE),
    ]
    for kind, text, goes_without_saying in standing:
        entries = (node.entry for node in reversed(runtime.session.path) if node.entry.get("customType") == kind)
        if next(entries, {}).get("content", goes_without_saying) not in (text, runtime.services.redactor.mask(text)):
            news.append((kind, text))
    for kind, text in news:
        update = runtime.session.begin_update()
        update.append("custom_message", customType=kind, content=text, display=False)
        runtime.session.apply(update)
