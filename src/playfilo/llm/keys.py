"""Where API keys come from."""

import re
import subprocess

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.llm.providers import Provider, key_variables
from playfilo.text import one_line

_COMMAND_TIMEOUT = 120
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie", re.IGNORECASE)


class MissingKey(PlayfiloError):
    pass


def needs_key(provider: Provider) -> bool:
    return bool(provider.api_key_env or provider.api_key_command)


def has_key(provider: Provider, config: Config) -> bool:
    return bool(provider.api_key_command or environment_keys(provider, config))


def environment_keys(provider: Provider, config: Config) -> list[str]:
    return [key for variable in key_variables(provider) if (key := config.environ.get(variable, "").strip())]


def header_secrets(provider: Provider) -> list[str]:
    return [value.removeprefix("Bearer ") for name, value in provider.headers.items() if _SECRET_HEADER.search(name)]


def find_key(name: str, provider: Provider, config: Config) -> str | None:
    if not needs_key(provider):
        return None
    if not has_key(provider, config):
        raise MissingKey(
            f"No API key for {name}. Set {provider.api_key_env}, "
            f"or api_key_command under [providers.{name}] in {config.file}."
        )
    command = provider.api_key_command
    key = _ask_command(command, name, config) if command else environment_keys(provider, config)[0]
    if not (key.isascii() and key.isprintable()):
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
