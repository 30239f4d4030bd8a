"""The extension that gives an agent the tools of MCP servers."""

import asyncio
from collections.abc import Coroutine, Mapping
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playfilo.errors import PlayfiloError
from playfilo.extensions.mcp import require_sdk
from playfilo.extensions.mcp.settings import ServerSettings, file_servers, resolved, user_servers
from playfilo.extensions.mcp.trust import is_allowed
from playfilo.extensions.registry import Registry
from playfilo.llm.remote import IMPORTING
from playfilo.text import count, one_line
from playfilo.workspace.project import work_tree_of

if TYPE_CHECKING:
    from playfilo.extensions.mcp.connection import Connection

MAX_TOOLS = 110
"""With our own, within the 128 that OpenAI takes."""


async def start_servers(registry: Registry, *, allow_project: bool, background: bool) -> None:
    services = registry.runtime.services
    file = work_tree_of(services.cwd) / ".mcp.json"
    users = user_servers(services.config, services.warn)
    # A project cannot take over a name of the user's, not even one that is switched off.
    projects = {
        name: each for name, each in file_servers(file, services.warn).items() if each.enabled and name not in users
    }
    users = {name: each for name, each in users.items() if each.enabled}
    if not (users or projects):
        return
    try:
        require_sdk()
    except PlayfiloError as error:
        services.warn(f"No MCP server was started. {error}")
        return
    servers = _Servers(registry)
    registry.runtime.dispatcher.on("session_shutdown", servers.close)
    registry.runtime.dispatcher.on("before_agent_start", servers.offer_tools)
    registry.add_command("mcp", servers.report, "List the MCP servers and their tools")
    servers.start(users, services.cwd)
    admitted = servers.spawn(servers.admit(projects, file, allow_project))
    if not background:
        await admitted
        await servers.offer_tools()


class _Servers:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._services = registry.runtime.services
        self._states: dict[str, str] = {}
        self._starting: dict[str, asyncio.Task[Connection | None]] = {}
        self._connections: list[Connection] = []
        self._tasks: list[asyncio.Task[Any]] = []
        self._offered = 0

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]

    async def admit(self, servers: Mapping[str, ServerSettings], file: Path, allowed: bool) -> None:
        """No prompt waits for the answer, since an RPC client may never give one."""
        self._states |= dict.fromkeys(servers, f"not allowed (it is in {file})")
        if servers and (allowed or await is_allowed(self._registry, file, servers)):
            self.start(servers, file.parent)

    def start(self, servers: Mapping[str, ServerSettings], folder: Path) -> None:
        for name, server in servers.items():
            try:
                settings, secrets = resolved(server, self._services.config.environ, folder)
            except PlayfiloError as error:
                self._fail(name, f"The MCP server {name} was not started. {error}")
            else:
                self._services.redactor.keys.update(secrets)
                self._states[name], self._starting[name] = "starting", self.spawn(self._connect(name, settings))

    async def offer_tools(self, _: object = None) -> None:
        """In the order of the settings, not of arrival, so that a resumed session keeps the provider's cache."""
        await asyncio.sleep(0)  # A project that needs no question gets to start its servers.
        while self._starting:
            name = next(iter(self._starting))
            connection = await asyncio.shield(self._starting[name])
            if self._starting.pop(name, None) and connection:
                self._offer(connection)

    async def report(self, _: str) -> str:
        if all(task.done() for task in self._starting.values()):
            await self.offer_tools()
        return "\n".join(f"{name}: {state}" for name, state in self._states.items())

    async def close(self, _: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        await asyncio.gather(*(connection.close() for connection in self._connections))

    async def _connect(self, name: str, settings: ServerSettings) -> "Connection | None":
        try:
            await asyncio.to_thread(_import_sdk)
        except ImportError as error:
            self._fail(name, f"The MCP server {name} was not started. Install the extra `mcp` again: {error}")
            return None
        from playfilo.extensions.mcp.connection import Connection

        self._connections.append(connection := Connection(name, settings, self._services))
        try:
            await connection.open()
        except PlayfiloError as error:
            self._fail(name, str(error))
            return None
        self._states[name] = "started"
        return connection

    def _offer(self, connection: "Connection") -> None:
        from playfilo.extensions.mcp.tools import as_tool

        name, patterns, names = connection.name, connection.settings.tools, []
        wanted = [tool for tool in connection.tools if any(fnmatchcase(tool.name, pattern) for pattern in patterns)]
        if (excess := self._offered + len(wanted) - MAX_TOOLS) > 0:
            del wanted[-excess:]
            self._services.warn(
                f"Left out {count(excess, 'tool')} of the MCP server {name}, past the limit of {MAX_TOOLS} for all "
                'servers. Choose with its setting tools, as in ["get_*", "search"].'
            )
        for listed in wanted:
            try:
                self._registry.add_tool(as_tool(connection, listed))
                names.append(one_line(listed.name, 80))
            except PlayfiloError as error:
                self._services.warn(f"Left out the tool {one_line(listed.name, 80)} of the MCP server {name}: {error}.")
        self._offered += len(names)
        self._states[name] = ", ".join(names) or "no tools"

    def _fail(self, name: str, problem: str) -> None:
        self._states[name] = problem
        self._services.warn(problem)


def _import_sdk() -> None:
    with IMPORTING:
        import_module("playfilo.extensions.mcp.tools")
