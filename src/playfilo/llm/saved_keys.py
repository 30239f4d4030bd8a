"""`auth.json`: the keys that `playfilo login` keeps."""

import json
import os
from pathlib import Path

from playfilo import fs
from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject, loads


def auth_file(config: Config) -> Path:
    return config.home / "auth.json"


def saved_keys(config: Config) -> dict[str, str]:
    """By provider."""
    entries = _read(auth_file(config)).items()
    return {
        name.lower(): key for name, entry in entries if (key := (as_text(as_object(entry).get("key")) or "").strip())
    }


def set_saved_key(config: Config, provider: str, key: str | None) -> None:
    """`None` removes it."""
    file = auth_file(config)
    folder = os.open(fs.private_folder(file.parent), os.O_RDONLY)
    try:
        fs.lock(folder)  # The file itself is replaced, and its lock would go with it.
        entries = {name: entry for name, entry in _read(file).items() if name.lower() != provider}
        entries |= {provider: {"type": "api_key", "key": key}} if key else {}
        with fs.replacing(file, file.with_suffix(".partial")) as stream:
            stream.write(f"{json.dumps(entries, indent=2)}\n".encode())
    finally:
        os.close(folder)


def _read(file: Path) -> JsonObject:
    try:
        if isinstance(entries := loads(file.read_text("utf-8-sig").strip() or "{}"), dict):
            return entries
        problem = "it holds no JSON object"
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text"
    except (OSError, ValueError) as error:
        problem = str(error)
    raise PlayfiloError(f"{file} cannot be read: {problem}. Mend it, or delete it and run `playfilo login` again.")
