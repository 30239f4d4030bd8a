"""One request and its streamed reply. A subclass adds what is particular to its protocol."""

import base64
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import groupby
from typing import Any, ClassVar

from pydantic_ai import messages as ai
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from playfilo.history.messages import (
    AssistantMessage,
    Content,
    Cost,
    Message,
    Text,
    ToolCall,
    ToolResultMessage,
    Usage,
    UserMessage,
)
from playfilo.llm import catalog
from playfilo.llm.model import Delta, ModelError, Request
from playfilo.llm.providers import Target
from playfilo.llm.schemas import portable
from playfilo.llm.wire.deltas import Deltas
from playfilo.llm.wire.endings import check_ending, ran_out_of_room
from playfilo.llm.wire.failures import explain
from playfilo.llm.wire.http import Connection, closing_responses
from playfilo.llm.wire.parts import ReplyPart
from playfilo.llm.wire.refusals import estimated_tokens
from playfilo.redaction import Redactor
from playfilo.text import one_line, printable

SAFE_OUTPUT = 16_384
"""A limit on output that current models accept. Asking a model for more than it can give is an error."""


class Client(ABC):
    connection: ClassVar[type[Connection]] = Connection
    flags_failed_results: ClassVar[bool] = False
    """Whether the protocol can mark a tool's result. Where it cannot, pydantic-ai would wrap the text in JSON."""

    def __init__(self, target: Target, secrets: set[str]) -> None:
        """It blocks. The tokens that a client comes by are added to `secrets`."""
        self.target = target
        self.secrets = secrets
        self.reached = False
        self.http = self.connection(target)
        self.model = self.open()

    @property
    def has_thinking_levels(self) -> bool:
        return bool(self.model.profile.get("supports_thinking"))

    @property
    def _redactor(self) -> Redactor:
        return Redactor(set(filter(None, self.secrets)))

    @abstractmethod
    def open(self) -> Model[Any]: ...

    @abstractmethod
    def encode(self, parts: Sequence[ReplyPart]) -> list[ai.ModelResponsePart]:
        """An earlier reply. Thinking that cannot return as such must be left out: pydantic-ai would send it as text."""

    @abstractmethod
    def decode(self, parts: Sequence[ai.ModelResponsePart]) -> list[ReplyPart]: ...

    def settings(self, request: Request) -> ModelSettings:
        # Without "never", pydantic-ai puts a paragraph of its own before the system prompt.
        settings = ModelSettings(thinking=request.thinking != "off" and request.thinking, framing_announcement="never")
        if limit := self.output_limit(request):
            settings["max_tokens"] = limit
        return settings

    def output_limit(self, request: Request) -> int | None:
        most = self.target.options.max_output
        if request.room is None or request.room > (most or SAFE_OUTPUT):
            return most
        return max(request.room, 16)  # OpenAI refuses less.

    def profile(self) -> ModelProfile:
        """What the user knows better than pydantic-ai."""
        reasoning = self.target.options.reasoning
        return {} if reasoning is None else {"supports_thinking": reasoning}

    async def credentials(self) -> dict[str, str]:
        """Headers for the next request, where they change with time."""
        return {}

    def require_room(self, request: Request) -> None:
        """For a server that would not say so itself."""
        if (window := self.target.options.context_window) and (size := estimated_tokens(request)) > window:
            too_long = f"about {size:,} tokens do not fit its context window of {window:,}"
            raise ModelError(
                f"{self.target.name}: {too_long}, and the server would cut them silently.", "overflow", window=window
            )

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> AssistantMessage:
        # A generator, so that an exception from `on_delta` is not taken for a failure of the model.
        async with aclosing(self._exchange(request)) as pieces:
            while isinstance(piece := await anext(pieces), Delta):
                on_delta(piece)
        return piece

    async def close(self) -> None:
        await self.http.aclose()

    async def _exchange(self, request: Request) -> AsyncGenerator[Delta | AssistantMessage]:
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=portable(tool.parameters),
                strict=False,
            )
            for tool in request.tools
        ]
        instructions = [ai.InstructionPart(content=request.system_prompt)] if request.system_prompt.strip() else []
        parameters = ModelRequestParameters(function_tools=tools, instruction_parts=instructions)
        deltas = Deltas()
        self.http.own_headers.update(credentials := await self.credentials())
        self.secrets.add(credentials.get("authorization", "").removeprefix("Bearer "))
        async with closing_responses() as received:
            try:
                history = self.history(request.messages)
                async with self.model.request_stream(history, self.settings(request), parameters) as stream:
                    async for event in stream:
                        if delta := deltas.of(event):
                            yield delta
                yield self._reply(stream.get())
            except ModelError:
                raise
            except Exception as error:  # What a server sends can make an SDK raise anything.
                if received and received[-1].is_redirect:
                    location = self._redactor.mask(received[-1].headers.get("location", "elsewhere"))
                    place = printable(one_line(location, 200))
                    raise ModelError(f"{self.target.base_url} redirects to {place}. Change the base URL.") from None
                raise explain(error, request, self.target, self.secrets, reached_before=self.reached) from None
            finally:
                self.reached |= bool(received)

    def history(self, messages: Sequence[Message]) -> list[ai.ModelMessage]:
        history: list[ai.ModelMessage] = []
        for _, run in groupby(messages, key=lambda message: isinstance(message, AssistantMessage)):
            asked = []
            for message in run:
                if isinstance(message, AssistantMessage):
                    history.append(ai.ModelResponse(self.encode(message.content), provider_name=self.model.system))
                else:
                    asked.append(self._request_part(message))
            if asked:
                history.append(ai.ModelRequest(asked))
        return history

    def _request_part(self, message: UserMessage | ToolResultMessage) -> ai.ModelRequestPart:
        items = [self._item(part) for part in message.content]
        texts = [item for item in items if isinstance(item, str)]
        # Plain text where possible: some local servers take nothing else.
        content = "\n".join(texts) if len(texts) == len(items) else items
        if isinstance(message, UserMessage):
            return ai.UserPromptPart(content)
        failed = message.is_error and self.flags_failed_results
        return ai.ToolReturnPart(message.tool_name, content, message.call_id, outcome="failed" if failed else "success")

    def _item(self, part: Content) -> str | ai.BinaryContent:
        if isinstance(part, Text):
            return part.text
        profile = self.model.profile
        readable = profile.get("supported_image_media_types", {part.mime_type})
        if not profile.get("supports_image_input", True) or part.mime_type not in readable:
            return f"(An image was left out: this model cannot read {part.mime_type}.)"
        return ai.BinaryContent(base64.b64decode(part.data), media_type=part.mime_type)

    def _reply(self, response: ai.ModelResponse) -> AssistantMessage:
        usage = self._usage(response)
        check_ending(response, self.target.name, usage, self._redactor)
        content = tuple(self.decode(response.parts))
        calls = response.finish_reason == "tool_call" or any(isinstance(part, ToolCall) for part in content)
        return AssistantMessage(
            content,
            stop_reason="length" if ran_out_of_room(response) else "toolUse" if calls else "stop",
            api=self.target.provider.api,
            provider=self.target.provider_name,
            model=self.target.id,
            usage=usage,
            response_id=response.provider_response_id,
        )

    def _usage(self, response: ai.ModelResponse) -> Usage | None:
        used, target = response.usage, self.target
        if not (used.input_tokens or used.output_tokens):
            return None
        uncached = max(used.input_tokens - used.cache_read_tokens - used.cache_write_tokens, 0)
        usage = Usage(uncached, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
        if used.cost is not None and not target.options.prices:  # A gateway's own bill.
            return replace(usage, cost=Cost(float(used.cost)))
        long_cache = target.provider.cache == "1h"
        prices = catalog.look_up(
            target.provider_name, target.id, target.options, used.input_tokens, long_cache=long_cache
        ).prices
        return replace(usage, cost=catalog.cost(usage, prices) if prices else None)
