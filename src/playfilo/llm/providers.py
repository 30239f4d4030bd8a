"""The providers that are built in, and those that `config.toml` adds or changes."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import urlsplit

from playfilo.config import Config
from playfilo.errors import PlayfiloError, UsageError

Api = Literal[
    "anthropic-messages",
    "openai-responses",
    "openai-completions",
    "google-generative-ai",
    "google-vertex",
    "bedrock-converse-stream",
]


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
    cache: Literal["5m", "1h"] = "5m"
    """How long Claude's prompt cache lasts."""
    models: Mapping[str, ModelOptions] = field(default_factory=dict)

    @property
    def uses_cloud_credentials(self) -> bool:
        return self.api in ("google-vertex", "bedrock-converse-stream")

    @property
    def cache_setting(self) -> Literal[True, "1h"]:
        """As pydantic-ai takes it. Not every host accepts the usual time spelled out."""
        return "1h" if self.cache == "1h" else True


def _host(base_url: str, api_key_env: str, default_model: str | None = None, **more: Any) -> Provider:
    return Provider(base_url=base_url, api_key_env=api_key_env, default_model=default_model, **more)


# With several keys set and no model chosen, the first of these wins.
_RELEASED: Mapping[str, Provider] = {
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
    "together": _host("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "fireworks": _host("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "ollama": Provider(base_url="http://localhost:11434/v1"),
    "openai-compatible": Provider(),
}
LATER: Mapping[str, Provider] = {
    "mistral": _host("https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-medium-3-5"),
    "zai-coding": _host("https://api.z.ai/api/coding/paas/v4", "ZAI_API_KEY", "glm-5.3", images=False),
    "azure": Provider("openai-responses", api_key_env="AZURE_OPENAI_API_KEY"),
    "bedrock": Provider(
        "bedrock-converse-stream",
        api_key_env="AWS_BEARER_TOKEN_BEDROCK",
        default_model="global.anthropic.claude-opus-5-5",
    ),
    "vertex": Provider("google-vertex", default_model="gemini-4-argon"),
    "llamacpp": Provider(base_url="http://localhost:8080/v1"),
    "lmstudio": Provider(base_url="http://localhost:1234/v1"),
    "vllm": Provider(base_url="http://localhost:8000/v1"),
}
"""Settings from before these were built in keep their meaning, and their default model."""
BUILT_IN: Mapping[str, Provider] = {**_RELEASED, **LATER}

_OTHER_NAMES = {"amazon-bedrock": "bedrock", "google-vertex": "vertex", "llama.cpp": "llamacpp"}
_BARE_CLOUD = re.compile(r"https://[\w.-]+\.(amazonaws|azure|googleapis)\.(com|us|cn|com\.cn)/?", re.IGNORECASE)
_BASE_URL_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
    "ollama": "OLLAMA_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "bedrock": "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    "vertex": "GOOGLE_VERTEX_BASE_URL",
}


@dataclass(frozen=True)
class Key:
    value: str = field(repr=False)
    source: str
    """Where it came from, for the user."""
    is_token: bool = False
    """It goes as a bearer token, whatever the protocol's own header."""


@dataclass(frozen=True)
class Target:
    """One model at one address."""

    provider_name: str
    id: str
    provider: Provider
    options: ModelOptions
    base_url: str
    """Empty where the cloud's SDK works it out."""
    key: Key | None
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return f"{self.provider_name}/{self.id}"


def providers(config: Config) -> dict[str, Provider]:
    found = dict(BUILT_IN)
    for name, variable in _BASE_URL_VARIABLES.items():
        found[name] = replace(found[name], base_url=config.environ.get(variable) or found[name].base_url)
    for name, configured in config.value("providers", dict[str, Provider], {}).items():
        if "/" in name:
            raise PlayfiloError(f"{config.file}: the provider's name {name!r} cannot hold a slash.")
        written = {key: getattr(configured, key) for key in config.table["providers"][name]}
        is_own = _only_shares_a_name(name, configured)
        found[name.lower()] = replace(configured if is_own else found.get(name.lower(), configured), **written)
    return found


def _only_shares_a_name(name: str, configured: Provider) -> bool:
    """Such a table worked before its name was built in. With a cloud's bare address, none could."""
    address = (configured.base_url or "").strip()
    return name.lower() in LATER and bool(address) and not _BARE_CLOUD.fullmatch(address)


def known_name(name: str, known: Mapping[str, Provider], rest: str = "") -> str:
    """The provider's name as `known` has it. `rest` follows it in a suggestion."""
    typed = name.strip().lower()
    if found := next((each for each in (typed, _OTHER_NAMES.get(typed)) if each in known), None):
        return found
    close = difflib.get_close_matches(typed, known, n=1)
    hint = f"Did you mean {close[0]}{rest}?" if close else f"Known: {', '.join(known)}."
    raise UsageError(f"Unknown provider {name!r}. {hint}")


def is_own_server(name: str, provider: Provider) -> bool:
    """One that no catalog knows, and that may say what it serves."""
    hosted = name in BUILT_IN and BUILT_IN[name].api_key_env
    return not (hosted or provider.uses_cloud_credentials or provider.api == "google-generative-ai")


def address_of(name: str, provider: Provider, given: str | None, config: Config) -> str:
    address = given or provider.base_url
    if not address and provider.api == "bedrock-converse-stream":
        return ""
    if not address and provider.api == "google-vertex":
        place = vertex_location(config.environ)
        host = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}.get(place)
        address = f"https://{host or f'{place}-aiplatform'}.googleapis.com"
    if not address:
        variable = f", set {_BASE_URL_VARIABLES[name]}" if name in _BASE_URL_VARIABLES else ""
        raise UsageError(
            f"{name} needs its server's address: pass --base-url{variable}, "
            f"or set base_url under [providers.{name}] in {config.file}."
        )
    address = checked_url(address)
    if name != "azure" or provider.api != "openai-responses" or address.endswith("/v1"):
        return address
    tables = config.value("providers", dict[str, Provider], {})
    if any(each.lower() == name and _only_shares_a_name(each, table) for each, table in tables.items()):
        return address
    # Azure's portal shows the resource's bare address, or one with the path of some older API.
    return f"{address.partition('/openai/')[0].removesuffix('/openai')}/openai/v1"


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        if parts.password:
            raise UsageError("A base URL cannot hold a password. Put it in the provider's headers in config.toml.")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.strip().rstrip("/")
    except ValueError:
        pass
    raise UsageError(f"{url.rpartition('@')[2]!r} is no base URL. One looks like http://localhost:8080/v1.")


def vertex_location(environ: Mapping[str, str]) -> str:
    return environ.get("GOOGLE_CLOUD_LOCATION", "").strip().lower() or "global"


def aws_region(environ: Mapping[str, str]) -> str | None:
    return environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION")
