"""Context windows and prices, from the data that ships with genai-prices. Nothing is fetched."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from playfilo.history.messages import Cost, Usage
from playfilo.llm.providers import BUILT_IN, ModelOptions, Prices

if TYPE_CHECKING:
    from genai_prices import types

_NOT_FOR_CODING = re.compile(
    "audio|tts|realtime|live|transcribe|voxtral|whisper|embed|image|vision|ocr|guard|search|computer|decision|instruct$"
)
_GEMINI_WINDOW = 1_000_000
"""The catalog has no window for some Pro models."""


def look_up(provider: str, model: str, options: ModelOptions, prompt_tokens: int = 0) -> ModelOptions:
    """The options with their gaps filled. Some models cost more once a prompt is long."""
    listed = _listing(provider)
    if not listed or not (entry := listed.find_model(model)):
        return options
    window = entry.context_window or (
        _GEMINI_WINDOW if re.fullmatch(r"gemini-[\d.]+-pro(-preview)?", entry.id) else None
    )
    return replace(
        options,
        context_window=options.context_window or window,
        prices=options.prices or _prices(entry, prompt_tokens),
    )


def model_ids(provider: str) -> list[str]:
    """The provider's current models for text."""
    listed = _listing(provider)
    return [
        entry.id
        for entry in (listed.models if listed else [])
        if not entry.deprecated
        and not _NOT_FOR_CODING.search(entry.id)
        and look_up(provider, entry.id, ModelOptions()).context_window
        # Google's list includes what it resells on Vertex AI.
        and (provider != "google" or entry.id.startswith("gem"))
    ]


def cost(usage: Usage, prices: Prices) -> Cost:
    parts = {}
    for kind in ("input", "output", "cache_read", "cache_write"):
        price = getattr(prices, kind)
        parts[kind] = getattr(usage, kind) * (prices.input if price is None else price) / 1_000_000
    return Cost(sum(parts.values()), **parts)


def _listing(provider: str) -> "types.Provider | None":
    if provider not in BUILT_IN or not BUILT_IN[provider].api_key_env:
        return None
    from genai_prices.data import providers

    return next((listed for listed in providers if listed.id.replace("-", "") == provider), None)


def _prices(entry: "types.ModelInfo", prompt_tokens: int) -> Prices | None:
    listed = entry.get_prices(datetime.now(UTC))

    def price(kind: str) -> float | None:
        value: Any = getattr(listed, f"{kind}_mtok", None)
        if hasattr(value, "tiers"):
            value = [value.base, *(tier.price for tier in value.tiers if prompt_tokens > tier.start)][-1]
        return None if value is None else float(value)

    input_price, output_price = price("input"), price("output")
    if input_price is None or output_price is None:
        return None
    return Prices(input_price, output_price, price("cache_read"), price("cache_write"))
