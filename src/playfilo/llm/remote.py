"""A model behind HTTP. The libraries that speak to it take seconds to import, so they load at the first request."""

import asyncio
import importlib
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import cached_property
from typing import TYPE_CHECKING

from playfilo.history.messages import AssistantMessage
from playfilo.llm import catalog
from playfilo.llm.keys import header_secrets
from playfilo.llm.model import UNKNOWN_WINDOW, Delta, ModelInfo, Request
from playfilo.llm.providers import ModelOptions, Provider, Target

if TYPE_CHECKING:
    from playfilo.llm.wire.client import Client

_MODULES = {
    "anthropic-messages": "anthropic",
    "openai-responses": "responses",
    "openai-completions": "chat",
    "google-generative-ai": "gemini",
}
# These libraries import themselves in circles, which two threads can enter from different ends.
IMPORTING = threading.Lock()


class RemoteModel:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._client: Client | None = None

    @cached_property
    def info(self) -> ModelInfo:
        target, options = self._target, self._target.options
        if not options.context_window:
            options = catalog.look_up(target.provider_name, target.id, options)
        return describe(target.provider_name, target.id, target.provider, options)

    @property
    def secrets(self) -> Collection[str]:
        return [secret for secret in (self._target.key, *header_secrets(self._target.provider)) if secret]

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> AssistantMessage:
        if not self._client:
            opened: Future[Client] = Future()
            # Not `asyncio.to_thread`: after Ctrl-C the process would wait for the import to finish.
            threading.Thread(target=self._open, args=(opened,), daemon=True).start()
            client = await asyncio.wrap_future(opened)
            self._client = self._client or client
        return await self._client.complete(request, on_delta)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    def _open(self, opened: "Future[Client]") -> None:
        if opened.set_running_or_notify_cancel():
            try:
                opened.set_result(_client_class(self._target.provider.api)(self._target, self.secrets))
            except Exception as error:
                opened.set_exception(error)


def describe(provider_name: str, model_id: str, provider: Provider, options: ModelOptions) -> ModelInfo:
    images = provider.images if options.images is None else options.images
    return ModelInfo(provider_name, model_id, provider.api, options.context_window or UNKNOWN_WINDOW, images)


def preload(info: ModelInfo) -> None:
    """Import what the model's first request needs. It blocks."""
    if info.api in _MODULES:
        _client_class(info.api)


def _client_class(api: str) -> "type[Client]":
    with IMPORTING:
        client_class: type[Client] = importlib.import_module(f"playfilo.llm.wire.{_MODULES[api]}").CLIENT
    return client_class
