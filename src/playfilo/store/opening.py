"""Choosing a store."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from playfilo.config import Config
from playfilo.errors import PlayfiloError, UsageError
from playfilo.fs import user_path
from playfilo.store.base import Store, StoreSettings
from playfilo.store.index import catch_up
from playfilo.store.read_only import ReadOnly, ReadOnlyStore, is_writable
from playfilo.store.session_files import DEFAULT_STORE, SessionFiles
from playfilo.store.sqlite import SqliteStore

_COMMAND_LOCK_WAIT = 30


def chosen_url(config: Config, url: str | None) -> str | None:
    return url or config.environ.get("PLAYFILO_STORE") or config.section("store", StoreSettings).url


def store_for(config: Config, url: str | None = None, *, patient: bool = False) -> Store:
    """The store that the argument, the environment or the settings name. Touches nothing yet."""
    settings = config.section("store", StoreSettings)
    if patient:
        settings = replace(settings, lock_wait=max(settings.lock_wait, _COMMAND_LOCK_WAIT))
    default = str(config.home / DEFAULT_STORE)
    store = _store_at(config, chosen_url(config, url) or default, settings)
    usual = [default]
    for other in filter(None, (settings.url, config.environ.get("PLAYFILO_STORE"))):
        with suppress(PlayfiloError):  # It is not the one that was asked for.
            usual.append(_store_at(config, other, settings).location)
    store.files = SessionFiles(config.home, store.location, usual)
    return store


def _store_at(config: Config, url: str, settings: StoreSettings) -> Store:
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


def open_store(
    config: Config, url: str | None = None, *, create: bool = False, access: Literal["read", "write"] | None = None
) -> Store:
    """A working store for a command. Without `create`, a default store that is not there yet reads as empty.

    One that cannot be written is opened for reading, unless `create` or `access` asks to write.
    With `access="read"` a SQLite file is left as it is, even if its format is an older one.
    """
    store = store_for(config, url, patient=True)
    if isinstance(store, SqliteStore) and (file := store.file):
        if not file.exists():
            if not create and url:
                raise PlayfiloError(f"There is no store at {store.location}. Check the path.")
            if not create:
                return memory_store()
        elif access == "read" or not is_writable(file):
            if create or access == "write":
                raise ReadOnly(store.location)
            files, store = store.files, ReadOnlyStore(file, store.settings)
            store.files = files
    catch_up(store)
    return store
