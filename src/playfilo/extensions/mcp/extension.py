"""The extension that starts MCP servers for an agent, and its command `/mcp`."""

import asyncio
from collections.abc import Coroutine, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playfilo.agent.hooks import BeforeRun, Block
from playfilo.errors import PlayfiloError, UsageError
from playfilo.extensions.commands import commands_of
from playfilo.extensions.mcp import require_sdk
from playfilo.extensions.mcp.settings import (
    OAuthClient,
    ServerSettings,
    expand,
    file_servers,
    json_servers,
    oauth_clients,
    resolved,
    user_servers,
)
from playfilo.extensions.mcp.trust import is_allowed
from playfilo.extensions.registry import Registry
from playfilo.llm.remote import IMPORTING
from playfilo.text import one_line
from playfilo.workspace.project import work_tree_of

if TYPE_CHECKING:
    from playfilo.extensions.mcp.offering import Offering

_ABOUT = "List the MCP servers; login, logout or resources SERVER"
_USAGE = "Use /mcp, /mcp login SERVER, /mcp logout SERVER or /mcp resources SERVER."


async def start_servers(registry: Registry, given: Mapping[str, Any], *, allow_project: bool, background: bool) -> None:
    services = registry.runtime.services
    file = work_tree_of(services.cwd) / ".mcp.json"
    users = json_servers(given, "", services.warn) | user_servers(services.config, services.warn)
    # A project cannot take over a name of the user's, not even one that is switched off.
    projects = {
        name: each for name, each in file_servers(file, services.warn).items() if each.enabled and name not in users
    }
    users = {name: each for name, each in users.items() if each.enabled}
    if not (users or projects):
        _explain_absence(
            registry, f"There is no MCP server. Add one to {services.config.home / 'mcp.json'}, or to {file}."
        )
        return
    try:
        require_sdk()
    except PlayfiloError as error:
        services.warn(why := f"No MCP server was started. {error}")
        _explain_absence(registry, why)
        return
    servers = _Servers(registry)
    registry.runtime.dispatcher.on("session_shutdown", servers.close)
    registry.runtime.dispatcher.on("before_agent_start", servers.before_run)
    registry.add_command("mcp", servers.command, _ABOUT)
    servers.start(users, services.cwd, oauth_clients(services.config))
    admitted = servers.spawn(servers.admit(projects, file, allow_project))
    if not background:
        await admitted
        await servers.offer()


def _explain_absence(registry: Registry, why: str) -> None:
    """Or `/mcp` would go to the model as a prompt. A command of the user's keeps the name."""
    taken = [*registry.commands, *(each.name.lower() for each in commands_of(registry.runtime.resources))]
    if {"mcp", "skill:mcp"}.isdisjoint(taken):
        registry.add_command("mcp", lambda text: why, _ABOUT)


class _Servers:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._services = registry.runtime.services
        self._problems: dict[str, str | None] = {}
        """Why each server is not in use, in the order of the settings."""
        self._starting: list[asyncio.Task[None]] = []
        self._offerings: dict[str, Offering] = {}
        self._tasks: list[asyncio.Task[Any]] = []

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]

    async def admit(self, servers: Mapping[str, ServerSettings], file: Path, allowed: bool) -> None:
        """No prompt waits for the answer, since an RPC client may never give one."""
        self._problems |= dict.fromkeys(servers, f"not allowed (it is in {file})")
        if servers and (allowed or await is_allowed(self._registry, file, servers)):
            self.start(servers, file.parent, {})

    def start(self, servers: Mapping[str, ServerSettings], folder: Path, clients: Mapping[str, OAuthClient]) -> None:
        environ = self._services.config.environ
        for name, server in servers.items():
            try:
                settings, secrets = resolved(server, environ, folder)
                if client := clients.get(name):
                    client = replace(client, client_secret=expand(client.client_secret, environ))
                    secrets.update(filter(None, [client.client_secret]))
            except PlayfiloError as error:
                self._fail(name, f"The MCP server {name} was not started. {error}")
            else:
                self._services.redactor.keys.update(secrets)
                self._problems[name] = "starting"
                self._starting.append(self.spawn(self._connect(name, settings, client)))

    async def offer(self) -> None:
        """In the order of the settings, not of arrival, so that a resumed session keeps the provider's cache."""
        await asyncio.sleep(0)  # A project that needs no question gets to start its servers.
        while waiting := [task for task in self._starting if not task.done()]:
            await asyncio.wait(waiting)
        for offering in self._in_use().values():
            try:
                await offering.connection.refresh()
            except PlayfiloError as error:
                self._services.warn(f"{error} Its tools stay as they were.")
            offering.offer(sum(len(each.tools) for each in self._offerings.values() if each is not offering))

    async def before_run(self, run: BeforeRun) -> BeforeRun | Block:
        await self.offer()
        if not (offerings := self._in_use()):
            return run
        from playfilo.extensions.mcp.offering import expanded

        return await expanded(run, offerings, self._registry)

    async def command(self, text: str) -> str:
        action, name = [*text.split(maxsplit=1), "", ""][:2]
        if not action:
            if all(task.done() for task in self._starting):
                await self.offer()
            return "\n".join(f"{name}: {self._state(name)}" for name in self._problems)
        actions = {"login": self._log_in, "logout": self._log_out, "resources": self._resources}
        if action.lower() not in actions or not name:
            raise UsageError(_USAGE)
        await self.offer()
        if name not in self._problems:
            raise UsageError(f"There is no such server. The servers are {', '.join(self._problems)}.")
        if name not in self._offerings:
            raise UsageError(f"{name}: {self._state(name)}")
        return await actions[action.lower()](name)

    async def close(self, _: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        await asyncio.gather(*(offering.connection.close() for offering in self._offerings.values()))

    async def _log_in(self, name: str) -> str:
        from playfilo.extensions.mcp.signing_in import sign_in

        connection = self._offerings[name].connection
        await sign_in(connection, self._services)
        await connection.close()
        await connection.open()
        self._problems[name] = None
        await self.offer()
        return f"Signed in to {name}: {self._state(name)}"

    async def _log_out(self, name: str) -> str:
        from playfilo.extensions.mcp.signing_in import sign_out

        connection = self._offerings[name].connection
        outcome = await sign_out(connection)
        await connection.close()
        return outcome

    async def _resources(self, name: str) -> str:
        from playfilo.extensions.mcp.resources import listing

        return await listing(self._offerings[name].connection, f"@{name}:")

    async def _connect(self, name: str, settings: ServerSettings, client: OAuthClient | None) -> None:
        try:
            await asyncio.to_thread(_import_sdk)
        except ImportError as error:
            return self._fail(name, f"The MCP server {name} was not started. Install the extra `mcp` again: {error}")
        from playfilo.extensions.mcp.connection import Connection
        from playfilo.extensions.mcp.offering import Offering

        try:
            connection = Connection(name, settings, client, self._services)
            self._offerings[name] = Offering(connection, self._registry)
            await connection.open()
        except PlayfiloError as error:
            return self._fail(name, str(error))
        self._problems[name] = None
        return self._offerings[name].offer_prompts()

    def _in_use(self) -> "dict[str, Offering]":
        return {name: self._offerings[name] for name, problem in self._problems.items() if not problem}

    def _state(self, name: str) -> str:
        return self._problems[name] or one_line(self._offerings[name].summary, 10_000)

    def _fail(self, name: str, problem: str) -> None:
        self._problems[name] = problem
        self._services.warn(problem)


def _import_sdk() -> None:
    with IMPORTING:
        import_module("playfilo.extensions.mcp.offering")
