"""From a model's name to a `Model`. This is on the start-up path, so it imports no provider library."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from playfilo.config import Config
from playfilo.errors import PlayfiloError, UsageError
from playfilo.llm.keys import MissingKey, environment_keys, find_key, header_secrets, is_usable, needs_key, stored_key
from playfilo.llm.listing import ListedModel, list_models
from playfilo.llm.model import Model
from playfilo.llm.providers import LATER, ModelOptions, Provider, Target, address_of, known_name, providers
from playfilo.llm.remote import RemoteModel, preload, prepare
from playfilo.llm.saved_keys import saved_secrets

__all__ = ["ListedModel", "MissingKey", "connect", "default_model", "known_keys", "list_models", "preload", "prepare"]

_FAMILIES = {"anthropic": r"claude-", "openai": r"gpt-\d|o\d", "google": r"gemini-"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def connect(
    name: str | None, config: Config, *, base_url: str | None = None, context_window: int | None = None
) -> Model:
    """`name` is PROVIDER/ID. Nothing is contacted before the first request."""
    known = providers(config)
    provider_name, model_id = _split(name or _required_default(config, base_url), known, base_url)
    provider = known[provider_name]
    address = address_of(provider_name, provider, base_url, config)
    for header, value in provider.headers.items():
        if not (_HEADER_NAME.fullmatch(header) and value.isascii() and value.isprintable()):
            raise PlayfiloError(f"{config.file}: providers.{provider_name}.headers.{header} is no valid HTTP header.")
    options = provider.models.get(model_id, ModelOptions())
    options = replace(options, context_window=context_window or options.context_window)
    key = partial(find_key, provider_name, provider, address, config)
    return RemoteModel(Target(provider_name, model_id, provider, options, address, key(), config.environ), key)


def default_model(config: Config) -> str | None:
    """The model in `config.toml`, else that of the first provider whose key is set, else of one that needs none."""
    if chosen := config.value("model", str):
        return str(chosen)
    known, configured = providers(config), [name.lower() for name in config.table.get("providers", {})]

    def rank(name: str) -> tuple[bool, bool]:
        key = stored_key(name, known[name], known[name].base_url, config)
        later = (name in LATER and name not in configured) or bool(key and key.is_token)
        return later, not needs_key(known[name])

    for name in sorted(known, key=rank):
        provider = known[name]
        # A cloud's credentials are set for many other ends, and do not say that the user wants its models.
        unasked = (
            provider.uses_cloud_credentials and name not in configured and not stored_key(name, provider, "", config)
        )
        model_id = _usual_model(provider)
        if model_id and not unasked and is_usable(name, provider, config):
            return f"{name}/{model_id}"
    return None


def known_keys(config: Config) -> list[str]:
    """Every provider's keys that can be had without running a command."""
    keys: list[str] = []
    for provider in providers(config).values():
        keys += [key.value for key in environment_keys(provider, config)] + header_secrets(provider)
    return list(dict.fromkeys([*keys, *saved_secrets(config)]))


def _required_default(config: Config, base_url: str | None) -> str:
    if base_url and not config.value("model", str):
        # Guessing would send some provider's key to this address.
        raise UsageError("--base-url needs a model, as in --model openai-compatible/ID.")
    if name := default_model(config):
        return name
    raise MissingKey(
        "No API key found. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or save one "
        "with `playfilo login`. For a local server, use --model ollama/ID or "
        "--model openai-compatible/ID --base-url URL. `playfilo demo` needs no model."
    )


def _split(name: str, known: Mapping[str, Provider], base_url: str | None) -> tuple[str, str]:
    name = name.strip()
    prefix, slash, model_id = name.partition("/")
    if prefix.lower() in known:
        return _with_id(prefix.lower(), model_id, known)
    owners = [owner for owner, provider in known.items() if name in provider.models]
    owners = owners or [owner for owner, pattern in _FAMILIES.items() if re.match(pattern, name)]
    if len(owners) == 1:
        return owners[0], name
    if slash:
        return _with_id(known_name(prefix, known, f"/{model_id}"), model_id, known)
    if base_url and name:
        return "openai-compatible", name
    raise UsageError(f"Cannot tell whose model {name!r} is. Write PROVIDER/ID; --list-models shows some.")


def _usual_model(provider: Provider) -> str:
    return provider.default_model or next(iter(provider.models), "")


def _with_id(name: str, model_id: str, known: Mapping[str, Provider]) -> tuple[str, str]:
    if not (model_id := model_id or _usual_model(known[name])):
        raise UsageError(f"Name one of {name}'s models, as in {name}/ID. `playfilo --list-models {name}` shows them.")
    return name, model_id
