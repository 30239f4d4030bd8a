"""The model and thinking level in force at a node, which each node's `config_json` records."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache

from playfilo.history.entries import as_object, as_text
from playfilo.history.jsontext import JsonObject, dumps


@dataclass(frozen=True, slots=True)
class Settings:
    provider: str | None = None
    model: str | None = None
    thinking: str | None = None

    @property
    def model_name(self) -> str | None:
        return f"{self.provider}/{self.model}" if self.provider and self.model else None

    def after(self, entry: JsonObject) -> "Settings":
        kind = entry.get("type")
        if kind == "thinking_level_change" and isinstance(level := entry.get("thinkingLevel"), str):
            return replace(self, thinking=level)
        if kind == "model_change":
            return self._with_model(entry.get("provider"), entry.get("modelId"))
        if (message := as_object(entry.get("message"))).get("role") == "assistant":
            return self._with_model(message.get("provider"), message.get("model"))
        return self

    def _with_model(self, provider: object, model: object) -> "Settings":
        if (provider, model) != (self.provider, self.model) and isinstance(provider, str) and isinstance(model, str):
            return replace(self, provider=provider, model=model)
        return self


@lru_cache(maxsize=64)
def config_json(settings: Settings) -> str:
    model = {"provider": settings.provider, "id": settings.model} if settings.model else None
    return dumps({"agent": "playfilo", "model": model, "thinkingLevel": settings.thinking})


@lru_cache(maxsize=64)
def read_config_json(text: str | None) -> Settings:
    try:
        config = as_object(json.loads(text or "{}"))
    except ValueError:
        return Settings()
    model, thinking = config.get("model"), as_text(config.get("thinkingLevel"))
    if isinstance(model, str):  # The first Playfilo ran on Gemini alone.
        return Settings("google", model, thinking)
    return Settings(as_text(as_object(model).get("provider")), as_text(as_object(model).get("id")), thinking)
