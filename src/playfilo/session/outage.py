"""A failing store, as a session that goes on without it sees it."""

from collections.abc import Callable

from playfilo.errors import PlayfiloError
from playfilo.session.services import SessionServices
from playfilo.store.base import StoreError


class Outage:
    def __init__(self, services: SessionServices, what_goes_on: str = "The conversation") -> None:
        self.cause: PlayfiloError | None = None
        self._services = services
        self._what_goes_on = what_goes_on

    def __bool__(self) -> bool:
        return self.cause is not None

    def note(self, cause: PlayfiloError) -> None:
        """The user hears of it once, however long it lasts."""
        if not self:
            later = (
                "the store will catch up when it works again" if isinstance(cause, StoreError) else "is not recorded"
            )
            self._services.warn(f"{cause} {self._what_goes_on} goes on, and {later}.")
        self.cause = cause

    def end(self) -> None:
        self.cause = None

    def require_store(self, catch_up: Callable[[], None]) -> None:
        """For what cannot be done without the store, such as a jump: wait for its lock, and raise if it still fails."""
        self._services.store.wait_again()
        catch_up()
        if self.cause:
            raise self.cause
