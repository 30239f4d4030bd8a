"""A project's `.mcp.json` runs programs and sends data, so it needs the user's leave."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

from playfilo.extensions.mcp.settings import ServerSettings
from playfilo.extensions.registry import Registry
from playfilo.fs import private_folder, private_opener
from playfilo.history.jsontext import dumps
from playfilo.workspace.project import main_folder_of

NOT_NOW, ALLOW, DENY = CHOICES = ("Not now", "Allow", "Deny")


async def is_allowed(registry: Registry, file: Path, servers: Mapping[str, ServerSettings]) -> bool:
    """An answer holds for this clone, at this path, and exactly these servers."""
    services = registry.runtime.services
    subject = dumps([str(main_folder_of(services.cwd)), {name: asdict(server) for name, server in servers.items()}])
    memo = services.config.home / "mcp-answers" / sha256(subject.encode()).hexdigest()
    with suppress(OSError, ValueError):
        if (earlier := memo.read_text()) in (ALLOW, DENY):
            return earlier == ALLOW
    listing = "".join(f"\n  {_describe(name, server)}" for name, server in servers.items())
    answer = await registry.ask(
        f"{file} wants to use these MCP servers, with all your rights:{listing}\nAllow?", CHOICES
    )
    if answer is None:
        services.warn(
            f"The MCP servers in {file} were not started. Allow them when asked, or pass --allow-project-mcp."
        )
    elif answer in (ALLOW, DENY) and services.persistent:
        try:
            private_folder(memo.parent)
            with open(memo, "w", opener=private_opener) as stream:
                stream.write(answer)
        except OSError as error:
            services.warn(f"Your answer could not be saved, so you will be asked again: {error}")
    return answer == ALLOW


def _describe(name: str, server: ServerSettings) -> str:
    """All that it would run or send, uncut, and with variables by name, so that a reach for a secret shows."""
    words = [f"{key}={value}" for key, value in server.env.items()]
    words += [server.command, *server.args] if server.command else []
    words += [server.url, *(f"{key}: {value}" for key, value in server.headers.items())] if server.url else []
    line = f"{name}: {shlex.join(words)}" + f" (in {server.cwd})" * (server.cwd != ".")
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
