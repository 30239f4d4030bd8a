"""Keeping a provider's key for later runs, and dropping it."""

from playfilo.config import Config
from playfilo.errors import UsageError
from playfilo.llm.keys import environment_keys, needs_key
from playfilo.llm.providers import known_name, providers
from playfilo.llm.saved_keys import auth_file, saved_keys, set_saved_key

MAX_KEY_LENGTH = 16_384


def providers_with_keys(config: Config) -> list[str]:
    """Those to offer. A server of the user's own can have a key too."""
    own = {name.lower() for name in config.table.get("providers", {})}
    return [name for name, provider in providers(config).items() if needs_key(provider) or name in own]


def checked_provider(name: str, config: Config) -> str:
    known = providers(config)
    name = known_name(name, known)
    if known[name].api == "google-vertex":
        raise UsageError("Vertex AI takes no key. Run `gcloud auth application-default login`.")
    if not (needs_key(known[name]) or known[name].base_url):
        raise UsageError(f"A key belongs to one server. First set base_url under [providers.{name}] in {config.file}.")
    return name


def log_in(name: str, typed: str, config: Config) -> str:
    """Returns what to tell the user. The key is not tried."""
    name = checked_provider(name, config)
    set_saved_key(config, name, _as_key(typed))
    return f"Saved the key for {name} in {auth_file(config)}.{_other_source(name, config, 'wins over it')}"


def log_out(name: str, config: Config) -> str:
    """Returns what to tell the user."""
    saved = saved_keys(config)
    name = name.lower() if name.lower() in saved else known_name(name, providers(config))
    if name in saved:
        set_saved_key(config, name, None)
    done = f"Removed the key for {name}." if name in saved else f"No key was saved for {name}."
    return done + _other_source(name, config, "still gives one")


def _as_key(typed: str) -> str:
    key = typed.strip().strip("\"'").removeprefix("Bearer ")
    if not key:
        raise UsageError("No key was given, so nothing was saved.")
    if len(key) > MAX_KEY_LENGTH or " " in key or not (key.isascii() and key.isprintable()):
        raise UsageError(
            f"That is no API key, so nothing was saved. One is a word of up to {MAX_KEY_LENGTH:,} ASCII characters."
        )
    return key


def _other_source(name: str, config: Config, effect: str) -> str:
    if not (provider := providers(config).get(name)):
        return ""
    sources = (
        ["api_key_command"] if provider.api_key_command else [key.source for key in environment_keys(provider, config)]
    )
    return f" {sources[0]} is set, and {effect}." if sources else ""
