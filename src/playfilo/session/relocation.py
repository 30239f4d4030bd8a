"""Telling the model that its conversation goes on in another folder, where the paths that it has seen are wrong."""

from contextlib import suppress

from playfilo.history.entries import as_object, as_text
from playfilo.session.session import Session
from playfilo.store import sessions
from playfilo.store.base import StoreError

NEW_FOLDER = "playfilo-new-folder"
"""The entry's `customType`. Its `details` have the `cwd`."""


def tell_new_folder(session: Session) -> None:
    """Before a prompt. Adds an entry to the path, unless the context knows this folder."""
    here = session.services.redactor.mask(str(session.services.cwd))
    if (before := _folder_in_context(session)) and session.services.redactor.mask(before) != here:
        text = (
            f"[The working folder is now {here}. It was {before} earlier in this conversation, "
            "so do not use absolute paths from then.]"
        )
        update = session.begin_update()
        update.append("custom_message", customType=NEW_FOLDER, content=text, display=False, details={"cwd": here})
        session.apply(update)


def _folder_in_context(session: Session) -> str | None:
    """The one that the model was last told of, or else that of the session in which the context begins."""
    for node in reversed(session.path):
        if node.entry.get("customType") == NEW_FOLDER:
            return as_text(as_object(node.entry.get("details")).get("cwd"))
    if not (first := next((node for node in session.path if node.message), None)):
        return None
    with suppress(StoreError):
        return next(iter(sessions.holding(session.services.store, first.id)), session.info).cwd
    return session.info.cwd
