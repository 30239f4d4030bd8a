"""From a model's name to a `Model`. This is on the start-up path, so it imports no provider library."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from playfilo.config import Config
from playfilo.errors import PlayfiloError, UsageError
from playfilo.llm import catalog
from playfilo.llm.keys import MissingKey, environment_keys, find_key, has_key, header_secrets, needs_key
from playfilo.llm.model import Model, ModelInfo
from playfilo.llm.providers import ModelOptions, Prices, Provider, Target, providers
from playfilo.llm.remote import RemoteModel, describe, preload

__all__ = ["ListedModel", "MissingKey", "connect", "default_model", "known_keys", "list_models", "preload"]

_FAMILIES = {"anthropic": r"claude-", "openai": r"gpt-\d|o\d", "google": r"gemini-"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class ListedModel:
    info: ModelInfo
    prices: Prices | None
    usable: bool
    """Its key is set, or it needs none."""


def connect(
    name: str | None, config: Config, *, base_url: str | None = None, context_window: int | None = None
) -> Model:
    """`name` is PROVIDER/ID. Nothing is contacted before the first request."""
    known = providers(config)
    provider_name, model_id = _split(name or _required_default(config, base_url), known, base_url)
    provider = known[provider_name]
    address = base_url or provider.base_url
    if not address:
        raise UsageError(
            f"{provider_name} needs its server's address: pass --base-url, "
            f"or set base_url under [providers.{provider_name}] in {config.file}."
        )
    address = _checked_url(address)
    for header, value in provider.headers.items():
        if not (_HEADER_NAME.fullmatch(header) and value.isascii() and value.isprintable()):
            raise PlayfiloError(f"{config.file}: providers.{provider_name}.headers.{header} is no valid HTTP header.")
    options = provider.models.get(model_id, ModelOptions())
    options = replace(options, context_window=context_window or options.context_window)
    key = find_key(provider_name, provider, config)
    return RemoteModel(Target(provider_name, model_id, provider, options, address, key))


def default_model(config: Config) -> str | None:
    """The model in `config.toml`, else that of the first provider whose key is set, else of one that needs none."""
    if chosen := config.value("model", str):
        return str(chosen)
    by_preference = sorted(providers(config).items(), key=lambda item: not needs_key(item[1]))
    for name, provider in by_preference:
        if (model_id := provider.default_model or next(iter(provider.models), None)) and _usable(provider, config):
            return f"{name}/{model_id}"
    return None


def list_models(config: Config) -> list[ListedModel]:
    """Those in `config.toml` and in the catalog. Any other id that a provider serves works too."""
    listed = []
    for name, provider in providers(config).items():
        for model_id in dict.fromkeys([*provider.models, provider.default_model, *catalog.model_ids(name)]):
            if model_id:
                options = catalog.look_up(name, model_id, provider.models.get(model_id, ModelOptions()))
                info = describe(name, model_id, provider, options)
                listed.append(ListedModel(info, options.prices, _usable(provider, config)))
    return listed


def known_keys(config: Config) -> list[str]:
    """Every provider's keys that can be had without running a command."""
    keys = (environment_keys(each, config) + header_secrets(each) for each in providers(config).values())
    return list(dict.fromkeys(key for found in keys for key in found))


def _usable(provider: Provider, config: Config) -> bool:
    return has_key(provider, config) or not needs_key(provider)


def _required_default(config: Config, base_url: str | None) -> str:
    if base_url and not config.value("model", str):
        # Guessing would send some provider's key to this address.
        raise UsageError("--base-url needs a model, as in --model openai-compatible/ID.")
    if name := default_model(config):
        return name
    raise MissingKey(
        "No API key found. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, "
        "or use a local server with --model ollama/ID or --model openai-compatible/ID --base-url URL."
    )


def _split(name: str, known: Mapping[str, Provider], base_url: str | None) -> tuple[str, str]:
    name = name.strip()
    prefix, slash, model_id = name.partition("/")
    if provider := known.get(prefix.lower()):
        if not (model_id := model_id or provider.default_model or ""):
            raise UsageError(f"Name one of {prefix}'s models, as in {prefix}/ID.")
        return prefix.lower(), model_id
    owners = [owner for owner, provider in known.items() if name in provider.models]
    owners = owners or [owner for owner, pattern in _FAMILIES.items() if re.match(pattern, name)]
    if len(owners) == 1:
        return owners[0], name
    if slash:
        close = difflib.get_close_matches(prefix.lower(), known, n=1)
        hint = f"Did you mean {close[0]}/{model_id}?" if close else f"Known: {', '.join(known)}."
        raise UsageError(f"Unknown provider {prefix!r}. {hint}")
    if base_url and name:
        return "openai-compatible", name
    raise UsageError(f"Cannot tell whose model {name!r} is. Write PROVIDER/ID; --list-models shows some.")


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        if parts.password:
            raise UsageError("A base URL cannot hold a password. Put it in the provider's headers in config.toml.")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.strip().rstrip("/")
    except ValueError:
        pass
    raise UsageError(f"{url.rpartition('@')[2]!r} is no base URL. One looks like http://localhost:8080/v1.")
