"""The user's move of a head, with or without its files. The caller sees to it that no run is under way."""

from playfilo.history.entries import HEAD_MARKER
from playfilo.history.settings import Settings
from playfilo.session.session import Session
from playfilo.store.actions import REWIND
from playfilo.travel.files import FileMove, Files


async def rewind(
    files: Files,
    session: Session,
    settings: Settings,
    target: str | None,
    *,
    restore: bool,
    conversation: bool = True,
    files_of: str | None = None,
) -> FileMove:
    """A `target` of `None` is the empty conversation. The files are those of `files_of`, or else the target's."""
    session.require_store()
    move = await files.prepare(session, files_of or target, restore=restore, by_model=False)
    await files.carry_out(session, move, lambda: move_head(session, settings, target) if conversation else None)
    return move


def move_head(session: Session, settings: Settings, target: str | None) -> None:
    """`settings` are the live model and thinking level, which stay as they are."""
    update = session.begin_update()
    update.go_to(target)
    update.append("custom", customType=HEAD_MARKER)
    update.log(REWIND, session.info.head, trigger="human")
    update.settle(settings)
    session.apply(update, strict=True)
