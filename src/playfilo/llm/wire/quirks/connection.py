"""The HTTP client that mends each request on its way out, and each reply on its way in."""

import json
import re
from typing import Any

import httpx2

from playfilo.history.jsontext import JsonObject, dumps
from playfilo.llm.providers import Target
from playfilo.llm.wire.http import Connection
from playfilo.llm.wire.quirks import chunks, messages

_ALTERNATING_MODELS = re.compile("stral|xtral|gemma", re.IGNORECASE)
_REASONING_ON_CALLS = re.compile("kimi|moonshot|deepseek", re.IGNORECASE)
_NO_OTHER_FIELDS = ("groq", "cerebras", "mistral", "azure")
_NO_REASONING = re.compile(
    r"reasoning_content.{0,80}(is missing|passed back)|missing.{0,20}reasoning_content", re.IGNORECASE
)
_WRONG_ORDER = re.compile(r"alternat(e|ing|ion)\b|after role|message.order|successive|interleave", re.IGNORECASE)


class MendingConnection(Connection):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._target = target
        # A bridge puts words in the model's mouth, so only a server that needs them gets them.
        self._alternates = bool(_ALTERNATING_MODELS.search(target.name))
        self._needs_reasoning = (
            bool(_REASONING_ON_CALLS.search(target.name)) and target.provider_name not in _NO_OTHER_FIELDS
        )

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        body = json.loads(request.content)
        response = await super().send(self._mended(request, body), **options)
        while response.is_error and self._learn_from((await response.aread()).decode(errors="replace")):
            response = await super().send(self._mended(request, body), **options)
        if not response.is_success:
            return response
        stream = chunks.mended(response.aiter_bytes())
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=stream, request=request)

    def _learn_from(self, refusal: str) -> bool:
        """Whether the server has asked for something that it was not yet given."""
        before = self._alternates, self._needs_reasoning
        self._alternates |= bool(_WRONG_ORDER.search(refusal))
        self._needs_reasoning |= bool(_NO_REASONING.search(refusal))
        return before != (self._alternates, self._needs_reasoning)

    def _mended(self, request: httpx2.Request, body: JsonObject) -> httpx2.Request:
        host, sent = self._target.provider_name, messages.with_users_joined(body["messages"])
        if self._alternates:
            sent = messages.with_bridges(sent)
        sent = messages.without_empty_reasoning(sent)
        if self._needs_reasoning:
            sent = messages.with_reasoning_on_calls(sent)
        if host == "mistral":  # It has refused this field, and tells the usage unasked.
            body.pop("stream_options", None)
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        return httpx2.Request(request.method, request.url, headers=headers, content=dumps(body | {"messages": sent}))
