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
from playfilo.text import one_line

MAX_FILE = 1024 * 1024

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^{}]*))?\}")
_SECRET_NAME = re.compile(
    r"(?i)(?:key|token|secret|passw(?:or)?d|cookie|credential|auth|authorization|(?<![a-z])pat)s?(?![a-z0-9])"
    r"(?!.(?:url|uri|host|domain|name)$)"
)
_SECRET_INSIDE = re.compile(r"(?i)://[^/:@\s]*:([^/@\s]+)@|\b(?:bearer|basic|token) ([\w.~+/=-]+)")
_ASSIGNMENT = re.compile(r"(?<![\w.-])([\w.-]+)=([^&#\s]+)")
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
class McpSettings:
    """`[mcp]`."""

    servers: Mapping[str, ServerSettings] = field(default_factory=dict)


def user_servers(config: Config, warn: Callable[[str], None]) -> dict[str, ServerSettings]:
    """Where both have a name, `config.toml` wins."""
    servers = file_servers(config.home / "mcp.json", warn)
    try:
        return servers | dict(config.section("mcp", McpSettings).servers)
    except PlayfiloError as error:
        warn(f"{error}. Its MCP servers are left out.")
        return servers


def file_servers(file: Path, warn: Callable[[str], None]) -> dict[str, ServerSettings]:
    """The usual `{"mcpServers": {...}}`. A bad entry costs only itself."""
    servers = {}
    try:
        entries = _entries(file) if file.is_file() else {}
    except (OSError, ValueError) as error:
        warn(f"{file}: {error}. Its MCP servers are left out.")
        return {}
    for name, entry in entries.items():
        try:
            servers[name] = _from_json(name, entry, file)
        except PlayfiloError as error:
            warn(f"{one_line(str(error), 500)}. That MCP server is left out.")
    return servers


def resolved(server: ServerSettings, environ: Mapping[str, str], folder: Path) -> tuple[ServerSettings, set[str]]:
    """With variables filled in and `cwd` absolute; and the secrets that it then holds."""
    variables: list[tuple[str, str]] = []

    def fill(match: re.Match[str]) -> str:
        name, default = match.groups()
        if (value := environ.get(name) or default) is None:
            raise PlayfiloError(f"It needs the environment variable {name}, which is not set.")
        variables.append((name, value))
        return value

    def expand(text: str) -> str:
        return _VARIABLE.sub(fill, text)

    def path(text: str) -> str:
        return os.path.expanduser(expand(text))  # noqa: PTH111  (a Path would also tidy "./x" and URLs)

    if bool(server.command) == bool(server.url):
        raise PlayfiloError("It needs either a command or a url.")
    server = replace(
        server,
        command=path(server.command),
        args=tuple(map(path, server.args)),
        env={name: expand(value) for name, value in server.env.items()},
        cwd=str(folder / path(server.cwd)),
        url=expand(server.url),
        headers={name: expand(value).strip() for name, value in server.headers.items()},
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
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    if not isinstance(entries := as_object(loads(text)).get("mcpServers") if text.strip() else {}, dict):
        raise ValueError('it must look like {"mcpServers": {"NAME": {...}}}')
    return entries


def _from_json(name: str, entry: Any, file: Path) -> ServerSettings:
    """Other clients share these files, so settings that are theirs alone are passed over."""
    where, given = f"mcpServers.{name}", as_object(entry)
    if str(given.get("type") or "stdio").lower() not in _TRANSPORTS:
        raise PlayfiloError(f"{file}: {where}.type must be stdio or http (a server with /sse often has /mcp too)")
    ours = {each.name: given[each.name] for each in fields(ServerSettings) if given.get(each.name) is not None}
    if given.get("disabled") is True:
        ours["enabled"] = False
    for table in {"env", "headers"} & ours.keys():
        if isinstance(ours[table], dict):  # A port is often written as a number.
            ours[table] = {key: str(value) if type(value) is int else value for key, value in ours[table].items()}
    try:
        server: ServerSettings = convert(ours, ServerSettings, where)
    except ValueError as error:
        raise PlayfiloError(f"{file}: {error}") from None
    return server
