"""The API keys that Pi can use, which must no more reach the store than our own."""

import re
from collections.abc import Iterator
from pathlib import Path

from playfilo.config import Config
from playfilo.history.entries import as_object
from playfilo.history.jsontext import JsonObject, loads
from playfilo.hosts.pi.extension import agent_folder
from playfilo.llm.connect import known_keys

_KEY_VARIABLE = re.compile(r".*_(API_KEY|OAUTH_TOKEN)")
_INDIRECT = re.compile(r"!.*|\$?\{?(?P<variable>[A-Z_][A-Z0-9_]*)\}?", re.DOTALL)
"""A command to run, or the name of an environment variable."""


def keys_in_reach(config: Config) -> Iterator[str]:
    yield from known_keys(config)
    yield from (value.strip() for name, value in config.environ.items() if _KEY_VARIABLE.fullmatch(name))
    folder = agent_folder(config.environ)
    accounts = [
        *_read(folder / "auth.json").values(),
        *as_object(_read(folder / "models.json").get("providers")).values(),
    ]
    for value in (
        as_object(account).get(name) for account in accounts for name in ("key", "access", "refresh", "apiKey")
    ):
        if isinstance(value, str):
            indirect = _INDIRECT.fullmatch(value)
            yield config.environ.get(indirect["variable"] or "", "") if indirect else value


def _read(file: Path) -> JsonObject:
    try:
        return as_object(loads(file.read_text("utf-8-sig")))
    except (OSError, ValueError):
        return {}
