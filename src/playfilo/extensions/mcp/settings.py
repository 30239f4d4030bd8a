"""Which servers there are: `[mcp]` in `config.toml`, and `mcpServers` files."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from playfilo.config import Config, convert
from playfilo.errors import PlayfiloError
from playfilo.history.entries import as_object
from playfilo.history.jsontext import JsonObject, loads
from playfilo.text import one_line, strict_json

MAX_FILE = 1024 * 1024

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^{}]*))?\}")
_SECRET_NAME = re.compile(
    r"(?i)(?:key|token|secret|passw(?:or)?d|cookie|credential|auth|authorization|(?<![a-z])pat)s?(?![a-z0-9])"
    r"(?!.(?:url|uri|host|domain|name)$)"
)
_SECRET_INSIDE = re.compile(r"(?i)://[^/:@\s]*:([^/@\s]+)@|\b(?:bearer|basic|token) ([\w.~+/=-]+)")
_ASSIGNMENT = re.compile(r"(?<![\w.-])([\w.-]+)=([^&#\s]+)")
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_TRANSPORTS = ("stdio", "http", "streamable-http", "streamablehttp")


@dataclass(frozen=True)
class ServerSettings:
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str = "."
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    enabled: bool = True
    tools: tuple[str, ...] = ("*",)
    """Patterns for the names of the tools to offer."""
    start_timeout: float = 30
    timeout: float = 120


@dataclass(frozen=True)
class OAuthClient:
    """For a server whose sign-in takes only programs that were registered by hand."""

    issuer: str
    client_id: str
    redirect_uri: str
    client_secret: str = field(default="", repr=False)
    scopes: tuple[str, ...] = ()


@dataclass(frozen=True)
class McpSettings:
    """`[mcp]`."""

    servers: Mapping[str, ServerSettings] = field(default_factory=dict)
    oauth: Mapping[str, OAuthClient] = field(default_factory=dict)
    """By the name of the server."""


def user_servers(config: Config, warn: Callable[[str], None]) -> dict[str, ServerSettings]:
    """Where both have a name, `config.toml` wins."""
    servers = file_servers(config.home / "mcp.json", warn)
    try:
        return servers | dict(config.section("mcp", McpSettings).servers)
    except PlayfiloError as error:
        warn(f"{error}. Its MCP servers are left out.")
        return servers


def oauth_clients(config: Config) -> Mapping[str, OAuthClient]:
    try:
        return config.section("mcp", McpSettings).oauth
    except PlayfiloError:  # `user_servers` warns of it.
        return {}


def file_servers(file: Path, warn: Callable[[str], None]) -> dict[str, ServerSettings]:
    """The usual `{"mcpServers": {...}}`."""
    try:
        return json_servers(_entries(file) if file.is_file() else {}, f"{file}: mcpServers.", warn)
    except (OSError, ValueError) as error:
        warn(f"{file}: {error}. Its MCP servers are left out.")
        return {}


def json_servers(entries: Mapping[str, Any], place: str, warn: Callable[[str], None]) -> dict[str, ServerSettings]:
    """A bad entry costs only itself. In a warning, `place` goes before its name."""
    servers = {}
    for name, entry in entries.items():
        try:
            servers[name] = _from_json(entry, f"{place}{name}")
        except ValueError as error:
            warn(f"{one_line(str(error), 500)}. That MCP server is left out.")
    return servers


def expand(text: str, environ: Mapping[str, str]) -> str:
    def fill(match: re.Match[str]) -> str:
        name, default = match.groups()
        if (value := environ.get(name) or default) is None:
            raise PlayfiloError(f"It needs the environment variable {name}, which is not set.")
        return value

    return _VARIABLE.sub(fill, text)


def resolved(server: ServerSettings, environ: Mapping[str, str], folder: Path) -> tuple[ServerSettings, set[str]]:
    """With variables filled in and `cwd` absolute; and the secrets that it then holds."""
    variables: list[tuple[str, str]] = []

    def filled(text: str) -> str:
        variables.extend((match[1], expand(match[0], environ)) for match in _VARIABLE.finditer(text))
        return expand(text, environ)

    def path(text: str) -> str:
        return os.path.expanduser(filled(text))  # noqa: PTH111  (a Path would also tidy "./x" and URLs)

    if bool(server.command) == bool(server.url):
        raise PlayfiloError("It needs either a command or a url.")
    server = replace(
        server,
        command=path(server.command),
        args=tuple(map(path, server.args)),
        env={name: filled(value) for name, value in server.env.items()},
        cwd=str(folder / path(server.cwd)),
        url=filled(server.url),
        headers={name: filled(value).strip() for name, value in server.headers.items()},
    )
    if server.url and not server.url.lower().startswith(("http://", "https://")):
        raise PlayfiloError("Its url must begin with http:// or https://.")
    if not all(value.isascii() and value.isprintable() for value in server.headers.values()):
        raise PlayfiloError("One of its headers holds a line break or a character outside ASCII.")
    return server, _secrets(server, variables)


def _secrets(server: ServerSettings, variables: list[tuple[str, str]]) -> set[str]:
    """Not every value: masking a folder or a host name would garble what the model reads."""
    texts = [server.url, *server.args, *server.env.values(), *server.headers.values()]
    named = [*variables, *server.env.items(), *server.headers.items(), *_ASSIGNMENT.findall(" ".join(texts))]
    named += [(flag, value) for flag, value in pairwise(server.args) if flag.startswith("-") and "=" not in flag]
    found = {value for name, value in named if _SECRET_NAME.search(name) and not os.path.lexists(value)}
    return found | {password or token for text in texts for password, token in _SECRET_INSIDE.findall(text)}


def _entries(file: Path) -> JsonObject:
    if file.stat().st_size > MAX_FILE:
        raise ValueError(f"it is larger than the limit of {MAX_FILE >> 20} MB")
    try:
        text = strict_json(file.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    if not isinstance(entries := _lowered(loads(text)).get("mcpservers") if text.strip() else {}, dict):
        raise ValueError('it must look like {"mcpServers": {"NAME": {...}}}')
    return entries


def _lowered(value: Any) -> JsonObject:
    return {key.strip().lower(): item for key, item in as_object(value).items() if item is not None}


def _from_json(entry: Any, where: str) -> ServerSettings:
    """Other clients share these files, so settings that are theirs alone are passed over."""
    if not _is_enabled(entry, where):
        return ServerSettings(enabled=False)
    given = _lowered(entry)
    if str(given.get("type") or "stdio").strip().lower() not in _TRANSPORTS:
        raise ValueError(f"{where}.type must be stdio or http (a server with /sse often has /mcp too)")
    ours = {each.name: given[each.name] for each in fields(ServerSettings) if each.name in given}
    ours["enabled"] = True
    for table in {"env", "headers"} & ours.keys():
        if isinstance(ours[table], dict):
            ours[table] = {key: _as_text(value) for key, value in ours[table].items()}
    if isinstance(ours.get("args"), list):
        ours["args"] = [*map(_as_text, ours["args"])]
    server: ServerSettings = convert(ours, ServerSettings, where)
    return server


def _as_text(value: Any) -> Any:
    """A port is often written as a number, and a switch as `true`."""
    return str(value).lower() if isinstance(value, int) else value


def _is_enabled(entry: Any, where: str) -> bool:
    """One switch that says no is enough, and one that is unclear is an error."""
    for key, value in as_object(entry).items():
        if (switch := key.strip().lower()) in ("enabled", "disabled") and value is not None:
            if (word := str(value).strip().lower()) not in (*_YES, *_NO):
                raise ValueError(f"{where}.{key} must be true or false, not {value!r}")
            if (word in _YES) == (switch == "disabled"):
                return False
    return True
