"""Context windows and prices, from the data that ships with genai-prices. Nothing is fetched."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from playfilo.history.messages import Cost, Usage
from playfilo.llm.providers import BUILT_IN, ModelOptions, Prices, is_own_server

if TYPE_CHECKING:
    from genai_prices import types

_NOT_FOR_CODING = re.compile(
    "audio|tts|realtime|live|transcribe|voxtral|whisper|embed|image|vision|ocr|guard|search|computer|decision|instruct$"
    "|orpheus|-maas$"
)
# The catalog keeps the prices of models that are gone, and says so of few.
_RETIRED = {
    "anthropic": r"claude-([23]\b.*|(opus|sonnet)-4-[01]|sonnet-4-5)",
    "openai": r"(chat)?gpt-(3\.5.*|4|4-.*|4o-(latest|2024-05-13)|4\.1-nano|5(-mini|-nano|-pro)?|5\.[12]-codex.*)"
    r"|o[134].*|codex-.*",
    "google": r"gemini-(pro.*|flash-1.*|[12]\.\d-(pro|flash))",
    "xai": r"grok-(3|3-fast|4-.*|code-fast-1)",
}
# Ours for the catalog's, where they differ. Azure's prices for OpenAI's models are OpenAI's.
_CATALOG_NAMES = {"xai": "x-ai", "bedrock": "aws", "vertex": "google", "azure": "openai", "zai-coding": "zai"}
_UNLISTED = ("azure",)
"""Its models go by the names of the user's deployments."""
_GEMINI_WINDOW = 1_000_000
"""The catalog has no window for some Pro models."""


def look_up(
    provider: str, model: str, options: ModelOptions, prompt_tokens: int = 0, *, long_cache: bool = False
) -> ModelOptions:
    """The options with their gaps filled. Some models cost more once a prompt is long."""
    listed = _listing(provider)
    if not listed or not (entry := _entry(provider, model)):
        return options
    window = entry.context_window or (
        _GEMINI_WINDOW if re.fullmatch(r"gemini-[\d.]+-pro(-preview)?", entry.id) else None
    )
    prices = entry.get_prices(datetime.now(UTC))
    if listed.id == "openai" and (tiers := getattr(getattr(prices, "input_mtok", None), "tiers", None)):
        window = tiers[0].start  # Past it, every token of the request costs double.
    billed = (
        None if provider == "zai-coding" else _prices(prices, prompt_tokens, long_cache)
    )  # A plan has no price a token.
    return replace(options, context_window=options.context_window or window, prices=options.prices or billed)


def model_ids(provider: str) -> list[str]:
    """The provider's current models for text."""
    listed = None if provider in _UNLISTED else _listing(provider)
    maker = "google" if provider == "vertex" else provider
    return [
        entry.id
        for entry in (listed.models if listed else [])
        if not entry.deprecated
        and not _NOT_FOR_CODING.search(entry.id)
        and not re.fullmatch(_RETIRED.get(maker, ""), entry.id)
        and look_up(provider, entry.id, ModelOptions()).context_window
        # Google's list includes what it resells on Vertex AI.
        and (maker != "google" or entry.id.startswith("gem"))
        # Amazon's other entries stand for an id in each region.
        and (provider != "bedrock" or (entry.id.startswith("global.") and not entry.id.endswith(":0")))
    ]


def cost(usage: Usage, prices: Prices) -> Cost:
    parts = {}
    for kind in ("input", "output", "cache_read", "cache_write"):
        price = getattr(prices, kind)
        parts[kind] = getattr(usage, kind) * (prices.input if price is None else price) / 1_000_000
    return Cost(sum(parts.values()), **parts)


@cache  # The catalog tries each of its entries in turn, and a list of models asks about all of them twice.
def _entry(provider: str, model: str) -> "types.ModelInfo | None":
    listed = _listing(provider)
    return listed.find_model(model) if listed else None


def _listing(provider: str) -> "types.Provider | None":
    if provider not in BUILT_IN or is_own_server(provider, BUILT_IN[provider]):
        return None
    from genai_prices.data import providers

    return next((listed for listed in providers if listed.id == _CATALOG_NAMES.get(provider, provider)), None)


def _prices(listed: "types.ModelPrice", prompt_tokens: int, long_cache: bool) -> Prices | None:
    def price(kind: str) -> float | None:
        value: Any = getattr(listed, f"{kind}_mtok", None)
        if hasattr(value, "tiers"):
            value = [value.base, *(tier.price for tier in value.tiers if prompt_tokens > tier.start)][-1]
        return None if value is None else float(value)

    input_price, output_price = price("input"), price("output")
    if input_price is None or output_price is None:
        return None
    written = price("cache_write_1h") if long_cache else None
    return Prices(input_price, output_price, price("cache_read"), written or price("cache_write"))
