"""The models to choose from."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.llm import catalog
from playfilo.llm.keys import is_usable, stored_key
from playfilo.llm.model import Model, ModelInfo
from playfilo.llm.providers import (
    BUILT_IN,
    ModelOptions,
    Prices,
    Provider,
    Target,
    checked_url,
    is_own_server,
    providers,
)
from playfilo.llm.remote import IMPORTING, RemoteModel, describe


@dataclass(frozen=True)
class ListedModel:
    info: ModelInfo
    prices: Prices | None
    usable: bool
    """Its key is set, or it needs none."""


def list_models(
    config: Config, in_use: Model | None = None, *, ask: Collection[str] = (), base_url: str | None = None
) -> list[ListedModel]:
    """Those in `config.toml`, in the catalog and on the user's own servers. Any other id that is served works too.

    The usable ones come first.
    Only a server that the user chose is asked: in the settings, by using it, or in `ask`, which `base_url` is for.
    """
    if isinstance(in_use, RemoteModel):
        ask, base_url = [in_use.target.provider_name], in_use.target.base_url
    settings = {name.lower() for name in config.table.get("providers", {})}
    settings.add(config.value("model", str, "").lower().partition("/")[0])
    listed: list[ListedModel] = []
    for name, provider in providers(config).items():
        address = (base_url if name in ask else None) or provider.base_url
        chosen = name in ask or name in settings or provider != BUILT_IN.get(name)
        windows = _ask(name, provider, address, config) if address and chosen and is_own_server(name, provider) else {}
        listed += _models_of(name, provider, windows, is_usable(name, provider, config))
    return sorted(listed, key=lambda each: not each.usable)


def _models_of(name: str, provider: Provider, windows: dict[str, int | None], usable: bool) -> Iterator[ListedModel]:
    for model_id in dict.fromkeys([*provider.models, provider.default_model, *windows, *catalog.model_ids(name)]):
        if model_id:
            options = provider.models.get(model_id, ModelOptions())
            options = replace(options, context_window=options.context_window or windows.get(model_id))
            options = catalog.look_up(name, model_id, options)
            yield ListedModel(describe(name, model_id, provider, options), options.prices, usable)


def _ask(name: str, provider: Provider, address: str, config: Config) -> dict[str, int | None]:
    with IMPORTING:
        from playfilo.llm import local

    with suppress(local.Unreachable, PlayfiloError):
        address = checked_url(address)
        target = Target(name, "", provider, ModelOptions(), address, stored_key(name, provider, address, config))
        return {model_id: served.window for model_id, served in local.served_models(target).items()}
    return {}
