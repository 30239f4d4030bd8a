"""Only one process at a time has a session open."""

from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path

from playfilo.fs import lock, private_folder, private_opener
from playfilo.store.base import Store, StoreError


def lock_session(home: Path, store: Store, session_id: str) -> ExitStack | None:
    """`None` if another process has the session open. The system lets go of the lock when a process dies."""
    with ExitStack() as locks:
        try:
            file = private_folder(home / "locks") / lock_name(session_id)
            if not lock(locks.enter_context(open(file, "ab", opener=private_opener)), wait=0):
                return None
        except OSError:  # A home that cannot be written is no reason to stop; a lost race diverges.
            pass
        with suppress(StoreError):
            if not locks.enter_context(store.session_lock(session_id)):
                return None
        return locks.pop_all()


def lock_name(session_id: str) -> str:
    """Ids come from files, so they are no safe file names as they are."""
    return sha256(session_id.encode()).hexdigest()[:32]
