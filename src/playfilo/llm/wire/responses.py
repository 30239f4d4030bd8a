"""OpenAI Responses, with nothing stored at OpenAI.

A signature is JSON. As in Pi, that of thinking is the whole reasoning item, and that of a text its id and phase.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from openai import AsyncOpenAI
from pydantic_ai import messages as ai
from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import infer_provider_class

from playfilo.history.jsontext import JsonObject, dumps
from playfilo.history.messages import Message, Text, Thinking, ToolCall
from playfilo.llm.model import Request
from playfilo.llm.wire.client import Client
from playfilo.llm.wire.deltas import continues
from playfilo.llm.wire.http import PLACEHOLDER_KEY
from playfilo.llm.wire.parts import ReplyPart, decode_call, encode_call, parsed

_LONGEST_CACHE_KEY = 64


class _VerbatimCall(ai.ToolCallPart):
    def args_as_json_str(self) -> str:
        return str(self.args)


class ResponsesClient(Client):
    def open(self) -> OpenAIResponsesModel:
        sdk = AsyncOpenAI(api_key=PLACEHOLDER_KEY, base_url=self.target.base_url, http_client=self.http, max_retries=0)
        profile = cast("OpenAIModelProfile", self.profile())
        profile |= {"openai_supports_phase": True}
        if self.target.options.reasoning:
            profile["openai_supports_encrypted_reasoning_content"] = True
        provider_class: Any = infer_provider_class("azure" if self.target.provider_name == "azure" else "openai")
        return OpenAIResponsesModel(self.target.id, provider=provider_class(openai_client=sdk), profile=profile)

    def settings(self, request: Request) -> OpenAIResponsesModelSettings:
        settings = cast("OpenAIResponsesModelSettings", super().settings(request))
        settings |= {"thinking_summary": True, "openai_store": False, "openai_send_reasoning_ids": True}
        if request.cache_key:
            settings["openai_prompt_cache_key"] = request.cache_key[:_LONGEST_CACHE_KEY]
        return settings

    def history(self, messages: Sequence[Message]) -> list[ai.ModelMessage]:
        history = super().history(messages)
        # A text without an id would go in a short form that llama.cpp refuses.
        texts = (part for message in history for part in message.parts if isinstance(part, ai.TextPart))
        for number, text in enumerate(texts):
            text.id = text.id or f"msg_{number}"
        return history

    def encode(self, parts: Sequence[ReplyPart]) -> list[ai.ModelResponsePart]:
        items = [parsed(part.signature, dict) or {} for part in parts]
        # Reasoning and the items after it stand or fall together, and none of it can end a reply.
        if not all(self._returns(item) for part, item in zip(parts, items, strict=True) if isinstance(part, Thinking)):
            items = [{} for _ in parts]
        encoded = [each for part, item in zip(parts, items, strict=True) for each in self._encode(part, item)]
        while encoded and isinstance(encoded[-1], ai.ThinkingPart):
            encoded.pop()
        return encoded

    def _returns(self, item: JsonObject) -> bool:
        decryptable = self.model.profile.get("openai_supports_encrypted_reasoning_content")
        return bool(item.get("id") and (item.get("content") or (item.get("encrypted_content") and decryptable)))

    def _encode(self, part: ReplyPart, item: JsonObject) -> list[ai.ModelResponsePart]:
        item_id, system = item.get("id"), self.model.system
        match part:
            case Text():
                details = {"phase": item.get("phase")}
                return [ai.TextPart(part.text, id=item_id, provider_name=system, provider_details=details)]
            case Thinking() if item_id:
                first = ai.ThinkingPart(
                    "",
                    id=item_id,
                    signature=item.get("encrypted_content"),
                    provider_name=system,
                    provider_details={"raw_content": [each["text"] for each in item.get("content") or []]},
                )
                return [first, *(replace(first, content=summary["text"]) for summary in item.get("summary", []))]
            case ToolCall() if raw := item.get("arguments"):
                return [_VerbatimCall(part.name, raw, part.id, id=item_id, provider_name=system)]
            case ToolCall():
                return [encode_call(part, id=item_id, provider_name=system)]
        return []

    def decode(self, parts: Sequence[ai.ModelResponsePart]) -> list[ReplyPart]:
        decoded: list[ReplyPart] = []
        summaries: list[ai.ThinkingPart] = []
        for previous, part in zip([None, *parts], parts, strict=False):
            match part:
                case ai.TextPart():
                    phase = (part.provider_details or {}).get("phase")
                    decoded.append(
                        Text(part.content, dumps({"v": 1, "id": part.id} | ({"phase": phase} if phase else {})))
                    )
                case ai.ThinkingPart() if continues(previous, part):
                    summaries.append(part)
                    decoded[-1] = _reasoning(summaries)
                case ai.ThinkingPart():
                    decoded.append(_reasoning(summaries := [part]))
                case ai.ToolCallPart():
                    call = decode_call(part)
                    # Nearly always the arguments can be written again as they came, and need not be stored twice.
                    as_usual = part.args == dumps(call.arguments)
                    item = {"id": part.id} | ({} if as_usual else {"arguments": part.args})
                    decoded.append(replace(call, signature=dumps(item)))
        return decoded


def _reasoning(parts: Sequence[ai.ThinkingPart]) -> Thinking:
    summaries = [part.content for part in parts if part.content]
    raw = (parts[0].provider_details or {}).get("raw_content", [])
    item: JsonObject = {
        "id": parts[0].id,
        "type": "reasoning",
        "summary": [{"type": "summary_text", "text": text} for text in summaries],
        "encrypted_content": parts[0].signature,
    }
    if raw:
        item["content"] = [{"type": "reasoning_text", "text": text} for text in raw]
    return Thinking("\n\n".join(summaries or raw), dumps(item))


CLIENT = ResponsesClient
