"""Choosing a store."""

import re
from dataclasses import replace

from playfilo.config import Config
from playfilo.errors import PlayfiloError, UsageError
from playfilo.fs import user_path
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
    if separator and scheme.lower() in ("postgresql", "postgres"):
        store = _postgres_store(url, settings)
        store.redactor.keys.update(filter(None, [config.environ.get("PGPASSWORD")]))
        return store
    # Half a URL is no file's name, and may hold a password, so it is not shown either.
    if (separator and scheme.lower() != "sqlite") or re.search(r"password=|:.*@", url):
        raise UsageError("A store is a SQLite file, or a URL such as postgresql://USER@HOST/DATABASE.")
    return SqliteStore(user_path(path or url).absolute(), settings)


def _postgres_store(url: str, settings: StoreSettings) -> Store:
    try:
        from playfilo.store.postgres import PostgresStore
    except ImportError:
        raise PlayfiloError(
            "PostgreSQL needs the extra `postgres`: pip install '.[postgres]' in Playfilo's folder."
        ) from None
    return PostgresStore(url, settings)


def memory_store() -> Store:
    return SqliteStore(None, StoreSettings())


def open_store(config: Config, url: str | None = None, *, create: bool = False) -> Store:
    """A working store for a command. Without `create`, a default store that is not there yet reads as empty."""
    store = store_for(config, url, patient=True)
    if not create and isinstance(store, SqliteStore) and store.file and not store.file.exists():
        if url:
            raise PlayfiloError(f"There is no store at {store.location}. Check the path.")
        return memory_store()
    store.query("SELECT 1")  # So that a store which does not work says so here.
    catch_up(store)
    return store
