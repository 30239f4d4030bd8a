"""Where API keys come from."""

import re
import subprocess

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.llm.providers import Key, Provider
from playfilo.llm.saved_keys import saved_keys
from playfilo.text import one_line

_COMMAND_TIMEOUT = 120
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie", re.IGNORECASE)
_OTHER_VARIABLES = {"GEMINI_API_KEY": "GOOGLE_API_KEY", "MOONSHOT_API_KEY": "MOONSHOTAI_API_KEY"}
_TOKEN_VARIABLES = {"ANTHROPIC_API_KEY": "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_API_KEY": "AZURE_OPENAI_AD_TOKEN"}
_SIGNS_OF_CREDENTIALS = {
    "google-vertex": ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT"),
    "bedrock-converse-stream": ("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE"),
}


class MissingKey(PlayfiloError):
    pass


def needs_key(provider: Provider) -> bool:
    return bool(provider.api_key_env or provider.api_key_command)


def is_usable(name: str, provider: Provider, config: Config) -> bool:
    """As far as can be told without running or asking anything."""
    if provider.api_key_command or stored_key(name, provider, provider.base_url, config):
        return True
    if provider.uses_cloud_credentials:
        return any(map(config.environ.get, _SIGNS_OF_CREDENTIALS[provider.api]))
    return not needs_key(provider)


def environment_keys(provider: Provider, config: Config) -> list[Key]:
    usual = provider.api_key_env or ""
    variables = filter(None, (usual, _OTHER_VARIABLES.get(usual), _TOKEN_VARIABLES.get(usual)))
    return [
        Key(value, variable, is_token=variable == _TOKEN_VARIABLES.get(usual))
        for variable in variables
        if (value := config.environ.get(variable, "").strip())
    ]


def stored_key(name: str, provider: Provider, address: str | None, config: Config) -> Key | None:
    """From the environment, else from `playfilo login`."""
    if found := environment_keys(provider, config):
        return found[0]
    # `--base-url` is an everyday flag with a provider that needs no key, and must not take one server's to another.
    elsewhere = not needs_key(provider) and (address or "").rstrip("/") != (provider.base_url or "").rstrip("/")
    saved = None if elsewhere else saved_keys(config).get(name)
    return Key(saved, f"the key from `playfilo login {name}`") if saved else None


def header_secrets(provider: Provider) -> list[str]:
    return [value.removeprefix("Bearer ") for name, value in provider.headers.items() if _SECRET_HEADER.search(name)]


def find_key(name: str, provider: Provider, address: str, config: Config) -> Key | None:
    if command := provider.api_key_command:
        key: Key | None = Key(_ask_command(command, name, config), "the key that api_key_command prints")
    else:
        key = stored_key(name, provider, address, config)
    if not key and needs_key(provider) and not provider.uses_cloud_credentials:
        raise MissingKey(
            f"No API key for {name}. Set {provider.api_key_env}, run `playfilo login {name}`, "
            f"or set api_key_command under [providers.{name}] in {config.file}."
        )
    if key and not (key.value.isascii() and key.value.isprintable()):
        raise PlayfiloError(f"The API key for {name} holds a line break or a character outside ASCII. Copy it again.")
    return key


def _ask_command(command: str, name: str, config: Config) -> str:
    setting = f"{config.file}: providers.{name}.api_key_command"
    try:
        # Our stdin may be the prompt or RPC. A password manager asks on the terminal itself.
        done = subprocess.run(
            command,
            shell=True,
            env=config.environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_COMMAND_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise MissingKey(f"{setting} did not finish in {_COMMAND_TIMEOUT} s.") from None
    if done.returncode:
        raise MissingKey(f"{setting} failed with exit code {done.returncode}. {one_line(done.stderr, 300)}".strip())
    if not done.stdout.strip():
        raise MissingKey(f"{setting} printed no key.")
    return done.stdout.strip().splitlines()[0].strip()  # `pass` keeps notes on the lines after the secret.
