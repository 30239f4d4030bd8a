"""A model behind HTTP. The libraries that speak to it take seconds to import, so they load at the first request."""

import asyncio
import gc
import importlib
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from playfilo.history.messages import AssistantMessage, ThinkingLevel
from playfilo.llm import catalog
from playfilo.llm.keys import header_secrets
from playfilo.llm.model import UNKNOWN_WINDOW, Delta, KeyRefused, Model, ModelError, ModelInfo, Request
from playfilo.llm.providers import Key, ModelOptions, Provider, Target, is_own_server

if TYPE_CHECKING:
    from playfilo.llm.wire.client import Client

T = TypeVar("T")

_MODULES = {
    "anthropic-messages": "anthropic",
    "openai-responses": "responses",
    "openai-completions": "chat",
    "google-generative-ai": "gemini",
    "google-vertex": "clouds.vertex_gemini",
    "bedrock-converse-stream": "clouds.bedrock",
}
_CRAMPED_WINDOW = 16_000
# These libraries import themselves in circles, which two threads can enter from different ends.
IMPORTING = threading.Lock()


class RemoteModel:
    def __init__(self, target: Target, find_key: Callable[[], Key | None]) -> None:
        self.target = target
        self._find_key = find_key
        self._secrets = {*header_secrets(target.provider), *([target.key.value] if target.key else [])}
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self._asked = not is_own_server(target.provider_name, target.provider)
        self._cuts_silently = False
        self._remarks: list[str] = []
        self._said: set[str] = set()

    @cached_property
    def info(self) -> ModelInfo:
        target, options = self.target, self.target.options
        if not options.context_window:
            options = catalog.look_up(target.provider_name, target.id, options)
        return describe(target.provider_name, target.id, target.provider, options)

    @property
    def secrets(self) -> Collection[str]:
        return list(filter(None, self._secrets))

    async def prepare(self, chosen_thinking: ThinkingLevel | None) -> list[str]:
        """After this, `info` has what the server says of the model. Returns what the user should know, once each."""
        client, name = await self._connected(), self.target.name
        remarks = list(self._remarks)
        table = f'[providers.{self.target.provider_name}.models."{self.target.id}"] in config.toml'
        if self.info.window_is_guess and self._asked:
            remarks.append(
                f"The context window of {name} is unknown, so {UNKNOWN_WINDOW:,} tokens is a guess. "
                f"Give the real one with --context-window, or as context_window under {table}."
            )
        if chosen_thinking not in (None, "off") and not client.has_thinking_levels and self._asked:
            remarks.append(
                f"The thinking level has no effect on {name}. If it takes one, set reasoning = true under {table}."
            )
        new = [remark for remark in remarks if remark not in self._said]
        self._said.update(new)
        return new

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> AssistantMessage:
        client = await self._connected()
        if self._cuts_silently:
            client.require_room(request)
        try:
            return await client.complete(request, on_delta)
        except KeyRefused:
            # A command's token may have run out.
            if not (self.target.provider.api_key_command and await self._take(await _in_thread(self._find_key))):
                raise
        return await (await self._connected()).complete(request, on_delta)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    async def _connected(self) -> "Client":
        async with self._connecting:  # Several tasks can share a model.
            if not self.target.provider.api_key_command:
                await self._take(self._find_key())  # The user may have logged in or out meanwhile.
            if not self._asked and await _in_thread(self._ask_server):
                await self.close()
            self._client = self._client or await _in_thread(self._open)
            return self._client

    async def _take(self, key: Key | None) -> bool:
        """Whether it is a new one."""
        if key == self.target.key:
            return False
        self.target = replace(self.target, key=key)
        self._secrets.update([key.value] if key else [])
        await self.close()
        return True

    def _ask_server(self) -> bool:
        target, given = self.target, self.target.options
        if given.context_window and target.provider_name != "ollama":
            self._asked = True
            return False
        with IMPORTING:
            from playfilo.llm import local

        with suppress(local.Unreachable):  # The request says so, and the next one asks again.
            served = local.served_model(target)
            window = min(filter(None, (given.context_window, served.window)), default=None)
            if served.cuts_silently and served.window and served.window < (given.context_window or _CRAMPED_WINDOW):
                self._remarks.append(
                    f"Ollama runs {target.id} with a context window of only {served.window:,} tokens. "
                    "For more, start it with OLLAMA_CONTEXT_LENGTH set, or set the context length in its app."
                )
            images = False if given.images is None and served.images is False else given.images
            reasoning = served.reasoning if given.reasoning is None else given.reasoning
            self.target = replace(
                target, options=replace(given, context_window=window, images=images, reasoning=reasoning)
            )
            self.info = describe(target.provider_name, target.id, target.provider, self.target.options)
            self._asked, self._cuts_silently = True, served.cuts_silently
        return self._asked

    def _open(self) -> "Client":
        window = None if self.info.window_is_guess else self.info.context_window
        target = replace(self.target, options=replace(self.target.options, context_window=window))
        return _client_class(self.info)(target, self._secrets)


def describe(provider_name: str, model_id: str, provider: Provider, options: ModelOptions) -> ModelInfo:
    images = provider.images if options.images is None else options.images
    window = options.context_window
    return ModelInfo(
        provider_name, model_id, provider.api, window or UNKNOWN_WINDOW, images, window_is_guess=not window
    )


async def prepare(model: Model, chosen_thinking: ThinkingLevel | None) -> list[str]:
    """For any model, what `RemoteModel.prepare` does."""
    return await model.prepare(chosen_thinking) if isinstance(model, RemoteModel) else []


def preload(info: ModelInfo) -> None:
    """Import what the model's first request needs. It blocks."""
    if info.api in _MODULES:
        _client_class(info)


def _client_class(info: ModelInfo) -> "type[Client]":
    claude_at_google = info.api == "google-vertex" and info.id.startswith("claude")
    module = "clouds.vertex_claude" if claude_at_google else _MODULES[info.api]
    with IMPORTING, _without_collecting():
        try:
            client_class: type[Client] = importlib.import_module(f"playfilo.llm.wire.{module}").CLIENT
        except ModuleNotFoundError as error:
            if error.name not in ("boto3", "botocore"):
                raise
            raise ModelError(
                "Amazon Bedrock needs the extra `bedrock`: pip install '.[bedrock]' in Playfilo's folder."
            ) from None
    return client_class


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The libraries make very many objects and no garbage, and the collector would walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # The way to the oldest generation, unless the program has frozen its own.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


async def _in_thread(work: Callable[[], T]) -> T:
    """Not `asyncio.to_thread`: after Ctrl-C the process would wait for the work to finish."""
    done: Future[T] = Future()

    def run() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(work())
            except Exception as error:
                done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)
