"""`auth.json`: the keys that `playfilo login` keeps, and the tokens of `/mcp login`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playfilo import fs
from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject, loads
from playfilo.text import strict_json


def auth_file(config: Config) -> Path:
    return config.home / "auth.json"


def saved_keys(config: Config) -> dict[str, str]:
    """By provider."""
    entries = _read(auth_file(config)).items()
    return {
        name.lower(): key for name, entry in entries if (key := (as_text(as_object(entry).get("key")) or "").strip())
    }


def saved_secrets(config: Config) -> list[str]:
    """The keys, and what other entries list under `secrets`, such as the tokens for an MCP server."""
    listed = (secret for entry in saved_entries(config).values() for secret in as_list(as_object(entry).get("secrets")))
    return [*saved_keys(config).values(), *filter(None, map(as_text, listed))]


def set_saved_key(config: Config, provider: str, key: str | None) -> None:
    """`None` removes it."""
    with changing_entries(config) as entries:
        for name in [name for name in entries if name.lower() == provider]:
            del entries[name]
        entries |= {provider: {"type": "api_key", "key": key}} if key else {}


def saved_entries(config: Config) -> JsonObject:
    return _read(auth_file(config))


@contextmanager
def changing_entries(config: Config) -> Iterator[JsonObject]:
    """They are saved as the block leaves them, and no other process changes them meanwhile."""
    file = auth_file(config)
    folder = os.open(fs.private_folder(file.parent), os.O_RDONLY)
    try:
        fs.lock(folder)  # The file itself is replaced, and its lock would go with it.
        yield (entries := _read(file))
        with fs.replacing(file, file.with_suffix(".partial")) as stream:
            stream.write(f"{json.dumps(entries, indent=2)}\n".encode())
    finally:
        os.close(folder)


def _read(file: Path) -> JsonObject:
    try:
        if isinstance(entries := loads(strict_json(file.read_text("utf-8-sig")).strip() or "{}"), dict):
            return entries
        problem = "it holds no JSON object"
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text"
    except (OSError, ValueError) as error:
        problem = str(error)
    raise PlayfiloError(f"{file} cannot be read: {problem}. Mend it, or delete it and run `playfilo login` again.")
