"""Gemini. Any part may carry a thought signature, which is stored as base64."""

from collections.abc import Sequence
from typing import Any

from google import genai
from google.genai.types import HttpOptions, HttpRetryOptions
from pydantic_ai import messages as ai
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from playfilo.history.messages import Text, Thinking, ToolCall
from playfilo.llm.wire.client import Client
from playfilo.llm.wire.http import PLACEHOLDER_KEY, unused_tls
from playfilo.llm.wire.parts import ReplyPart, decode_call, encode_call


class GeminiClient(Client):
    flags_failed_results = True

    def open(self) -> GoogleModel:
        sdk = genai.Client(vertexai=False, api_key=PLACEHOLDER_KEY, http_options=self.http_options("v1beta"))
        return GoogleModel(self.target.id, provider=GoogleProvider(client=sdk), profile=self.profile())

    def http_options(self, version: str) -> HttpOptions:
        return HttpOptions(
            base_url=self.target.base_url.removesuffix(f"/{version}"),
            api_version=version,
            httpx_async_client=self.http,
            # For the clients that the SDK builds beside ours.
            client_args={"verify": unused_tls()},
            async_client_args={"verify": unused_tls(), "ssl": unused_tls()},
            retry_options=HttpRetryOptions(attempts=1),
        )

    def encode(self, parts: Sequence[ReplyPart]) -> list[ai.ModelResponsePart]:
        encoded: list[ai.ModelResponsePart] = []
        for part in parts:
            signed: dict[str, Any] = {
                "provider_name": self.model.system,
                "provider_details": {"thought_signature": part.signature},
            }
            match part:
                case Text():
                    encoded.append(ai.TextPart(part.text, **signed))
                case Thinking():
                    encoded.append(ai.ThinkingPart(part.text, **signed))
                case ToolCall():
                    encoded.append(encode_call(part, **signed))
        return encoded

    def decode(self, parts: Sequence[ai.ModelResponsePart]) -> list[ReplyPart]:
        decoded: list[ReplyPart] = []
        for part in parts:
            signature = (part.provider_details or {}).get("thought_signature")
            match part:
                case ai.TextPart():
                    decoded.append(Text(part.content, signature))
                case ai.ThinkingPart():
                    decoded.append(Thinking(part.content, signature))
                case ai.ToolCallPart():
                    decoded.append(decode_call(part, signature))
        return decoded


CLIENT = GeminiClient
