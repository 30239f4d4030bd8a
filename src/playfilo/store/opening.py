"""Choosing a store."""

from dataclasses import replace
from pathlib import Path

from playfilo.config import Config
from playfilo.errors import PlayfiloError, UsageError
from playfilo.store.base import Store, StoreSettings
from playfilo.store.index import catch_up
from playfilo.store.sqlite import SqliteStore

_COMMAND_LOCK_WAIT = 30


def chosen_url(config: Config, url: str | None) -> str | None:
    return url or config.environ.get("PLAYFILO_STORE") or config.section("store", StoreSettings).url


def store_for(config: Config, url: str | None = None, *, patient: bool = False) -> Store:
    """The store that the argument, the environment or the settings name. Touches nothing yet."""
    settings = config.section("store", StoreSettings)
    if patient:
        settings = replace(settings, lock_wait=max(settings.lock_wait, _COMMAND_LOCK_WAIT))
    url = chosen_url(config, url) or str(config.home / "playfilo.db")
    scheme, separator, path = url.partition("://")
    if separator and scheme.lower() != "sqlite":
        raise UsageError(f"A store is a file or a postgresql:// URL, not {scheme}://.")
    return SqliteStore(Path(path or url).expanduser().absolute(), settings)


def memory_store() -> Store:
    return SqliteStore(None, StoreSettings())


def open_store(config: Config, url: str | None = None, *, create: bool = False) -> Store:
    """A working store for a command. Without `create`, a default store that is not there yet reads as empty."""
    store = store_for(config, url, patient=True)
    if not create and isinstance(store, SqliteStore) and store.file and not store.file.exists():
        if url:
            raise PlayfiloError(f"There is no store at {store.location}. Check the path.")
        return memory_store()
    catch_up(store)
    return store
