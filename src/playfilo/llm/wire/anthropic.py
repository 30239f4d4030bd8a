"""Anthropic Messages. A signature is stored as it came."""

from collections.abc import Sequence
from typing import cast

from anthropic import AsyncAnthropic
from pydantic_ai import messages as ai
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.profiles.anthropic import ANTHROPIC_THINKING_BUDGET_MAP
from pydantic_ai.providers.anthropic import AnthropicProvider

from playfilo.llm.model import Request
from playfilo.llm.wire.client import SAFE_OUTPUT, Client
from playfilo.llm.wire.http import PLACEHOLDER_KEY
from playfilo.llm.wire.parts import ReplyPart, decode_signed, encode_signed

_REDACTED = "redacted_thinking"
_LEAST_BUDGET = 1024


class AnthropicClient(Client):
    flags_failed_results = True

    def open(self) -> AnthropicModel:
        base_url = self.target.base_url.removesuffix("/v1")  # The SDK adds it.
        sdk = AsyncAnthropic(api_key=PLACEHOLDER_KEY, base_url=base_url, http_client=self.http, max_retries=0)
        return AnthropicModel(self.target.id, provider=AnthropicProvider(anthropic_client=sdk), profile=self.profile())

    def output_limit(self, request: Request) -> int:
        """This protocol always needs one."""
        known = self.model.profile.get("anthropic_max_output_tokens")
        most = self.target.options.max_output or (known if isinstance(known, int) else SAFE_OUTPUT)
        return most if request.room is None else max(min(most, request.room), 1)

    def settings(self, request: Request) -> AnthropicModelSettings:
        limit, profile = self.output_limit(request), self.model.profile
        settings = cast("AnthropicModelSettings", super().settings(request))
        lasting = self.target.provider.cache_setting
        settings |= {
            "anthropic_cache_tool_definitions": lasting,
            "anthropic_cache_instructions": lasting,
            "anthropic_cache_messages": lasting,
        }
        takes_budget = profile.get("supports_thinking") and not profile.get("anthropic_supports_adaptive_thinking")
        if takes_budget and request.thinking != "off" and ANTHROPIC_THINKING_BUDGET_MAP[request.thinking] > limit // 2:
            # The budget counts towards the limit, and must leave room for an answer.
            if limit // 2 < _LEAST_BUDGET:
                settings["thinking"] = False
            else:
                del settings["thinking"]
                settings["anthropic_thinking"] = {"type": "enabled", "budget_tokens": limit // 2}
        return settings

    def encode(self, parts: Sequence[ReplyPart]) -> list[ai.ModelResponsePart]:
        return encode_signed(parts, self.model.system, _REDACTED)

    def decode(self, parts: Sequence[ai.ModelResponsePart]) -> list[ReplyPart]:
        return decode_signed(parts, _REDACTED)


CLIENT = AnthropicClient
