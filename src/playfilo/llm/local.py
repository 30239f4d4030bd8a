"""Asking a server that no catalog knows for its models and their real windows. It all blocks."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject, loads
from playfilo.llm.providers import Target
from playfilo.llm.wire.http import client_options, own_headers

_TIMEOUT = 5
# vLLM and SGLang, LM Studio, gateways.
_WINDOW_FIELDS = ("max_model_len", "loaded_context_length", "context_length", "context_window")


@dataclass(frozen=True)
class Served:
    """What a server says of one model. `None` is unknown."""

    window: int | None = None
    images: bool | None = None
    reasoning: bool | None = None
    cuts_silently: bool = False
    """It drops the start of a prompt that is too long, with no error."""


class Unreachable(Exception):
    """The server, or the model on it, is not there now."""


def served_model(target: Target) -> Served:
    """Raises `Unreachable`. Ollama loads the model for this, as it would for the request."""
    with _Server(target) as server:
        if target.provider_name != "ollama":
            models = server.models()
            # A server with one model answers to any name.
            served = models.get(target.id) or next(iter(models.values() if len(models) == 1 else ()), Served())
            if served.window or (served := server.llama_cpp()).window:
                return served
        return server.ollama(target.id)


def served_models(target: Target) -> dict[str, Served]:
    """Raises `Unreachable`."""
    with _Server(target) as server:
        models = server.models()
        if len(models) == 1 and not any(each.window for each in models.values()):
            models = dict.fromkeys(models, server.llama_cpp())
        loaded = server.loaded_in_ollama()
        return {name: Served(loaded[name]) if name in loaded else served for name, served in models.items()}


class _Server(httpx2.Client):
    def __init__(self, target: Target) -> None:
        super().__init__(headers=own_headers(target), **client_options(target, _TIMEOUT))
        self._root = target.base_url.removesuffix("/v1")
        self._list = (
            f"{self._root}/v1/models" if target.provider.api == "anthropic-messages" else f"{target.base_url}/models"
        )
        self._patience = target.provider.stall_timeout or None
        self._gave_up = False

    def models(self) -> dict[str, Served]:
        entries = _by_id(self._ask(self._list))
        if not any(map(_window_in, entries.values())):
            entries |= _by_id(self._ask(f"{self._root}/api/v0/models"))  # LM Studio tells only there.
        return {name: Served(_window_in(entry)) for name, entry in entries.items() if "embed" not in name.lower()}

    def llama_cpp(self) -> Served:
        settings = self._ask(f"{self._root}/props").get("default_generation_settings")
        return Served(_count(as_object(settings).get("n_ctx")))

    def ollama(self, model: str) -> Served:
        if not (shown := self._ask(f"{self._root}/api/show", {"model": model})):
            if self._ask(f"{self._root}/api/ps"):  # It is Ollama, without this model.
                raise Unreachable
            return Served()
        trained = [
            value for key, value in as_object(shown.get("model_info")).items() if key.endswith(".context_length")
        ]
        if shown.get("remote_host") or model.endswith(("-cloud", ":cloud")):
            window = _count(next(iter(trained), None))
        else:
            # What it was trained for says nothing: the window is set when the model is loaded.
            self._ask(f"{self._root}/api/generate", {"model": model, "stream": False}, timeout=self._patience)
            loaded = {name.lower(): size for name, size in self.loaded_in_ollama().items()}
            settings = dict(line.partition(" ")[::2] for line in (as_text(shown.get("parameters")) or "").splitlines())
            window = (
                loaded.get(model.lower()) or loaded.get(f"{model.lower()}:latest") or _count(settings.get("num_ctx"))
            )
        if not (able := as_list(shown.get("capabilities"))):
            return Served(window, cuts_silently=True)
        return Served(window, "vision" in able, "thinking" in able, cuts_silently=True)

    def loaded_in_ollama(self) -> dict[str, int | None]:
        running = map(as_object, as_list(self._ask(f"{self._root}/api/ps").get("models")))
        return {str(each.get("name") or each.get("model")): _window_in(each) for each in running}

    def _ask(self, url: str, body: JsonObject | None = None, **options: Any) -> JsonObject:
        """Empty if the server has no such thing."""
        if self._gave_up:
            return {}
        try:
            response = self.request("POST" if body else "GET", url, json=body, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
            raise Unreachable from None
        except Exception as error:  # A proxy can make the library raise anything, and the request will report it.
            self._gave_up = isinstance(error, httpx2.TimeoutException)
            return {}
        if response.status_code == 503 and url == self._list:  # llama.cpp, while it loads the model.
            raise Unreachable
        with suppress(ValueError):
            answer = as_object(loads(response.text))
            return answer if response.is_success and "error" not in answer else {}
        return {}


def _by_id(listing: JsonObject) -> dict[str, JsonObject]:
    return {name: entry for entry in map(as_object, as_list(listing.get("data"))) if (name := as_text(entry.get("id")))}


def _window_in(entry: JsonObject) -> int | None:
    sizes = [*map(entry.get, _WINDOW_FIELDS), as_object(entry.get("meta")).get("n_ctx")]
    return next(filter(None, map(_count, sizes)), None)


def _count(value: Any) -> int | None:
    digits = str(value).strip()
    return int(digits) or None if digits.isdecimal() and len(digits) < 10 else None
