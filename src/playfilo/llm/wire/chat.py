"""Chat Completions, which most hosts and local servers speak.

The signature of thinking is the name of the field that it came in, or at OpenRouter a JSON list of its details.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, cast

from openai import AsyncOpenAI
from pydantic_ai import messages as ai
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.grok import grok_model_profile
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.settings import ModelSettings

from playfilo.history.jsontext import dumps
from playfilo.history.messages import AssistantMessage, Text, Thinking, ToolCall
from playfilo.llm.model import Delta, Request
from playfilo.llm.providers import Target
from playfilo.llm.wire.client import Client
from playfilo.llm.wire.http import PLACEHOLDER_KEY
from playfilo.llm.wire.parts import ReplyPart, decode_call, encode_call, parsed
from playfilo.llm.wire.quirks.connection import MendingConnection
from playfilo.llm.wire.quirks.thinking import Unopened, with_thinking_apart

# pydantic-ai knows the quirks of these hosts' models, and needs no further SDK for them.
_KNOWN_HOSTS = ("openai", "openrouter", "ollama", "deepseek", "moonshotai", "zai", "cerebras", "together", "fireworks")
_OWN_CLASSES = {"openrouter": "OpenRouterModel", "zai": "ZaiModel", "cerebras": "CerebrasModel"}
_FIELDS = ("reasoning_content", "reasoning")
_DETAIL_FIELDS = {"reasoning.text": ("text", "signature"), "reasoning.summary": ("summary", "signature")}
_LONGEST_SESSION_ID = 128
_ENCRYPTED_FIELDS = ("text", "data")


class ChatClient(Client):
    connection = MendingConnection
    _thought_unopened = False

    @property
    def has_thinking_levels(self) -> bool:
        if self.target.provider_name == "cerebras":  # pydantic-ai sends none that it does not know to be accepted.
            return "openai_reasoning_efforts" in self.model.profile
        return super().has_thinking_levels

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> AssistantMessage:
        sorter = Unopened(on_delta, expected=self._thought_unopened)
        reply = await super().complete(request, sorter)
        sorter.close()
        self._thought_unopened = sorter.found
        return with_thinking_apart(reply)

    def open(self) -> OpenAIChatModel:
        host = self.target.provider_name.replace("zai-coding", "zai")
        sdk = AsyncOpenAI(api_key=PLACEHOLDER_KEY, base_url=self.target.base_url, http_client=self.http, max_retries=0)
        profile = cast("OpenAIModelProfile", self.profile())
        profile |= {"openai_chat_streaming_requires_finish_reason": True}
        if efforts := _efforts(self.target):
            profile |= {"supports_thinking": True, "openai_reasoning_efforts": efforts}
            profile["thinking_always_enabled"] = "none" not in efforts
        if host in _KNOWN_HOSTS:
            provider_class: Any = infer_provider_class(host)
            provider = provider_class(openai_client=sdk)
        else:
            provider = OpenAICompatibleProvider(host, openai_client=sdk)
            profile["openai_chat_supports_max_completion_tokens"] = False  # The older name is known everywhere.
        model_class = OpenAIChatModel
        if host in _OWN_CLASSES:
            model_class = getattr(import_module(f"pydantic_ai.models.{host}"), _OWN_CLASSES[host])
        return model_class(self.target.id, provider=provider, profile=profile)

    def settings(self, request: Request) -> ModelSettings:
        settings = super().settings(request)
        if self.target.provider_name == "openrouter":
            settings["cache"] = self.target.provider.cache_setting
            if request.cache_key:  # It keeps a session with the host that has its cache.
                settings["extra_body"] = {"session_id": request.cache_key[:_LONGEST_SESSION_ID]}
        return settings

    def encode(self, parts: Sequence[ReplyPart]) -> list[ai.ModelResponsePart]:
        encoded: list[ai.ModelResponsePart] = []
        for part in parts:
            match part:
                case Text():
                    encoded.append(ai.TextPart(part.text))
                case Thinking():
                    encoded += self._encode_thinking(part)
                case ToolCall():
                    details = parsed(part.signature, dict)
                    encoded.append(encode_call(part, provider_name=self.model.system, provider_details=details))
        return encoded

    def _encode_thinking(self, part: Thinking) -> list[ai.ThinkingPart]:
        profile: dict[str, Any] = dict(self.model.profile)
        system = self.model.system
        if system == "openrouter":
            return [_from_detail(detail) for detail in parsed(part.signature, list) or []]
        if part.signature not in _FIELDS or profile.get("openai_chat_send_back_thinking_parts") == "tags":
            return []
        if self.target.provider_name == "mistral":  # It refuses a field that it does not know.
            return []
        field = profile.get("openai_chat_thinking_field") or part.signature
        return [ai.ThinkingPart(part.text, id=field, provider_name=system)]

    def decode(self, parts: Sequence[ai.ModelResponsePart]) -> list[ReplyPart]:
        decoded: list[ReplyPart] = []
        for part in parts:
            details = part.provider_details or {}
            match part:
                case ai.TextPart():
                    decoded.append(Text(part.content))
                case ai.ThinkingPart() if "type" in details:
                    decoded.append(Thinking(part.content, dumps([_detail(part)])))
                case ai.ThinkingPart():
                    decoded.append(Thinking(part.content, part.id if part.id in _FIELDS else None))
                case ai.ToolCallPart():
                    # Gemini's thought signature, when a gateway serves it in this protocol.
                    decoded.append(decode_call(part, dumps(details) if "extra_content" in details else None))
        return decoded


def _efforts(target: Target) -> frozenset[Any]:
    """The values of `reasoning_effort` at the hosts for which pydantic-ai would send none."""
    host, model, reasoning = target.provider_name, target.id.lower(), target.options.reasoning
    if reasoning is False or host not in ("xai", "groq", "cerebras", "ollama"):
        return frozenset()
    graded = frozenset(("low", "medium", "high"))
    if host == "xai":
        grok: Any = grok_model_profile(model)
        return frozenset(grok["grok_reasoning_efforts"] or (graded if reasoning else ()))
    if "gpt-oss" in model:
        return graded
    return graded | {"none"} if reasoning else frozenset()


def _detail(part: ai.ThinkingPart) -> dict[str, Any]:
    details = part.provider_details or {}
    text, signature = _DETAIL_FIELDS.get(details["type"], _ENCRYPTED_FIELDS)
    detail = {**details, "id": part.id, text: part.content, signature: part.signature}
    return {key: value for key, value in detail.items() if value is not None}


def _from_detail(detail: dict[str, Any]) -> ai.ThinkingPart:
    text, signature = _DETAIL_FIELDS.get(detail["type"], _ENCRYPTED_FIELDS)
    return ai.ThinkingPart(
        detail.get(text, ""),
        id=detail.get("id"),
        signature=detail.get(signature),
        provider_name="openrouter",
        provider_details={key: detail.get(key) for key in ("type", "format", "index")},
    )


CLIENT = ChatClient
