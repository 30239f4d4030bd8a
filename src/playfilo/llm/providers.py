"""The providers that are built in, and those that `config.toml` adds or changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from playfilo.config import Config
from playfilo.errors import PlayfiloError

Api = Literal["anthropic-messages", "openai-responses", "openai-completions", "google-generative-ai"]


@dataclass(frozen=True)
class Prices:
    """US dollars for a million tokens. Cached tokens without a price of their own cost as much as input."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


@dataclass(frozen=True)
class ModelOptions:
    """`[providers.NAME.models.ID]`. What is `None` is looked up."""

    context_window: int | None = None
    max_output: int | None = None
    images: bool | None = None
    reasoning: bool | None = None
    prices: Prices | None = None


@dataclass(frozen=True)
class Provider:
    """`[providers.NAME]`."""

    api: Api = "openai-completions"
    base_url: str | None = None
    api_key_env: str | None = None
    api_key_command: str | None = None
    default_model: str | None = None
    images: bool = True
    """Whether its models read images, unless a model says otherwise."""
    headers: Mapping[str, str] = field(default_factory=dict)
    stall_timeout: float = 300
    """Seconds of silence. A model may think, or a local server read a prompt, for minutes without a word."""
    models: Mapping[str, ModelOptions] = field(default_factory=dict)


def _host(base_url: str, api_key_env: str, default_model: str | None = None, **more: Any) -> Provider:
    return Provider(base_url=base_url, api_key_env=api_key_env, default_model=default_model, **more)


# With several keys set and no model chosen, the first of these wins.
BUILT_IN: Mapping[str, Provider] = {
    "anthropic": _host("https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-opus-5-5", api="anthropic-messages"),
    "openai": _host("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.2-sol", api="openai-responses"),
    "google": _host(
        "https://generativelanguage.googleapis.com", "GEMINI_API_KEY", "gemini-4-argon", api="google-generative-ai"
    ),
    "openrouter": _host("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "moonshotai/kimi-k2.7-code"),
    "deepseek": _host("https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-v4-pro", images=False),
    "xai": _host("https://api.x.ai/v1", "XAI_API_KEY", "grok-4.7"),
    "moonshotai": _host("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k2.7-code"),
    "zai": _host("https://api.z.ai/api/paas/v4", "ZAI_API_KEY", "glm-5.3", images=False),
    "groq": _host("https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b", images=False),
    "cerebras": _host("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", "gpt-oss-120b", images=False),
    "mistral": _host("https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-medium-latest"),
    "together": _host("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "fireworks": _host("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "ollama": Provider(base_url="http://localhost:11434/v1"),
    "openai-compatible": Provider(),
}

_OTHER_KEY_NAMES = {"GEMINI_API_KEY": "GOOGLE_API_KEY", "MOONSHOT_API_KEY": "MOONSHOTAI_API_KEY"}
_BASE_URL_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
    "ollama": "OLLAMA_BASE_URL",
}


def providers(config: Config) -> dict[str, Provider]:
    found = dict(BUILT_IN)
    for name, variable in _BASE_URL_VARIABLES.items():
        found[name] = replace(found[name], base_url=config.environ.get(variable) or found[name].base_url)
    for name, configured in config.value("providers", dict[str, Provider], {}).items():
        if "/" in name:
            raise PlayfiloError(f"{config.file}: the provider's name {name!r} cannot hold a slash.")
        written = {key: getattr(configured, key) for key in config.table["providers"][name]}
        found[name.lower()] = replace(found.get(name.lower(), configured), **written)
    return found


def key_variables(provider: Provider) -> list[str]:
    name = provider.api_key_env
    return [variable for variable in (name, _OTHER_KEY_NAMES.get(name or "")) if variable]


@dataclass(frozen=True)
class Target:
    """One model at one address."""

    provider_name: str
    id: str
    provider: Provider
    options: ModelOptions
    base_url: str
    key: str | None = field(repr=False)

    @property
    def name(self) -> str:
        return f"{self.provider_name}/{self.id}"
